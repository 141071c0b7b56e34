package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/tuple"
)

// crowdedShare is the part of a cycle's memory at which it takes no more input.
const crowdedShare = 32

// cycle bounds what this worker has on the back edges of one cycle, which have no credit to run out of.
// While it is crowded in any worker, nothing new enters. If it still outgrows its limit, its largest tree is halted.
type cycle struct {
	engine *Engine
	index  int
	bolts  []string
	// crowded is true while any worker is in crowdedIn.
	crowded atomic.Bool

	// mu comes after an edge's lock.
	mu        sync.Mutex
	bytes     int64
	crowdedIn map[int]bool
	// weighAt is the size at which the trees are next weighed.
	weighAt int64
}

type crowding struct {
	Cycle   int  `json:"cycle"`
	Crowded bool `json:"crowded"`
}

func newCycles(e *Engine) (cycles []*cycle) {
	for i, bolts := range e.layout.Cycles() {
		cycles = append(cycles, &cycle{engine: e, index: i, bolts: bolts, crowdedIn: map[int]bool{}})
	}
	return cycles
}

func (e *Engine) cycleOf(component string) *cycle {
	for _, c := range e.cycles {
		if slices.Contains(c.bolts, component) {
			return c
		}
	}
	return nil
}

// joinCycle leaves entries open in transactions, where a sender that waits would hold up the barrier that the cycle needs to drain.
func (e *edge) joinCycle(from string) {
	if c := e.engine.cycleOf(e.to.Component); e.back {
		e.closes = c
	} else if c != e.engine.cycleOf(from) && !e.engine.transactional {
		e.enters = c
	}
}

// admits reports whether a sender may have more on its way in. What it has is past holding back, so that must be little.
func (c *cycle) admits(onItsWay int) bool {
	return !c.crowded.Load() && onItsWay < c.engine.settings.CycleMemory/crowdedShare
}

func (c *cycle) add(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, mark := c.engine, int64(c.engine.settings.CycleMemory/crowdedShare)
	c.bytes += bytes
	if was := c.crowdedIn[e.Worker]; was && c.bytes < mark/2 || !was && c.bytes > mark {
		c.note(e.Worker, !was)
		e.mailPeers(letter{Crowding: &crowding{c.index, !was}})
	}
}

func (c *cycle) setCrowded(worker int, crowded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.note(worker, crowded)
}

func (c *cycle) note(worker int, crowded bool) {
	if c.crowdedIn[worker] = true; !crowded {
		delete(c.crowdedIn, worker)
	}
	if anywhere := len(c.crowdedIn) > 0; c.crowded.Swap(anywhere) && !anywhere {
		for _, x := range c.engine.view.Load().executors {
			signal(x.wake)
		}
	}
}

// greetCycles tells a peer what it forgot when its link ended.
func (e *Engine) greetCycles(p *peer) {
	for _, c := range e.cycles {
		c.mu.Lock()
		p.sendLetter(letter{Crowding: &crowding{c.index, c.crowdedIn[e.Worker]}}.frame())
		c.mu.Unlock()
	}
}

func (c *cycle) dueForWeighing(limit int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.weighAt = min(c.weighAt, c.bytes+limit/8); c.bytes <= max(limit, c.weighAt) {
		return false
	}
	c.weighAt = c.bytes + limit/8
	return true
}

// enforceLimit halts the largest tree, unless those that are halted already make up the excess.
func (c *cycle) enforceLimit() {
	e, limit := c.engine, int64(c.engine.settings.CycleMemory)
	if !c.dueForWeighing(limit) {
		return
	}
	weights := map[tuple.Root]int64{}
	for _, x := range e.view.Load().executors {
		for _, edge := range x.edges {
			if edge.closes == c {
				edge.weigh(weights)
			}
		}
	}
	var largest tuple.Root
	var total, most int64
	for tree, weight := range weights {
		if e.halts.find(tree, e.now()) == nil {
			if total += weight; weight > most {
				largest, most = tree, weight
			}
		}
	}
	if total > limit-limit/8 {
		e.halt(haltOrder{largest, fmt.Sprintf("the tuples in the cycle outgrew %s, which is %d, so all of the largest tree was stopped",
			conf.KeyCycleMemory, limit>>20)})
	}
}

func (e *edge) weigh(weights map[tuple.Root]int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, b := range e.flight {
		route.Weigh(b.Batch, weights)
	}
}

// circling is an executor's part in a cycle. All of it is zero outside one.
type circling struct {
	cycle *cycle
	// The tuples of the present run must go no further if either is set.
	overdue error
	halted  *halt
}

var errDataInCycle = errors.New("in transactions, only the tuples of a request may go round a cycle")

// countLap follows the reading of each run.
func (x *executor) countLap() {
	e := x.engine
	x.overdue, x.halted = nil, e.halts.ofAll(x.roots, x.now)
	if x.back {
		var laps uint64
		if x.roots, laps = route.Lap(x.roots); laps > uint64(e.settings.MaxLaps) {
			x.overdue = errTooManyLaps(e.settings.MaxLaps)
		} else if e.transactional && !slices.ContainsFunc(x.roots, acker.IsRequest) {
			x.overdue = errDataInCycle
		}
		x.special = x.special || len(x.roots) == 1 // sliding to the next run would not count
	}
	x.special = x.special || x.overdue != nil || x.halted != nil
}

func errTooManyLaps(limit int) error {
	return fmt.Errorf("the cycle did not end within %s, which is %d", conf.KeyMaxLaps, limit)
}

// stopCircling settles the input under way if it must go no further. Of a halted tree, a worker sets aside one tuple and drops the rest.
func (t *Task) stopCircling() (stopped bool) {
	x := t.x
	cause := x.overdue
	if x.halted != nil {
		if cause = x.halted.explain(); cause == nil {
			x.xor ^= tuple.Edge(x.seed)
			return true
		}
	}
	if cause != nil {
		t.noteError(cause)
		t.begin()
		t.conclude(&RejectError{cause})
	}
	return cause != nil
}
