package store

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// view is a copy at one version: its data, and over that the changes of its changelog. Its keys lack the copy's prefix.
type view struct {
	data    *pebble.Iterator
	changes runs
	prefix  []byte
	key     []byte
}

func newView(db *pebble.DB, c Copy, changes runs) (*view, error) {
	prefix := c.prefix(spaceData)
	data, err := db.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: control.After(prefix)})
	return &view{data: data, changes: changes, prefix: prefix}, err
}

func (v *view) stored(key []byte) []byte {
	v.key = append(append(v.key[:0], v.prefix...), key...)
	return v.key
}

// get returns nil for a key that has no value.
func (v *view) get(key []byte) ([]byte, error) {
	if value, changed := v.changes.get(key); changed || v.changes.deletedUpTo(key) != nil {
		return value, nil
	} else if v.data.SeekPrefixGE(v.stored(key)) {
		return valueAt(v.data)
	}
	return nil, v.data.Error()
}

// valueAt tells an empty value from none.
func valueAt(it *pebble.Iterator) ([]byte, error) {
	value, err := it.ValueAndErr()
	if value == nil {
		value = []byte{}
	}
	return value, err
}

// scan calls each with the entries from one key up to another, or for nil to the end, until that returns an error. errEnough is none.
func (v *view) scan(from, to []byte, each func(key, value []byte) error) (err error) {
	end := control.After(v.prefix)
	if to != nil {
		end = slices.Concat(v.prefix, to)
	}
	changes, state := v.changes.from(from), v.data.SeekGEWithLimit(v.stored(from), end)
	for err = v.data.Error(); err == nil; err = cmp.Or(err, v.data.Error()) {
		hasData := state == pebble.IterValid && bytes.Compare(v.data.Key(), end) < 0
		if hasData {
			if rest := v.changes.deletedUpTo(v.data.Key()[len(v.prefix):]); rest != nil {
				state = v.data.SeekGEWithLimit(v.stored(rest), end)
				continue
			}
		}
		hasChange := changes.valid() && (to == nil || bytes.Compare(changes.key, to) < 0)
		order := -1
		switch {
		case hasData && hasChange:
			order = bytes.Compare(changes.key, v.data.Key()[len(v.prefix):])
		case hasData:
			order = 1
		case !hasChange:
			return nil
		}
		if order > 0 {
			var value []byte
			if value, err = valueAt(v.data); err == nil {
				err = each(v.data.Key()[len(v.prefix):], value)
			}
		} else {
			if changes.value != nil {
				err = each(changes.key, changes.value)
			}
			changes.next()
		}
		if order >= 0 {
			state = v.data.NextWithLimit(end)
		}
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// Read answers a query from a copy that is at least as far on as the ledger, and says how far.
func (d *DB) Read(store string, ledger conf.Ledger, q control.Query) (answer control.Answer, at conf.Version, err error) {
	if _, written := ledger.Shards[q.Shard]; !written {
		return answer, at, nil
	}
	c := Copy{store, q.Shard}
	var v *view
	err = d.useAfter(c, func(db *pebble.DB) error {
		log, err := d.advance(db, c, ledger)
		if err == nil {
			at = log.through
			v, err = d.view(db, c, log)
		}
		return err
	}, func(*pebble.DB) error {
		defer d.cache.keepRoom()
		answer, err = v.answer(q)
		return cmp.Or(err, v.data.Close())
	})
	return answer, at, err
}

func (v *view) answer(q control.Query) (a control.Answer, err error) {
	full := func() bool { return q.Page > 0 && len(a.Entries) >= q.Page }
	add := func(key, value []byte) error {
		a.Entries = a.Entries.With(key, value)
		if a.Cut = q.Limit > 0 && len(a.Entries) >= q.Limit; a.Cut || full() {
			return errEnough
		}
		return nil
	}
	for from, to := range q.SortedSpans() {
		var value []byte
		if to != nil {
			err = v.scan(from, to, add)
		} else if value, err = v.get(from); value != nil {
			a.Entries = a.Entries.With(from, value)
		}
		if err != nil {
			return control.Answer{}, err
		} else if a.Cut || full() {
			break
		}
	}
	return a, nil
}
