package store

import (
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// Snapshot is a copy at one version, which can be read while later commits go on. It must be closed before its DB is.
type Snapshot struct {
	db *DB
	of Copy

	mu sync.Mutex
	// view has the changes of logged only once sorted is true. They are read from staged.
	view   *view
	sorted bool
	logged span
	staged *pebble.Snapshot
}

var errPassed = errors.New("the copy has gone on from that commit")

// Snapshot holds a copy at the ledger's version, which it has if it was retained before the ledger was read.
func (d *DB) Snapshot(c Copy, ledger conf.Ledger) (*Snapshot, error) {
	s, want := &Snapshot{db: d, of: c}, ledger.Shards[c.Shard].Version
	return s, d.change(c, func(db *pebble.DB) error {
		log, err := d.advance(db, c, ledger)
		if err != nil {
			return err
		} else if want.Number < log.after.Number {
			return errPassed
		}
		s.logged = span{log.after, want, log.epochs}
		if s.view, err = newView(db, c, nil); err == nil {
			s.staged = db.NewSnapshot()
		}
		return err
	})
}

// Read answers a query. The first sorts the changelog, which then stays in memory until Rest.
func (s *Snapshot) Read(q control.Query) (answer control.Answer, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.staged == nil {
		return answer, ErrClosed
	}
	err = s.db.use(func(*pebble.DB) (err error) {
		if !s.sorted {
			s.view.changes, err = s.db.sortSpan(s.staged, s.of, nil, s.logged, 0)
		}
		if s.sorted = err == nil; s.sorted {
			answer, err = s.view.answer(q)
		}
		return err
	})
	return answer, err
}

// Rest frees the memory that reads have taken.
func (s *Snapshot) Rest() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view.changes, s.sorted = nil, false
}

// Close lets go of the files that only the snapshot needs.
func (s *Snapshot) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	staged := s.staged
	if staged == nil {
		return nil
	}
	s.staged = nil
	return errors.Join(s.view.data.Close(), staged.Close())
}
