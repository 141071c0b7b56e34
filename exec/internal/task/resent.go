package task

import (
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/tuple"
)

// ResentInputs knows the inputs that are being resent by their values, so that one which is rejected again is not counted twice.
// A tag could not say so, since a committer rejects its inputs after they have been stored. Any goroutine may use it.
type ResentInputs struct {
	mu     sync.Mutex
	counts map[uint64]int
}

func hashOfInput(bolt string, input tuple.Tuple) uint64 {
	return xxh3.Hash(input.AppendJSON([]byte(bolt)))
}

// Add notes one.
func (r *ResentInputs) Add(bolt string, input tuple.Tuple) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts = map[uint64]int{}
	}
	r.counts[hashOfInput(bolt, input)]++
}

// Clear forgets them all.
func (r *ResentInputs) Clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts = nil
}

// take reports whether an input is one of them, which it then no longer is.
func (r *ResentInputs) take(bolt string, input tuple.Tuple) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		return false
	}
	hash := hashOfInput(bolt, input)
	if r.counts[hash] == 0 {
		return false
	}
	r.counts[hash]--
	return true
}
