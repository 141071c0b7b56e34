package inspect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/node/api"
)

const (
	// slowAfter is how long a tree is open before it is told as such.
	slowAfter = 2 * time.Second
	// maxTrees and maxHops bound a trace's memory. A tree with more hops is told as far as it has come.
	maxTrees, maxHops = 2000, 2000
)

// assembler puts traced trees together from workers' events. It does no I/O and reads no clock.
//
// One worker's events keep their order, and a task tells what it sent before it tells of the input's end.
// So a tree is whole once no hop is open and each pair of tasks has as many hops as sends, however workers' events interleave.
type assembler struct{ trees map[uint64]*tree }

type pair struct{ from, to int }

type tree struct {
	id    uint64
	root  *tracing.Tapped
	since time.Time
	// sent means that the spout has told where the root went.
	sent, told bool
	sends      []send
	hops       map[uint64]*tracing.Hop
	// arrived holds each pair's hops in order, which is that of its sends. Latest is each task's last hop.
	arrived map[pair][]*tracing.Hop
	latest  map[int]*tracing.Hop
	// unmatched holds the pairs whose sends and hops differ in number.
	unmatched map[pair]int
	open      int
}

type send struct {
	pair
	at time.Time
	// parent is nil for the spout's.
	parent *tracing.Hop
}

// take returns the event's tree if that has now ended.
func (f *assembler) take(event tracing.Event, now time.Time) []api.Tree {
	var id uint64
	if event.Sent != nil {
		id = event.Sent.Tree
	} else if event.Hop != nil {
		id = event.Hop.Tree
	}
	t := f.trees[id]
	if t == nil {
		if id == 0 || len(f.trees) >= maxTrees {
			return nil
		} else if f.trees == nil {
			f.trees = map[uint64]*tree{}
		}
		t = &tree{id: id, since: now, hops: map[uint64]*tracing.Hop{}, arrived: map[pair][]*tracing.Hop{}, latest: map[int]*tracing.Hop{}, unmatched: map[pair]int{}}
		f.trees[id] = t
	}
	if event.Sent != nil {
		t.takeSent(event.Sent)
	} else {
		t.takeHop(event.Hop)
	}
	switch {
	case t.sent && t.open == 0 && len(t.unmatched) == 0:
		return f.end(t, "", now)
	case max(len(t.sends), len(t.hops)) > maxHops:
		return f.end(t, api.TreeUnknown, now)
	}
	return nil
}

func (t *tree) match(p pair, change int) {
	if t.unmatched[p] += change; t.unmatched[p] == 0 {
		delete(t.unmatched, p)
	}
}

func (t *tree) takeSent(sent *tracing.Sent) {
	if sent.Root != nil {
		t.root = sent.Root
		return
	}
	t.sent = t.sent || t.root != nil && sent.From == t.root.Task
	for _, to := range sent.To {
		t.sends = append(t.sends, send{pair{sent.From, to}, sent.Time, t.latest[sent.From]})
		t.match(pair{sent.From, to}, 1)
	}
}

func (t *tree) takeHop(hop *tracing.Hop) {
	if known := t.hops[hop.ID]; known == nil {
		p := pair{hop.From, hop.Task}
		t.hops[hop.ID], t.latest[hop.Task], t.arrived[p] = hop, hop, append(t.arrived[p], hop)
		t.match(p, -1)
	} else {
		if known.Open() {
			t.open--
		}
		*known = *hop
	}
	if hop.Open() {
		t.open++
	}
}

// end forgets a tree. One with no root is another trace's, or the rest of one that has been told.
func (f *assembler) end(t *tree, outcome string, now time.Time) []api.Tree {
	if delete(f.trees, t.id); t.root == nil {
		return nil
	}
	return []api.Tree{t.show(outcome, now)}
}

func (f *assembler) oldestFirst() []*tree {
	return slices.SortedFunc(maps.Values(f.trees), func(a, b *tree) int { return a.since.Compare(b.since) })
}

// age returns the trees that have become slow, and gives up on those older than the limit.
func (f *assembler) age(now time.Time, limit time.Duration) (trees []api.Tree) {
	for _, t := range f.oldestFirst() {
		switch age := now.Sub(t.since); {
		case age > max(limit, 5*slowAfter), t.root == nil && age > 5*slowAfter:
			trees = append(trees, f.end(t, api.TreeUnknown, now)...)
		case age > slowAfter && t.root != nil && !t.told:
			trees, t.told = append(trees, t.show(api.TreeOpen, now)), true
		}
	}
	return trees
}

// abandon gives up on every tree, since events have been lost.
func (f *assembler) abandon(now time.Time) (trees []api.Tree) {
	for _, t := range f.oldestFirst() {
		trees = append(trees, f.end(t, api.TreeUnknown, now)...)
	}
	return trees
}

// show takes the outcome from the hops, unless one is given.
func (t *tree) show(outcome string, now time.Time) api.Tree {
	type child struct {
		hop  *tracing.Hop
		sent time.Time
	}
	children, taken := map[*tracing.Hop][]child{}, map[pair]int{}
	for _, s := range t.sends {
		hop := &tracing.Hop{Tree: t.id, Task: s.to, From: s.from, Outcome: tracing.HopQueued}
		if taken[s.pair]++; taken[s.pair] <= len(t.arrived[s.pair]) {
			hop = t.arrived[s.pair][taken[s.pair]-1]
		}
		children[s.parent] = append(children[s.parent], child{hop, s.at})
	}
	shown, worst := api.Tree{ID: t.id, Root: *t.root, Hops: []api.TreeHop{}}, tracing.HopAcked
	var walk func(parent *tracing.Hop, depth int)
	walk = func(parent *tracing.Hop, depth int) {
		for _, c := range children[parent] {
			hop := api.TreeHop{Hop: *c.hop, Depth: depth}
			if !hop.Began.IsZero() {
				hop.At, hop.Waited = max(hop.Began.Sub(t.root.Time), 0), max(hop.Began.Sub(c.sent), 0)
			}
			if hop.Outcome == tracing.HopFailed || hop.Outcome == tracing.HopRejected && worst != tracing.HopFailed {
				worst = hop.Outcome
			}
			shown.Hops, shown.Took = append(shown.Hops, hop), max(shown.Took, hop.At+hop.Settled)
			walk(c.hop, depth+1)
		}
	}
	walk(nil, 1)
	if shown.Outcome = cmp.Or(outcome, worst); outcome != "" {
		shown.Took = now.Sub(t.since)
	}
	return shown
}
