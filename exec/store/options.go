package store

import (
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// tuned suits small values under keys that are spread evenly. Every flush then overlaps the whole next level,
// so that level is small, and waits for many flushes. A read that misses the cache unpacks a block, so blocks are small too.
func tuned(durable bool) *pebble.Options {
	options := &pebble.Options{
		MemTableSize: 8 << 20, MemTableStopWritesThreshold: 4,
		L0CompactionThreshold: 8, L0StopWritesThreshold: 40, LBaseMaxBytes: 24 << 20, MaxManifestFileSize: 1 << 20,
		FormatMajorVersion: pebble.FormatTableFormatV6, DisableWAL: !durable,
	}
	options.Experimental.ReadSamplingMultiplier = -1 // reads start no compactions, since filters spare them most levels
	for level := range options.Levels {
		options.Levels[level].FilterPolicy, options.Levels[level].BlockSize = bloom.FilterPolicy(10), 2<<10
		options.Levels[level].Compression = func() *sstable.CompressionProfile { return sstable.SnappyCompression }
	}
	options.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	return options
}
