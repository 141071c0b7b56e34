package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// tablePrefix begins the names of tables that Pebble has not yet taken.
const tablePrefix = "applying-"

// writeTables is prepare for changes that are many. Pebble takes whole tables at a fraction of the cost of their keys.
// A large slot gets a table of its own, which needs no compaction if its keys only rise, as those of times do.
func (d *DB) writeTables(db *pebble.DB, c Copy, log runs, v conf.Version) (ingest func(*pebble.DB) error, err error) {
	var paths []string
	add := func(fill func(writer) error) error {
		paths = append(paths, d.opened.FS.PathJoin(d.dir, fmt.Sprint(tablePrefix, len(paths))))
		file, err := d.opened.FS.Create(paths[len(paths)-1], vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), d.opened.MakeWriterOptions(0, db.TableFormat()))
		return errors.Join(fill(table), table.Close())
	}
	err = add(func(w writer) error { return setVersion(w, c, v) })
	for changes := log.from(nil); err == nil && changes.valid(); {
		var slot []byte
		size := 0
		err = add(func(w writer) error {
			return put(w, c, changes, func(key, value []byte) bool {
				if next := key[:min(len(key), control.SlotSize)]; !bytes.Equal(next, slot) {
					if slot = next; size > d.limits.tableBytes/4 {
						return true
					}
				}
				size += len(key) + len(value)
				return false
			})
		})
	}
	if err != nil {
		return nil, errors.Join(err, d.removeTables())
	}
	return func(db *pebble.DB) error {
		if err := db.Ingest(context.Background(), paths); err != nil {
			return errors.Join(err, d.removeTables())
		}
		d.cache.fit(db)
		return d.seal()
	}, nil
}

func (d *DB) removeTables() error {
	names, err := d.opened.FS.List(d.dir)
	for _, name := range names {
		if strings.HasPrefix(name, tablePrefix) {
			err = errors.Join(err, d.opened.FS.Remove(d.opened.FS.PathJoin(d.dir, name)))
		}
	}
	return err
}
