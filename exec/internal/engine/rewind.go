package engine

import (
	"bytes"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/tuple"
)

// spoutTransacting is a spout's part in transactions. One that rewinds is acked at once, since its positions commit
// with all else. Any other outlives a rollback, and is acked on commit or else failed.
type spoutTransacting struct {
	// awaiting holds the ids of each transaction that has not settled, oldest first.
	awaiting []emittedIn
	// partition is that of the next emit. Drained means that Next has had nothing, in this transaction and since the last emit.
	partition uint64
	drained   bool
	saved     conf.Positions
}

type emittedIn struct {
	number uint64
	ids    []uint64
}

// lasts reports whether an executor goes on into the next attempt.
func (x *executor) lasts() bool { return x.component.Kind == conf.Spout && !x.component.Rewinds }

// SetPartition names the partition of a spout's later emits.
func (t *Task) SetPartition(name string) {
	if t.x.engine.traced {
		t.spout.partition = txn.Partition(t.component.ID, name)
	}
}

// anchorToPartition lets a tuple, and all that comes of it, say where in which partition it is from.
func (t *Task) anchorToPartition() {
	x, s := t.x, t.spout
	x.root[0], s.next = tuple.Root{Source: s.partition, Sequence: s.next}, s.next+1
	x.anchors, x.epoch = x.root[:], x.epoch+1
}

// transact does a spout executor's part, and reports whether it may emit.
func (x *executor) transact() (mayEmit bool) {
	if a := x.engine.attempt.Load(); a != x.attempt && x.lasts() {
		x.follow(a)
	}
	if x.number == 0 && !x.begin() {
		return false
	}
	x.attendTransaction()
	x.rollBackIfSpoiled(true)
	for b := x.called(); b != nil && x.passSpouts(b); {
		b = x.called()
	}
	return !x.attempt.over() && x.now-x.since < txn.Patience
}

// follow takes an executor into the next attempt. What had not committed is failed.
func (x *executor) follow(a *attempt) {
	base := x.attempt.settled.Load()
	if terms := a.terms.Load(); terms != nil {
		base = max(base, terms.Base)
	}
	x.storeRejects()
	x.attempt, x.number, x.spoiled, x.unsettled, x.endedAt, x.hurried, x.accused = a, 0, nil, 0, 0, false, false
	for _, t := range x.tasks {
		s := t.spout
		awaiting := append(s.awaiting, emittedIn{number: base + 1, ids: s.instant})
		s.awaiting, s.instant = nil, nil
		for _, emitted := range awaiting {
			if emitted.number <= base {
				s.awaiting = append(s.awaiting, emittedIn{ids: emitted.ids})
			} else {
				t.recoverSpout(t.failAll(emitted.ids))
			}
		}
	}
}

func (t *Task) failAll(ids []uint64) (err error) {
	defer caught(&err)
	for _, id := range ids {
		if t.opened {
			t.failTree(t.recall(id))
		}
	}
	return nil
}

// settledIDs returns the ids that a spout may be told are done.
func (t *Task) settledIDs(ids []uint64) []uint64 {
	s := t.spout
	if t.component.Rewinds {
		ids, s.instant = append(ids, s.instant...), s.instant[:0]
	}
	for settled := t.x.attempt.settled.Load(); len(s.awaiting) > 0 && s.awaiting[0].number <= settled; s.awaiting = s.awaiting[1:] {
		ids = append(ids, s.awaiting[0].ids...)
	}
	return ids
}

func (x *executor) passSpouts(b *txn.Barrier) bool {
	positions := conf.Positions{}
	for _, t := range x.tasks {
		t.recoverSpout(t.deliverOutcomes())
		t.recoverSpout(guarded(func() error {
			t.describe(b, positions)
			return nil
		}))
		if s := t.spout; len(s.instant) > 0 {
			s.awaiting, s.instant, x.worked = append(s.awaiting, emittedIn{b.Number, s.instant}), nil, true
		}
	}
	slices.Sort(b.Behind)
	return x.pass(b, positions)
}

// describe adds to a barrier how far a spout has come.
func (t *Task) describe(b *txn.Barrier, moved conf.Positions) {
	s := t.spout
	if !s.exhausted || s.pending > 0 {
		b.Flags |= txn.Unended
	}
	if t.x.engine.resending.Load() { // resent tuples come in no order of time
		b.Flags |= txn.Unended | txn.Lagging
	}
	if t.x.engine.traced && !s.exhausted {
		if !s.active || s.errors > 0 {
			b.Flags |= txn.Unread
		}
		if t.instance.Backlog != nil && (s.active || s.sought) {
			for _, name := range t.instance.Backlog() {
				b.Behind = append(b.Behind, txn.Partition(t.component.ID, name))
			}
		} else if !s.drained || !s.active {
			b.Behind = append(b.Behind, t.ownPartition())
		}
	}
	if s.drained = false; !t.opened || !s.sought {
		return
	}
	for partition, position := range t.instance.Positions() {
		switch was, ok := s.saved[partition]; {
		case position == nil && ok:
			delete(s.saved, partition)
			moved[partition] = nil
		case position != nil && (!ok || !bytes.Equal(was, position)):
			s.saved[partition], moved[partition] = bytes.Clone(position), bytes.Clone(position)
		}
	}
}

func (t *Task) ownPartition() uint64 { return txn.Partition(t.component.ID, string(rune(t.part()))) }

// awaitsCommit reports whether a spout has nothing more for the transaction under way, and so gains by its end.
func (t *Task) awaitsCommit() bool {
	s, x := t.spout, t.x
	if len(s.awaiting) > 0 && s.awaiting[0].number <= x.attempt.settled.Load() {
		signal(x.wake)
	}
	return !t.mayEmit() && (x.emitted != x.emittedSoFar() || s.exhausted && s.pending == 0 && x.endedAt == 0)
}
