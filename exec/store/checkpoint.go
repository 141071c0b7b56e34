package store

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// Checkpoint makes a new folder with all that a store's copies have now, staged or applied. It holds up no change.
// The folder shares its tables with this one by hard links, and may have stale parts of other stores.
func (d *DB) Checkpoint(store, dir string) error {
	var spans []pebble.CheckpointSpan
	for _, space := range []byte{spaceVersion, spaceLog, spaceStaged, spaceData} {
		spans = append(spans, pebble.CheckpointSpan{Start: Copy{store, 0}.prefix(space), End: control.After(Copy{store, conf.Shards - 1}.prefix(space))})
	}
	// Pebble lists its tables before it copies its log. A changelog that was applied in between would be deleted by the log, and be in no table.
	defer d.Retain()()
	d.applying.Lock()
	defer d.applying.Unlock()
	return d.use(func(db *pebble.DB) error {
		flushed, err := db.AsyncFlush() // tables are shared, and the log is not
		if err != nil {
			return err
		}
		if err := d.awaitFlush(flushed); err != nil {
			return err
		}
		return db.Checkpoint(dir, pebble.WithFlushedWAL(), pebble.WithRestrictToSpans(spans))
	})
}

// awaitFlush gives up when a flush fails, which Pebble would try for ever.
func (d *DB) awaitFlush(flushed <-chan struct{}) error {
	for {
		select {
		case <-flushed:
			return nil
		case <-time.After(retryPause):
		}
		if err := d.background.Load(); err != nil {
			return *err
		} else if err := d.Damage(); err != nil {
			return err
		}
	}
}

// OpenCheckpoint is New for a folder that Checkpoint made, or that is to hold imports. It applies no changelog and rewrites no table, so shared ones stay shared.
func OpenCheckpoint(dir string) *DB {
	d := New(dir, true)
	d.Retain()
	usual := d.options
	d.options = func() *pebble.Options {
		options := usual()
		options.DisableAutomaticCompactions, options.L0StopWritesThreshold = true, math.MaxInt32
		options.CacheSize, options.MemTableSize = 1<<20, 4<<20
		return options
	}
	return d
}

// CloseCheckpoint is Close that leaves only tables, since each of Pebble's logs takes megabytes however little it holds.
func (d *DB) CloseCheckpoint() error {
	err := d.use(func(db *pebble.DB) error {
		flushed, err := db.AsyncFlush()
		if err != nil {
			return err
		}
		return d.awaitFlush(flushed)
	})
	if err = errors.Join(err, d.Close()); err != nil {
		return err
	}
	entries, err := os.ReadDir(d.dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".log" {
			err = errors.Join(err, os.Remove(filepath.Join(d.dir, entry.Name())))
		}
	}
	return err
}
