package store

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/gale/gale/exec/control"
)

// sizedKeys is how many keys of a copy are counted one by one.
const sizedKeys = 2000

// Size returns about the bytes that a copy takes. Pebble estimates only what it has written to tables, so a small copy is counted instead.
func (d *DB) Size(c Copy) (size int64, err error) {
	var v *view
	var logged uint64
	err = d.useAfter(c, func(db *pebble.DB) error {
		log, err := d.logOf(db, c)
		if err != nil {
			return err
		} else if logged = log.size; logged < uint64(d.limits.tableBytes) {
			logged = 0
			v, err = d.view(db, c, log)
		} else {
			v, err = newView(db, c, log.runs)
		}
		return err
	}, func(db *pebble.DB) error {
		counted := 0
		err := v.scan(nil, nil, func(key, value []byte) error {
			if counted, size = counted+1, size+int64(len(key)+len(value)); counted == sizedKeys {
				return errEnough
			}
			return nil
		})
		if err = errors.Join(err, v.data.Close()); err != nil || counted < sizedKeys && logged == 0 {
			return err
		}
		stored, err := db.EstimateDiskUsage(v.prefix, control.After(v.prefix))
		size = max(size, int64(stored+logged))
		return err
	})
	return size, err
}
