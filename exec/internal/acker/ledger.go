// Package acker tracks tuple trees, with one XOR for each. It has no clock, lock or I/O.
//
// Every tuple has a random edge id, which is XORed into its tree twice: when it is emitted and when it is
// acked. A task reports a tuple's children no later than its ack, so the XOR is zero only when all are done.
package acker

import (
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/exec/internal/failure"
)

// MaxOpen bounds the trees that one spout task has open. At the bound, the spout is not asked for more.
const MaxOpen = 1 << 20

// sampleStride is how many trees there are for each one timed. A prime does not fall in step with batches.
const sampleStride = 17

// Outcomes lists finished trees by the ids that the spout gave them.
type Outcomes struct {
	Acked  []uint64
	Failed []Failed
	// Opened holds the opening times of an even sample of the acked trees.
	Opened []time.Duration
}

// Failed is a tree that failed.
type Failed struct {
	ID    uint64
	Cause failure.Cause
}

// Opening is a spout's emit: its id, and the XOR of the edge ids of the tuples that it sent.
type Opening struct{ ID, XOR uint64 }

// Ledger holds the open trees of one start of one spout task. Each tree ends in exactly one outcome.
//
// Trees mostly finish in order, so they live in a ring indexed by sequence. One that is still open when
// its slot comes round moves to a map, so memory follows the number open and not the age of the oldest.
type Ledger struct {
	ring       []tree
	stragglers map[uint64]*tree
	next       uint64
	open       int
	sweep      uint32
	outcomes   Outcomes
}

// tree is open while its XOR is not zero.
type tree struct {
	sequence, xor, id uint64
	opened            time.Duration
	heard             uint32
}

// NewLedger returns an empty ledger.
func NewLedger() *Ledger {
	return &Ledger{ring: make([]tree, 64), stragglers: map[uint64]*tree{}}
}

// Open adds trees, which take the next sequences in order, from 0. It must precede their acks.
func (l *Ledger) Open(openings []Opening, now time.Duration) {
	for _, o := range openings {
		if o.XOR == 0 {
			l.outcomes.Acked = append(l.outcomes.Acked, o.ID)
			l.next++
			continue
		}
		if l.slot(l.next).xor != 0 {
			l.vacate()
		}
		t := l.slot(l.next) // set in parts, since a CPU stalls on copying a struct that it has just written
		t.sequence, t.xor, t.id, t.opened, t.heard = l.next, o.XOR, o.ID, now, l.sweep
		l.next++
		l.open++
	}
}

func (l *Ledger) slot(sequence uint64) *tree { return &l.ring[sequence&uint64(len(l.ring)-1)] }

// vacate frees the next tree's slot.
func (l *Ledger) vacate() {
	if l.open > len(l.ring)/4 {
		old := l.ring
		l.ring = make([]tree, 2*len(old))
		for _, t := range old {
			if t.xor != 0 {
				*l.slot(t.sequence) = t
			}
		}
	}
	if slot := l.slot(l.next); slot.xor != 0 {
		l.stragglers[slot.sequence] = new(*slot)
	}
}

func (l *Ledger) find(sequence uint64) *tree {
	if t := l.slot(sequence); t.sequence == sequence && t.xor != 0 {
		return t
	}
	return l.stragglers[sequence]
}

// Ack XORs edge ids into a tree. Zero only says that the tree is still on its way.
func (l *Ledger) Ack(sequence, xor uint64) {
	t := l.find(sequence)
	if t == nil {
		return
	}
	t.heard = l.sweep
	if t.xor ^= xor; t.xor == 0 {
		l.outcomes.Acked = append(l.outcomes.Acked, t.id)
		if sequence%sampleStride == 0 {
			l.outcomes.Opened = append(l.outcomes.Opened, t.opened)
		}
		l.close(t)
	}
}

// Fail ends a tree, if it is still open.
func (l *Ledger) Fail(sequence uint64, cause failure.Cause) {
	if t := l.find(sequence); t != nil {
		l.outcomes.Failed = append(l.outcomes.Failed, Failed{ID: t.id, Cause: cause})
		l.close(t)
	}
}

func (l *Ledger) close(t *tree) {
	t.xor = 0
	l.open--
	if len(l.stragglers) > 0 {
		delete(l.stragglers, t.sequence)
	}
}

// FailAll ends every open tree, oldest first.
func (l *Ledger) FailAll(cause failure.Cause) { l.failSilentFor(0, cause) }

// Sweep marks the passing of time, and fails the trees of which nothing was heard for that many sweeps.
func (l *Ledger) Sweep(patience uint32, cause failure.Cause) {
	l.sweep++
	l.failSilentFor(patience, cause)
}

func (l *Ledger) failSilentFor(sweeps uint32, cause failure.Cause) {
	if l.open == 0 {
		return
	}
	candidates := slices.Sorted(maps.Keys(l.stragglers))
	for sequence := l.next - min(l.next, uint64(len(l.ring))); sequence < l.next; sequence++ {
		if t := l.slot(sequence); t.xor != 0 && l.sweep-t.heard >= sweeps {
			candidates = append(candidates, t.sequence)
		}
	}
	for _, sequence := range candidates {
		if t := l.find(sequence); t != nil && l.sweep-t.heard >= sweeps {
			l.Fail(sequence, cause)
		}
	}
}

// Finished reports whether any outcome waits to be collected.
func (l *Ledger) Finished() bool { return len(l.outcomes.Acked)+len(l.outcomes.Failed) > 0 }

// Collect returns the outcomes so far, and takes the memory of spent ones in exchange.
func (l *Ledger) Collect(spent Outcomes) Outcomes {
	collected := l.outcomes
	l.outcomes = Outcomes{Acked: spent.Acked[:0], Failed: spent.Failed[:0], Opened: spent.Opened[:0]}
	return collected
}
