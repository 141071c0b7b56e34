package store

import (
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// NewSmall returns a durable DB on a file system, which flushes, compacts and misses its cache after a few writes.
func NewSmall(dir string, files vfs.FS) *DB {
	d := New(dir, true)
	d.options = func() *pebble.Options {
		options := tuned(true)
		options.FS, options.CacheSize, options.MemTableSize, options.L0CompactionThreshold, options.MaxManifestFileSize = files, 1, 32<<10, 2, 512
		return options
	}
	return d
}
