package store

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/gale/gale/conf"
)

// limits say when a copy's changelog is applied to its data. The longer it is, the more of its changes have been overwritten,
// and the less often the data is compacted; but the first read after a failure must sort it.
type limits struct {
	// These are the usual limits, by which backlog weighs it. One that is being read is in memory, and so has the lower.
	bytes, bytesInMemory uint64
	age                  time.Duration
	// tableBytes is the least for which a table is written. Less goes through Pebble's own log.
	tableBytes int
}

var usualLimits = limits{bytes: 16 << 20, bytesInMemory: 2 << 20, age: time.Minute, tableBytes: 256 << 10}

func always(*changelog) bool { return true }

// overdue reports whether a changelog must be applied for the backlog to be within that many times its bounds.
func (d *DB) overdue(c Copy, times float64) bool {
	return d.backlog.exceeds(c, times) && d.retained.Load() == 0
}

func (l limits) loadOf(log *changelog) float64 {
	if len(log.runs) > 0 {
		return float64(log.size) / float64(l.bytesInMemory)
	}
	return float64(log.size) / float64(l.bytes)
}

// Retain lets Export write any version that a copy has from now until release is called. It holds up no commit: changelogs only grow.
func (d *DB) Retain() (release func()) {
	d.retained.Add(1)
	return sync.OnceFunc(func() { d.retained.Add(-1) })
}

// applyIfDue is called with the shard's lock held.
func (d *DB) applyIfDue(c Copy, log *changelog) {
	due := func(now *changelog) bool {
		return now == log && (d.overdue(c, 1) || time.Since(log.since) >= d.limits.age)
	}
	d.backlog.set(c, d.limits.loadOf(log))
	if log.queued || log.after == log.through || d.retained.Load() > 0 || !due(log) {
		return
	}
	log.queued = true
	go func() {
		if err := d.apply(c, due); !errors.Is(err, ErrClosed) {
			d.noteBackground(err)
		}
		d.shards[c.Shard].Lock()
		defer d.shards[c.Shard].Unlock()
		log.queued = false
	}()
}

// keepUp holds a topology to the pace at which a copy's changelog can be applied.
func (d *DB) keepUp(c Copy) error {
	const tolerance = 1.25
	if !d.overdue(c, tolerance) {
		return nil
	}
	return d.apply(c, func(*changelog) bool { return d.overdue(c, tolerance) })
}

// apply moves a copy's changelog into its data, if that is still wanted when its turn comes. Reads and commits wait only for the last step.
func (d *DB) apply(c Copy, wanted func(*changelog) bool) error {
	d.applying.Lock()
	defer d.applying.Unlock()
	var log *changelog
	var taken changelog
	var snapshot *pebble.Snapshot
	var write func(*pebble.DB) error
	err := d.useAfter(c, func(db *pebble.DB) (err error) {
		if log, err = d.logOf(db, c); err == nil && log.after != log.through && wanted(log) && d.retained.Load() == 0 {
			taken, snapshot = *log, db.NewSnapshot()
		}
		return err
	}, func(db *pebble.DB) error {
		if snapshot == nil {
			return nil
		}
		all, err := d.allRuns(snapshot, c, &taken)
		if err = errors.Join(err, snapshot.Close()); err == nil {
			write, err = d.prepare(db, c, all, taken.through)
		}
		return err
	})
	if err != nil || write == nil {
		return err
	}
	return d.change(c, func(db *pebble.DB) error {
		if d.shards[c.Shard].logs[c.Store] != log { // the copy has been dropped or replaced
			return d.removeTables()
		}
		if err := write(db); err != nil {
			d.forgetLog(c) // only the disk knows whether it took effect
			return err
		}
		log.after, log.runs, log.sorted, log.size, log.since = taken.through, nil, taken.through, log.size-min(log.size, taken.size), time.Now()
		d.backlog.set(c, d.limits.loadOf(log))
		log.epochs = slices.DeleteFunc(slices.Clone(log.epochs), func(e conf.Epoch) bool { return e.Through <= log.after.Number })
		return db.DeleteRange(c.prefix(spaceStaged), c.stagedAfter(log.after), pebble.NoSync)
	})
}

// prepare returns what makes some changes and a version part of a copy, in one durable step.
func (d *DB) prepare(db *pebble.DB, c Copy, changes runs, v conf.Version) (write func(*pebble.DB) error, err error) {
	size := 0
	for _, r := range changes {
		for i := 0; i < len(r.starts) && size < d.limits.tableBytes; i++ {
			key, value := r.at(i)
			size += len(key) + len(value)
		}
	}
	var ingest func(*pebble.DB) error
	if size >= d.limits.tableBytes {
		ingest, err = d.writeTables(db, c, changes, v)
	}
	return func(db *pebble.DB) error {
		// Ranges can go a step ahead of the tables, since until then the changelog hides them too.
		err := commit(db, d.write, func(b *pebble.Batch) (err error) {
			for _, r := range changes.deleted() {
				err = errors.Join(err, b.DeleteRange(append(c.prefix(spaceData), r.from...), append(c.prefix(spaceData), r.to...), nil))
			}
			if ingest != nil {
				return err
			}
			return errors.Join(err, put(batchWriter{b}, c, changes.from(nil), nil), setVersion(batchWriter{b}, c, v))
		})
		if err == nil && ingest != nil {
			err = ingest(db)
		}
		return err
	}, err
}

// writer is a batch or a table.
type writer interface {
	Set(key, value []byte) error
	Delete(key []byte) error
}

type batchWriter struct{ batch *pebble.Batch }

func (b batchWriter) Set(key, value []byte) error { return b.batch.Set(key, value, nil) }
func (b batchWriter) Delete(key []byte) error     { return b.batch.Delete(key, nil) }

// put writes changes to a copy's data, up to the first for which stop is true.
func put(w writer, c Copy, changes *cursor, stop func(key, value []byte) bool) (err error) {
	key := c.prefix(spaceData)
	for prefix := len(key); err == nil && changes.valid() && (stop == nil || !stop(changes.key, changes.value)); changes.next() {
		if key = append(key[:prefix], changes.key...); changes.value == nil {
			err = w.Delete(key)
		} else {
			err = w.Set(key, changes.value)
		}
	}
	return err
}
