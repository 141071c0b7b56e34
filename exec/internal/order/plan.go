package order

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
)

// split is an input at which tuples are numbered and dealt.
type split struct {
	bolt  string
	input int
}

// maxSplits fit in an origin. Any further ones are plain shuffles.
const maxSplits = 256

// plan says which bolts take part. Every worker makes the same.
type plan struct {
	splits []split
	// behind has, for each stage and each merge, the splits whose numbers reach it.
	behind map[string][]int
	// Stages carry numbers on. Those that are keyed get their tuples by key.
	stages, keyed map[string]bool
	// byRow has the splits with a keyed stage behind them. Those number each row, so that a slow task holds back little.
	byRow map[int]bool
	// stagesTo has, for each stage and each merge, the stages from those splits down to it, and itself if it is one.
	stagesTo map[string][]string
	// kept lists the bolts that are stages even with one task.
	kept []string
	// heights has, for each bolt that takes part, how many more do on its longest path downstream.
	heights       map[string]uint64
	transactional bool
}

func newPlan(t *conf.Topology, l *dataflow.Layout, kept []string) *plan {
	p := &plan{behind: map[string][]int{}, stages: map[string]bool{}, keyed: map[string]bool{}, byRow: map[int]bool{},
		kept: kept, transactional: t.Transactional(), stagesTo: map[string][]string{}, heights: map[string]uint64{}}
	if l.Cyclic() || !slices.ContainsFunc(t.Components, func(c conf.Component) bool { return dealsInOrder(&c) }) {
		return p
	}
	needs, visited := map[string]bool{}, map[string]bool{}
	var mark func(c *conf.Component)
	mark = func(c *conf.Component) {
		if !needs[c.ID] && c.EventTime == nil { // a window's result does not depend on the order of its input
			needs[c.ID] = true
			for _, in := range c.Inputs {
				mark(l.Component(in.From))
			}
		}
	}
	for i, c := range t.Components {
		if len(c.Key)+len(c.States) > 0 {
			mark(&t.Components[i])
		}
	}
	var upstreamFirst []*conf.Component
	var visit func(c *conf.Component)
	visit = func(c *conf.Component) {
		if visited[c.ID] || !needs[c.ID] {
			return
		}
		visited[c.ID] = true
		for _, in := range c.Inputs {
			visit(l.Component(in.From))
		}
		upstreamFirst = append(upstreamFirst, c)
		p.add(c, l, rekeys(c, c.ID, l, needs))
	}
	for i := range t.Components {
		visit(&t.Components[i])
	}
	for _, c := range slices.Backward(upstreamFirst) {
		for _, in := range c.Inputs {
			p.heights[in.From] = min(max(p.heights[in.From], p.heights[c.ID]+1), maxHeight)
		}
	}
	return p
}

func dealsInOrder(c *conf.Component) bool {
	return len(c.Inputs) > 0 && !slices.ContainsFunc(c.Inputs, func(in conf.Input) bool { return !in.InOrder })
}

// rekeys reports whether some key after a bolt could get its tuples from several tasks of a keyed one, which is that or comes before it.
// A script may emit anything under any name.
func rekeys(keyed *conf.Component, from string, l *dataflow.Layout, needsOrder map[string]bool) bool {
	hasKey := func(fields []string) bool {
		return !keyed.Unfused && len(keyed.Key) > 0 && !slices.ContainsFunc(keyed.Key, func(field string) bool { return !slices.Contains(fields, field) })
	}
	return slices.ContainsFunc(l.Consumers(from), func(id string) bool {
		c := l.Component(id)
		if needsOrder[id] && len(c.Key)+len(c.States) == 0 && hasKey(c.Forwards) {
			return rekeys(keyed, id, l, needsOrder)
		}
		return needsOrder[id] && !hasKey(c.Key)
	})
}

// add follows that of all the bolt's producers. Rekeyed means that its output is grouped by another key downstream.
func (p *plan) add(c *conf.Component, l *dataflow.Layout, rekeyed bool) {
	for _, in := range c.Inputs {
		if p.stages[in.From] {
			p.behind[c.ID] = append(p.behind[c.ID], p.behind[in.From]...)
			p.stagesTo[c.ID] = append(p.stagesTo[c.ID], p.stagesTo[in.From]...)
		}
	}
	if l.Fused(c.ID) { // marks are an executor's, so it is part of its producer's stage
		p.stages[c.ID] = p.stages[c.Inputs[0].From]
		return
	}
	fit, parallel := dealsInOrder(c) && len(p.splits)+len(c.Inputs) <= maxSplits, len(l.Tasks(c.ID)) > 1 || slices.Contains(p.kept, c.ID)
	p.keyed[c.ID] = fit && parallel && rekeyed && c.Inputs[0].Grouping == conf.Fields
	p.stages[c.ID] = p.keyed[c.ID] || fit && c.Inputs[0].Grouping == conf.Shuffle && len(c.Key)+len(c.States) == 0 && (parallel || len(p.behind[c.ID]) > 0)
	for i, in := range c.Inputs {
		if p.stages[c.ID] && !p.stages[in.From] {
			p.behind[c.ID], p.splits = append(p.behind[c.ID], len(p.splits)), append(p.splits, split{c.ID, i})
		}
	}
	if p.stages[c.ID] {
		p.stagesTo[c.ID] = append(p.stagesTo[c.ID], c.ID)
	}
	p.stagesTo[c.ID] = slices.Compact(slices.Sorted(slices.Values(p.stagesTo[c.ID])))
	p.behind[c.ID] = slices.Compact(slices.Sorted(slices.Values(p.behind[c.ID])))
	for _, index := range p.behind[c.ID] {
		p.byRow[index] = p.byRow[index] || p.keyed[c.ID]
	}
}

// origin names one task's side of a split. It is the source of the tags that carry its numbers.
type origin = uint64

func originOf(task, split int) origin { return uint64(task<<8|split) << 20 }

func splitOf(from origin) int { return int(from >> 20 % maxSplits) }

// restored is the origin of all inputs that were stored with a commit. They come before any others.
const restored origin = 1 << 20

// A place orders the rows of one number that a keyed stage parts. A row gets one more at each such stage, up to maxPlaces.
const (
	firstPlace = 2 << 20
	maxPlaces  = 4
)

type places [maxPlaces]uint64

// placeOf returns which of a row's places a tag is, if any.
func placeOf(tag dataflow.Tag) (level uint64, isPlace bool) {
	level = (tag.Source - firstPlace) >> 20
	return level, level < maxPlaces
}

// sendersOf returns, for each origin whose numbers reach a bolt, the executors that bring them.
func (p *plan) sendersOf(c *conf.Component, l *dataflow.Layout) map[origin][]int {
	senders := map[origin][]int{restored: {}}
	for _, in := range c.Inputs {
		for _, task := range l.Tasks(in.From) {
			if p.stages[in.From] {
				senders[restored] = append(senders[restored], l.ExecutorOf(task))
			}
		}
	}
	for _, index := range p.behind[c.ID] {
		s := p.splits[index]
		for _, task := range l.Tasks(l.Component(s.bolt).Inputs[s.input].From) {
			var from []int
			if s.bolt == c.ID {
				from = append(from, l.ExecutorOf(task))
			}
			for _, in := range c.Inputs {
				if p.stages[in.From] && slices.Contains(p.behind[in.From], index) {
					for _, stage := range l.Tasks(in.From) {
						from = append(from, l.ExecutorOf(stage))
					}
				}
			}
			senders[originOf(task, index)] = from
		}
	}
	return senders
}
