package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"syscall"

	"github.com/cockroachdb/pebble/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// ErrIncomplete marks a copy that lacks a commit, and so must not be read.
var ErrIncomplete = errors.New("the copy lacks some commits")

// Stage returns once the changes are on disk. It fails while flushes do, since Pebble would in the end make it wait for ever.
func (d *DB) Stage(store string, stage control.Stage) error {
	if err := d.BackgroundError(); err != nil {
		return cmp.Or(d.Damage(), err)
	}
	for shard := range stage.Changes {
		if shard < 0 || shard >= conf.Shards {
			return fmt.Errorf("there is no shard %d", shard)
		} else if err := d.keepUp(Copy{store, shard}); err != nil {
			return err
		}
	}
	return d.use(func(db *pebble.DB) error {
		if err := d.checkRoom(); err != nil {
			return err
		}
		return commit(db, d.write, func(b *pebble.Batch) (err error) {
			for shard, entries := range stage.Changes {
				key, _ := binary.Append(Copy{store, shard}.prefix(spaceStaged), binary.BigEndian, []uint64{stage.Number, stage.Attempt, stage.Piece})
				err = errors.Join(err, b.Set(key, entries, nil))
			}
			return err
		})
	})
}

// leastRoom is a little under the free bytes at which a node says that its disk is full.
const leastRoom = 15 << 20

// checkRoom keeps a full disk from Pebble's log, which ends the process if it cannot be written.
func (d *DB) checkRoom() error {
	if disk, err := d.opened.FS.GetDiskUsage(d.dir); err == nil && disk.TotalBytes > 0 && disk.AvailBytes < leastRoom { // some file systems do not say
		return fmt.Errorf("the disk of %s is full: %w", d.dir, syscall.ENOSPC)
	}
	return nil
}

// Advance makes what is staged for a copy and has committed part of it.
// It returns the copy's version, which is the ledger's unless an earlier call had a later ledger.
func (d *DB) Advance(c Copy, ledger conf.Ledger) (v conf.Version, err error) {
	err = d.change(c, func(db *pebble.DB) error {
		log, err := d.advance(db, c, ledger)
		if log != nil {
			v = log.through
		}
		return err
	})
	return v, err
}
