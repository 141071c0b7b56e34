package txn

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gale/gale/conf"
)

const (
	// A transaction lasts for costShare times what the last took to commit, within these bounds.
	shortest, longest = 100 * time.Millisecond, 750 * time.Millisecond
	costShare         = 5
	// hurried is how long one lasts at least when a task has asked for its end.
	hurried = 5 * time.Millisecond
	// MaxOpen is how many transactions may have ended and not yet committed.
	MaxOpen = 3
	// Patience is how long a spout goes on emitting into a transaction whose end is not called.
	Patience = 2 * longest
)

// Outcome is what some tasks did in one transaction.
type Outcome struct {
	conf.Commit
	// Cost is the longest that a worker took to encode and stage its changes.
	Cost time.Duration `json:"cost"`
	// Writing is the longest that a task spent on writing the output of earlier transactions. HeldBack means that a spout had to wait for its bolts.
	Writing  time.Duration `json:"writing,omitempty"`
	HeldBack bool          `json:"held_back,omitempty"`
	// Awaited lists the bolts of whose output some waits downstream for an earlier tuple.
	Awaited []string `json:"awaited,omitempty"`
}

// Add takes in the outcome of other tasks.
func (o *Outcome) Add(other Outcome) {
	o.Attempt, o.Number, o.Receipt = other.Attempt, other.Number, o.Receipt.Merged(other.Receipt)
	o.Cost, o.Writing, o.HeldBack = max(o.Cost, other.Cost), max(o.Writing, other.Writing), o.HeldBack || other.HeldBack
	o.Owing = slices.Compact(slices.Sorted(slices.Values(slices.Concat(o.Owing, other.Owing))))
	o.Numbered = slices.Compact(slices.Sorted(slices.Values(slices.Concat(o.Numbered, other.Numbered))))
	o.Awaited = slices.Compact(slices.Sorted(slices.Values(slices.Concat(o.Awaited, other.Awaited))))
	for component, moved := range other.Positions {
		if o.Positions == nil {
			o.Positions = map[string]conf.Positions{}
		}
		if o.Positions[component] == nil {
			o.Positions[component] = conf.Positions{}
		}
		maps.Copy(o.Positions[component], moved)
	}
}

// Empty reports whether the transaction changed nothing, and so needs no commit.
func (o *Outcome) Empty() bool { return len(o.Receipt)+len(o.Positions) == 0 }

// Coordinator numbers the transactions of one attempt, and lets them commit strictly in order.
type Coordinator struct {
	workers int
	// open holds those that have been called, oldest first. The next to be called is number.
	open   []*called
	number uint64
	length time.Duration
	began  time.Duration
	hurry  bool
}

type called struct {
	Outcome
	missing int
}

// firstLengths are those of an attempt's first transaction, in turn, while rollbacks go on. A short one ends among
// the tuples that have been judged, so that they can commit. A long one looks further for a tuple that passes.
var firstLengths = [...]time.Duration{shortest, shortest / 2, shortest / 4, 4 * shortest, shortest / 8, shortest / 16, shortest / 32, Patience, shortest / 64, shortest / 128}

// NewCoordinator starts after the last commit, and that many rollbacks that have not got past it.
func NewCoordinator(base uint64, workers, rollbacks int, now time.Duration) *Coordinator {
	return &Coordinator{workers: workers, number: base + 1, length: firstLengths[rollbacks%len(firstLengths)], began: now}
}

// Hurry asks for the transaction under way to end soon.
func (c *Coordinator) Hurry() { c.hurry = true }

// Due returns when to call the end of the transaction under way.
func (c *Coordinator) Due() time.Duration {
	switch {
	case len(c.open) >= MaxOpen:
		return math.MaxInt64
	case c.hurry:
		return c.began + min(hurried, c.length)
	}
	return c.began + c.length
}

// Call ends the transaction under way, and returns its number.
func (c *Coordinator) Call(now time.Duration) uint64 {
	c.open = append(c.open, &called{missing: c.workers})
	c.number, c.began, c.hurry, c.length = c.number+1, now, false, max(c.length, shortest)
	return c.number - 1
}

// Done takes one worker's outcome of a transaction that has been called.
func (c *Coordinator) Done(o Outcome) {
	if i := len(c.open) - int(c.number-o.Number); i >= 0 && i < len(c.open) {
		c.open[i].Add(o)
		c.open[i].missing--
	}
}

// Ready returns the oldest open transaction, if every worker has done it.
func (c *Coordinator) Ready() (Outcome, bool) {
	if len(c.open) == 0 || c.open[0].missing > 0 {
		return Outcome{}, false
	}
	return c.open[0].Outcome, true
}

// Settle follows the commit of what Ready returned. Cost is the time that storing and committing it took.
// While input is waiting anyway, the sinks' time counts too: one that keeps the last row of each key has less to write for longer transactions.
func (c *Coordinator) Settle(cost time.Duration) {
	if c.open[0].HeldBack {
		cost += c.open[0].Writing
	}
	c.open, c.length = c.open[1:], min(max(costShare*cost, shortest), longest)
}
