package checkpointed

import (
	"encoding/binary"
	"sync"
	"time"

	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/task"
)

// mostReceipts is how many of a bolt's latest are kept. One is needed only until its tuple has left the store, which a resend sees to after each chunk.
const mostReceipts = 100_000

// receipts lets a resent tuple count once. It leaves the store only after its transaction has committed, so it may come again:
// from a resend that was cut short, or from two at once. Its id commits with its effects, and is passed over from then on.
type receipts struct {
	*Part
	// mu guards offered, to which the resender adds.
	mu      sync.Mutex
	offered []*sentTuple

	// through has the ids that have been processed, and is nil until the first tuple comes. Underway has those in the inbox, with each time that they came.
	through  map[string]bool
	underway map[string][]*sentTuple
	// keys has those of the records, oldest first. The first sealed are of earlier transactions.
	keys   []string
	sealed int
}

const numberSize = 8

// offer may be called by any goroutine.
func (r *receipts) offer(s *sentTuple) {
	r.mu.Lock()
	r.offered = append(r.offered, s)
	r.mu.Unlock()
	r.x.Nudge()
}

func (r *receipts) Attend() time.Duration {
	if r.x.number == 0 {
		return never
	}
	r.mu.Lock()
	offered := r.offered
	r.offered = nil
	r.mu.Unlock()
	if len(offered) > 0 && r.through == nil {
		r.load()
	}
	for _, s := range offered {
		if r.through[s.ID] {
			r.x.Worked = true
			r.finish(s)
		} else if r.underway[s.ID] = append(r.underway[s.ID], s); len(r.underway[s.ID]) == 1 {
			r.x.Inject(s.Batch(task.Tag{}), func() { r.processed(s.ID) })
		}
	}
	return never
}

func (r *receipts) load() {
	r.through, r.underway = map[string]bool{}, map[string][]*sentTuple{}
	r.ReadRecords(receiptRecord, func(rest, _ []byte) { r.add(string(rest)) })
	r.sealed = len(r.keys)
}

func (r *receipts) add(key string) { r.keys, r.through[key[numberSize:]] = append(r.keys, key), true }

func (r *receipts) processed(id string) {
	r.retries.resent = true
	r.add(string(binary.BigEndian.AppendUint64(nil, r.x.number)) + id)
	for _, s := range r.underway[id] {
		r.finish(s)
	}
	delete(r.underway, id)
}

// finish has a tuple reported as through once the transaction under way has committed.
func (r *receipts) finish(s *sentTuple) {
	if !s.attempt.over() {
		s.number.Store(r.x.number)
	}
}

func (r *receipts) seal(changes *state.Changes) {
	for _, key := range r.keys[r.sealed:] {
		r.PutRecord(changes, receiptRecord, []byte(key), []byte{})
	}
	for ; len(r.keys) > mostReceipts; r.keys = r.keys[1:] {
		r.PutRecord(changes, receiptRecord, []byte(r.keys[0]), nil)
		delete(r.through, r.keys[0][numberSize:])
	}
	r.sealed = len(r.keys)
}
