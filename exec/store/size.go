package store

import (
	"github.com/cockroachdb/pebble/v2"
)

// sizedKeys is how many keys of a copy are counted one by one.
const sizedKeys = 2000

// Size returns about the bytes of a copy's data. Pebble estimates only what it has written to tables, so a small copy is counted instead.
func (d *DB) Size(c Copy) (size int64, err error) {
	from, to := c.prefix(spaceData), Copy{c.Store, c.Shard + 1}.prefix(spaceData)
	err = d.use(func(db *pebble.DB) error {
		counted := 0
		err := scan(db, from, to, func(key, value []byte) error {
			counted, size = counted+1, size+int64(len(key)-len(from)+len(value))
			if counted == sizedKeys {
				return errEnough
			}
			return nil
		})
		if err != nil || counted < sizedKeys {
			return err
		}
		stored, err := db.EstimateDiskUsage(from, to)
		size = max(size, int64(stored))
		return err
	})
	return size, err
}
