package store

import (
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// NewSmall returns a durable DB on a file system, which applies, flushes, compacts and misses its cache after a few writes.
func NewSmall(dir string, files vfs.FS) *DB {
	d := New(dir, true)
	d.limits = limits{bytes: 8 << 10, bytesInMemory: 4 << 10, age: time.Hour, tableBytes: 7 << 10}
	d.options = func() *pebble.Options {
		options := tuned(true)
		options.FS, options.CacheSize, options.MemTableSize, options.L0CompactionThreshold, options.MaxManifestFileSize = files, 1, 32<<10, 2, 512
		return options
	}
	return d
}
