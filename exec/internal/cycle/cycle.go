// Package cycle bounds what goes round a topology's cycles, whose back edges have no credit to run out of.
// While a cycle is crowded in any worker, nothing new enters it. If it still outgrows its limit, its largest tree is halted.
package cycle

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
)

// crowdedShare is the part of a cycle's memory at which it takes no more input.
const crowdedShare = 32

// Feature is a worker's.
type Feature struct {
	worker   *task.Worker
	cycles   []*cycle
	halts    halts
	crowding *dataflow.Messages[crowding]
	orders   *dataflow.Messages[haltOrder]
}

// cycle is the throttle of its back edges.
type cycle struct {
	*Feature
	index int
	bolts []string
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

// New must precede the worker's first assignment.
func New(w *task.Worker) *Feature {
	f := &Feature{worker: w}
	if !w.Flow.Layout.Cyclic() {
		return f
	}
	for i, bolts := range find(w.Topology) {
		f.cycles = append(f.cycles, &cycle{Feature: f, index: i, bolts: bolts, crowdedIn: map[int]bool{}})
	}
	f.orders = dataflow.NewMessages(w.Flow, func(_, _ int, order haltOrder) { f.halts.add(order, w.Flow.Now()) })
	f.crowding = dataflow.NewMessages(w.Flow, func(_, from int, c crowding) {
		if uint(c.Cycle) < uint(len(f.cycles)) {
			f.cycles[c.Cycle].setCrowded(from, c.Crowded)
		}
	})
	w.Flow.Throttle = f.throttle
	w.Flow.Listen(dataflow.LinkListener{Up: f.greet, Down: func(p *dataflow.Peer, _ uint64, _ error) {
		for _, c := range f.cycles {
			c.setCrowded(p.ID, false)
		}
	}})
	return f
}

// find returns the groups of bolts in which each feeds every other, and itself. Every worker finds the same order.
func find(t *conf.Topology) (cycles [][]string) {
	upstream, placed := map[string]map[string]bool{}, map[string]bool{}
	for _, c := range t.Components {
		upstream[c.ID] = t.Upstream(c.ID)
	}
	for _, c := range t.Components {
		var members []string
		for _, other := range t.Components {
			if !placed[other.ID] && upstream[c.ID][other.ID] && upstream[other.ID][c.ID] {
				members, placed[other.ID] = append(members, other.ID), true
			}
		}
		if members != nil {
			cycles = append(cycles, members)
		}
	}
	return cycles
}

func (f *Feature) Attach(t *task.Task) {
	if f.cycleOf(t.Component.ID) != nil {
		t.Extend(&laps{task: t, halts: &f.halts})
	}
}

// Reaches reports whether a spout's tuples can enter a cycle.
func (f *Feature) Reaches(spout string) bool {
	return slices.ContainsFunc(f.cycles, func(c *cycle) bool { return f.worker.Topology.Upstream(c.bolts[0])[spout] })
}

func (f *Feature) cycleOf(component string) *cycle {
	for _, c := range f.cycles {
		if slices.Contains(c.bolts, component) {
			return c
		}
	}
	return nil
}

// throttle leaves entries open in transactions, where a sender that waits would hold up the barrier that the cycle needs to drain.
func (f *Feature) throttle(from, to string) dataflow.Throttle {
	switch c := f.cycleOf(to); {
	case f.worker.Flow.Layout.Back(from, to):
		return c
	case c != nil && c != f.cycleOf(from) && !f.worker.Topology.Transactional():
		return entry{c}
	}
	return nil
}

// entry is the throttle of an edge into a cycle.
type entry struct{ *cycle }

func (entry) Weigh(int64) {}
func (entry) Sent()       {}

// Admits allows little, since what is on its way in is past holding back.
func (c *cycle) Admits(onItsWay int) bool {
	return !c.crowded.Load() && onItsWay < c.worker.Settings.CycleMemory/crowdedShare
}

func (c *cycle) Weigh(bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	self, mark := c.worker.Flow.ID, int64(c.worker.Settings.CycleMemory/crowdedShare)
	c.bytes += bytes
	if was := c.crowdedIn[self]; was && c.bytes < mark/2 || !was && c.bytes > mark {
		c.note(self, !was)
		c.crowding.TellAll(crowding{c.index, !was})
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
		c.worker.Flow.View().WakeAll()
	}
}

// greet tells a peer what it forgot when its link ended.
func (f *Feature) greet(p *dataflow.Peer) {
	for _, c := range f.cycles {
		c.mu.Lock()
		f.crowding.Tell(p, crowding{c.index, c.crowdedIn[f.worker.Flow.ID]})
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

// Sent halts the largest tree if the cycle is over its limit, unless those that are halted already make up the excess.
func (c *cycle) Sent() {
	limit := int64(c.worker.Settings.CycleMemory)
	if !c.dueForWeighing(limit) {
		return
	}
	weights := map[task.Tag]int64{}
	for x := range c.worker.Executors {
		x.InFlight(false, func(to string, b *dataflow.Batch, _ int) {
			if b.Feedback && slices.Contains(c.bolts, to) {
				weigh(b, weights)
			}
		})
	}
	var largest task.Tag
	var total, most int64
	for tree, weight := range weights {
		if c.halts.find(tree, c.worker.Flow.Now()) == nil {
			if total += weight; weight > most {
				largest, most = tree, weight
			}
		}
	}
	if total > limit-limit/8 {
		c.Halt(largest, fmt.Sprintf("the tuples in the cycle outgrew %s, which is %d, so all of the largest tree was stopped", conf.KeyCycleMemory, limit>>20))
	}
}

// weigh shares a batch's weight among its trees. Tuples that are in none count for the zero Tag.
func weigh(b *dataflow.Batch, weights map[task.Tag]int64) {
	var tree task.Tag
	for _, run := range b.Runs {
		if tree.Source == 0 && run.Source != 0 && !task.IsAnnotation(run.Tag) {
			tree = run.Tag
		}
		if run.Count > 0 {
			weights[tree] += b.Weight() * int64(run.Count) / int64(b.Rows.Len())
			tree = task.Tag{}
		}
	}
}
