package store

import (
	"errors"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// history keeps, while a backup needs them, a snapshot from before each advance of each copy.
// Such a snapshot also has all that the advance applied, so it gives every version up to the next.
type history struct {
	mu     sync.Mutex
	users  int
	before map[Copy][]pastVersion
}

type pastVersion struct {
	number   uint64
	snapshot *pebble.Snapshot
}

// Retain lets Export write any version that a copy has from now until release is called. It holds up no change.
func (d *DB) Retain() (release func() error) {
	h := &d.history
	h.mu.Lock()
	defer h.mu.Unlock()
	h.users++
	return sync.OnceValue(func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.users--; h.users > 0 {
			return nil
		}
		return h.closeSnapshots()
	})
}

func (h *history) note(db *pebble.DB, c Copy, number uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.users == 0 {
		return
	}
	if h.before == nil {
		h.before = map[Copy][]pastVersion{}
	}
	h.before[c] = append(h.before[c], pastVersion{number, db.NewSnapshot()})
}

// look calls see with the last snapshot in which a copy had not passed a number, if there is one. An iterator may outlive the call.
func (h *history) look(c Copy, number uint64, see func(pebble.Reader) error) (found bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, past := range slices.Backward(h.before[c]) {
		if past.number <= number {
			return true, see(past.snapshot)
		}
	}
	return false, nil
}

func (h *history) clear() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.closeSnapshots()
}

func (h *history) closeSnapshots() (err error) {
	for _, versions := range h.before {
		for _, past := range versions {
			err = errors.Join(err, past.snapshot.Close())
		}
	}
	h.before = nil
	return err
}
