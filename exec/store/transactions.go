package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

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
	return d.use(func(db *pebble.DB) error {
		return commit(db, d.write, func(b *pebble.Batch) (err error) {
			for shard, entries := range stage.Changes {
				if shard < 0 || shard >= conf.Shards {
					return fmt.Errorf("there is no shard %d", shard)
				}
				key, _ := binary.Append(Copy{store, shard}.prefix(spaceStaged), binary.BigEndian, []uint64{stage.Number, stage.Attempt, stage.Piece})
				err = errors.Join(err, b.Set(key, entries, nil))
			}
			return err
		})
	})
}

// Advance applies what is staged for a copy and has committed, and discards what never will.
// It returns the copy's version, which is the ledger's unless an earlier call had a later ledger.
func (d *DB) Advance(c Copy, ledger conf.Ledger) (v conf.Version, err error) {
	err = d.change(c, func(db *pebble.DB) error {
		v, err = d.advance(db, c, ledger)
		return err
	})
	return v, err
}

func (d *DB) advance(db *pebble.DB, c Copy, ledger conf.Ledger) (conf.Version, error) {
	want := ledger.Shards[c.Shard].Version
	v, err := versionOf(db, c)
	if err != nil || v.Number > want.Number || v == want {
		return v, err
	}
	err = commit(db, pebble.NoSync, func(b *pebble.Batch) error {
		changes, err := committedSince(db, c, v, ledger, func(key []byte) error { return b.Delete(key, nil) })
		if err != nil {
			return err
		}
		d.history.note(db, c, v.Number)
		return errors.Join(put(b, c.prefix(spaceData), changes), setVersion(b, c, want))
	})
	if err != nil {
		return v, err
	}
	return want, nil
}

// committedSince returns the changes that take a copy from a version to the ledger's. It tells passed of each staged key on the way.
func committedSince(r pebble.Reader, c Copy, v conf.Version, ledger conf.Ledger, passed func(key []byte) error) (changes []change, err error) {
	want, staged := ledger.Shards[c.Shard].Version, c.prefix(spaceStaged)
	// What is staged up to the copy's number has been deleted, or is harmless. Starting after it skips those tombstones.
	from, to := binary.BigEndian.AppendUint64(slices.Clone(staged), v.Number+1), binary.BigEndian.AppendUint64(slices.Clone(staged), want.Number+1)
	err = scan(r, from, to, func(key, entries []byte) error {
		number, attempt := binary.BigEndian.Uint64(key[len(staged):]), binary.BigEndian.Uint64(key[len(staged)+8:])
		if ledger.Has(attempt, number) {
			v = conf.Version{Number: number, Pieces: v.Pieces + 1}
			for key, value := range control.Entries(bytes.Clone(entries)).All() {
				changes = append(changes, change{key, value, len(changes)})
			}
		}
		return passed(key)
	})
	if err == nil && v != want {
		err = fmt.Errorf("%w: it has %d of their %d pieces", ErrIncomplete, v.Pieces, want.Pieces)
	}
	return changes, err
}

type change struct {
	key, value []byte
	order      int
}

// latest sorts changes by key, in place, and leaves only the last of each key.
func latest(changes []change) []change {
	slices.SortFunc(changes, func(a, b change) int {
		if c := bytes.Compare(a.key, b.key); c != 0 {
			return c
		}
		return b.order - a.order
	})
	return slices.CompactFunc(changes, func(a, b change) bool { return bytes.Equal(a.key, b.key) })
}

// put writes in order of key, since Pebble takes neighbouring keys much faster.
func put(b *pebble.Batch, prefix []byte, changes []change) (err error) {
	key := slices.Clone(prefix)
	for _, c := range latest(changes) {
		key = append(key[:len(prefix)], c.key...)
		if c.value == nil {
			err = b.Delete(key, nil)
		} else {
			err = b.Set(key, c.value, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Read answers a query from a copy that is at least as far on as the ledger, and says how far.
func (d *DB) Read(store string, ledger conf.Ledger, q control.Query) (answer control.Answer, v conf.Version, err error) {
	if _, written := ledger.Shards[q.Shard]; !written {
		return answer, v, nil
	}
	c := Copy{store, q.Shard}
	var it *pebble.Iterator
	err = d.useAt(c, ledger, func(db *pebble.DB) (err error) {
		if v, err = versionOf(db, c); err == nil {
			it, err = db.NewIter(&pebble.IterOptions{UseL6Filters: true})
		}
		return err
	}, func() error {
		answer, err = answerFrom(it, c.prefix(spaceData), q)
		return cmp.Or(err, it.Close())
	})
	return answer, v, err
}

// useAt advances a copy and calls look, with no change in between. Then it lets changes go on, and calls read.
func (d *DB) useAt(c Copy, ledger conf.Ledger, look func(*pebble.DB) error, read func() error) error {
	d.changing[c.Shard].Lock()
	unlock := sync.OnceFunc(d.changing[c.Shard].Unlock)
	defer unlock()
	return d.use(func(db *pebble.DB) error {
		if _, err := d.advance(db, c, ledger); err != nil {
			return err
		}
		if err := look(db); err != nil {
			return err
		}
		unlock()
		return read()
	})
}

// answerFrom asks for the iterator's error after each span, since the next seek forgets it.
func answerFrom(it *pebble.Iterator, prefix []byte, q control.Query) (a control.Answer, err error) {
	var spans []change
	for from, to := range q.Spans.All() {
		spans = append(spans, change{key: from, value: to})
	}
	slices.SortFunc(spans, func(a, b change) int { return bytes.Compare(a.key, b.key) })
	key := slices.Clone(prefix)
	for _, span := range spans {
		key = append(key[:len(prefix)], span.key...)
		if span.value != nil {
			end := slices.Concat(prefix, span.value)
			for state := it.SeekGEWithLimit(key, end); state == pebble.IterValid && bytes.Compare(it.Key(), end) < 0; state = it.NextWithLimit(end) {
				a.Entries = a.Entries.With(it.Key()[len(prefix):], it.Value())
				if q.Limit > 0 && len(a.Entries) >= q.Limit {
					return control.Answer{Entries: a.Entries, Cut: true}, it.Error()
				}
			}
		} else if it.SeekPrefixGE(key) {
			a.Entries = a.Entries.With(span.key, it.Value())
		}
		if err := it.Error(); err != nil {
			return control.Answer{}, err
		}
	}
	return a, nil
}
