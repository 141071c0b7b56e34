// Package state is a task's managed state: a typed cache in front of what its Host has committed.
//
// Only one task writes a key. So whatever has been committed is right for it, apart from its own later changes,
// and those stay in the cache until their transaction has committed too.
package state

import (
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"github.com/gale/gale/exec/control"
)

// Scope is all the state of one task. It belongs to the task's goroutine.
type Scope struct {
	// Read waits for committed state. It returns nil only when the attempt is over, and nothing more will commit.
	Read func([]control.Query) []control.Answer
	// Damaged ends the attempt, because a stored value cannot be read.
	Damaged func(error)
	// The task owns the key groups from FirstGroup up to EndGroup.
	FirstGroup, EndGroup int
	// Budget is about how many bytes the cache may take.
	Budget int
	// Number is the transaction under way, and Settled the last that will not be rolled back.
	Number, Settled uint64
	// Now is about the time, for expiry.
	Now time.Time
	// Touches counts the calls that could change something.
	Touches uint64
	// Step changes at the start of each call that may have to be undone.
	Step *uint64
	// Careful has values that refer to other memory copied before they are changed, however large. That is slow, but without it they cannot be undone.
	Careful bool
	// large means that such a value has been too large to copy otherwise.
	large bool

	tables []table
	// onHeap means that some table has pointers.
	onHeap bool
	// cached is the size of the cache. Of that, changed is dirty, and unsettled was sealed by each open transaction.
	cached, changed int
	unsettled       []sealed
	key, value      []byte
}

type sealed struct {
	number uint64
	bytes  int
}

// table is one state's cache.
type table interface {
	// cold reports whether there may be stored keys that the cache lacks.
	cold() bool
	// fetch reads, in one call, those keys that it lacks. It reports false if the attempt is over.
	fetch(keys iter.Seq[string]) (answered bool)
	// count returns how many keys it has, and warm brings those with some hashes into the CPU's cache.
	count() int
	warm(hashes []uint64)
	seal(*Changes) error
	// cached returns its share of the scope's size.
	cached() int
	// evict drops what is committed until the scope has no more than a size.
	evict(downTo int)
	// stepped reports whether the step under way has changed it, and undo whether it could take that back.
	stepped() bool
	undo() bool
}

// BudgetFor returns the Budget with which the cache takes about some bytes. The collector lets what is on Go's heap take twice its size.
func (s *Scope) BudgetFor(memory int) int {
	if s.onHeap {
		return memory / 2
	}
	return memory
}

// Cold reports whether Fetch could be of use.
func (s *Scope) Cold() bool { return slices.ContainsFunc(s.tables, table.cold) }

// Fetch brings what all the states have for some keys into the cache, with one read for each state. It is called between steps.
func (s *Scope) Fetch(keys iter.Seq[string]) {
	s.trim()
	for _, t := range s.tables {
		if t.cold() {
			t.fetch(keys)
		}
	}
}

// ownQueries asks for one range from each shard that has some of the task's groups.
func (s *Scope) ownQueries(from, to []byte) (queries []control.Query) {
	for shard := s.FirstGroup / control.GroupsPerShard; s.FirstGroup < s.EndGroup && shard*control.GroupsPerShard < s.EndGroup; shard++ {
		queries = append(queries, control.Query{Shard: shard, Spans: control.Entries{}.With(from, to)})
	}
	return queries
}

// readAbout reads about that many bytes in all.
func (s *Scope) readAbout(queries []control.Query, bytes int) []control.Answer {
	if len(queries) == 0 {
		return nil
	}
	for i := range queries {
		queries[i].Limit = bytes/len(queries) + 1
	}
	return s.Read(queries)
}

// ownRange returns the stored keys of the task's cells in a slot.
func (s *Scope) ownRange(slot uint32) (from, to []byte) {
	at := func(group int) []byte {
		return binary.BigEndian.AppendUint16(control.AppendSlot(nil, slot), uint16(group))
	}
	return at(s.FirstGroup), control.After(at(max(s.EndGroup-1, 0)))
}

// Dirty reports whether the transaction under way may have changed anything.
func (s *Scope) Dirty() bool { return s.changed > 0 }

// Changed returns about how many bytes of the cache the transaction under way has pinned.
func (s *Scope) Changed() int { return s.changed }

// Full reports whether the transaction under way should end soon, since its changes cannot leave the cache.
func (s *Scope) Full() bool { return s.changed > s.Budget/4 }

// Overdrawn reports whether the task should wait for a commit before it changes more.
func (s *Scope) Overdrawn() bool { return s.awaitingCommit() > s.Budget/2 }

func (s *Scope) awaitingCommit() (bytes int) {
	for _, t := range s.unsettled {
		if t.number > s.Settled {
			bytes += t.bytes
		}
	}
	return bytes
}

// Seal ends the transaction under way, and adds what it changed.
func (s *Scope) Seal(changes *Changes) error {
	for _, t := range s.tables {
		if err := t.seal(changes); err != nil {
			return err
		}
	}
	for len(s.unsettled) > 0 && s.unsettled[0].number <= s.Settled {
		s.unsettled = s.unsettled[1:]
	}
	s.unsettled = append(s.unsettled, sealed{s.Number, s.changed})
	s.Number, s.changed = s.Number+1, 0
	s.trim()
	return nil
}

// trim frees a good part at once, since that takes a pass over a segment. The largest table gives first,
// as one that has lost any key must ask the store about others.
func (s *Scope) trim() {
	if s.cached <= max(s.Budget, s.changed+s.awaitingCommit()+s.Budget/4) {
		return
	}
	downTo := s.Budget - max(min(s.Budget/4, 8<<20), s.Budget/32)
	for _, t := range slices.SortedFunc(slices.Values(s.tables), func(a, b table) int { return b.cached() - a.cached() }) {
		t.evict(downTo)
	}
}
