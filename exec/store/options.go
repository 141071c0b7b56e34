package store

import (
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
)

const tableBlock = 1 << 10

// tuned suits small values under keys that are spread evenly. Each table that is added then overlaps all of its shard, so eight are
// compacted at once, and into as few levels as can be. A read fetches a whole block, so blocks are small, and not compressed: few would gain enough.
func tuned(durable bool) *pebble.Options {
	options := &pebble.Options{
		MemTableSize: 8 << 20, MemTableStopWritesThreshold: 4, MaxManifestFileSize: 1 << 20,
		L0CompactionThreshold: 16, L0StopWritesThreshold: 60, LBaseMaxBytes: 512 << 20,
		FormatMajorVersion: pebble.FormatTableFormatV6, DisableWAL: !durable,
	}
	options.Experimental.ReadSamplingMultiplier = -1 // reads start no compactions, since filters spare them most levels
	options.Local.ReadaheadConfig = objstorageprovider.NewReadaheadConfig()
	options.Local.ReadaheadConfig.Set(objstorageprovider.FadviseSequential, objstorageprovider.NoReadahead) // sorted keys would pass for a scan
	for i := range options.Levels {
		level := &options.Levels[i]
		level.FilterPolicy, level.BlockSize, level.IndexBlockSize = bloom.FilterPolicy(10), tableBlock, 256<<10
		level.Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	}
	options.Levels[len(options.Levels)-1].FilterPolicy = pebble.NoFilterPolicy // workers seldom ask for a key that is not there
	return options
}
