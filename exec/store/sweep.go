package store

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// sweptAtOnce is how many entries are looked at while the copy's commits wait.
const sweptAtOnce = 10_000

// SweepPeriod returns how often a topology's copies should be swept. Readers pass over expired values meanwhile.
func SweepPeriod(ledger conf.Ledger) time.Duration {
	period := time.Hour
	for _, slot := range ledger.Slots {
		if slot.Expiry > 0 {
			period = min(period, max(slot.Expiry, time.Minute))
		}
	}
	return period
}

// Sweep frees the room of the slots and the owed records that the ledger has dropped, and of values that have expired.
func (d *DB) Sweep(c Copy, ledger conf.Ledger, now time.Time) error {
	if d.retained.Load() > 0 { // an earlier version may need what this ledger has dropped
		return nil
	}
	if err := d.apply(c, always); err != nil {
		return err
	}
	if err := d.sweepOwed(c, ledger); err != nil {
		return err
	}
	prefix := c.prefix(spaceData)
	at := func(slot uint32) []byte { return control.AppendSlot(slices.Clone(prefix), slot) }
	for from := at(1); from != nil; {
		err := d.change(c, func(db *pebble.DB) error {
			return commit(db, pebble.NoSync, func(b *pebble.Batch) error {
				start, seen := from, 0
				from = nil
				return scan(db, start, at(ledger.LastSlot+1), func(key, value []byte) error {
					id := binary.BigEndian.Uint32(key[len(prefix):])
					i := slices.IndexFunc(ledger.Slots, func(s conf.Slot) bool { return s.ID == id })
					switch seen++; {
					case i < 0:
						from = at(id + 1)
						if err := b.DeleteRange(at(id), from, nil); err != nil {
							return err
						}
					case ledger.Slots[i].Expiry == 0:
						from = at(id + 1)
					case seen > sweptAtOnce:
						from = bytes.Clone(key)
					default:
						if _, _, live := control.SplitExpiry(value, now); !live {
							return b.Delete(key, nil)
						}
						return nil
					}
					return errEnough
				})
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sweepOwed deletes the outputs and waiting inputs of components that owe nothing.
// The copy may be ahead of the ledger, so those of later transactions stay.
func (d *DB) sweepOwed(c Copy, ledger conf.Ledger) error {
	prefix := c.prefix(spaceData)
	from, to := control.AppendSlot(slices.Clone(prefix), 0), control.AppendSlot(slices.Clone(prefix), 1)
	return d.change(c, func(db *pebble.DB) error {
		return commit(db, pebble.NoSync, func(b *pebble.Batch) error {
			return scan(db, from, to, func(key, _ []byte) error {
				component, number, owed := control.SplitOwed(key[len(prefix):])
				if owed && number <= ledger.Number && !slices.Contains(ledger.Owing, component) {
					return b.Delete(key, nil)
				}
				return nil
			})
		})
	})
}
