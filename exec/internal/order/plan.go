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
	stages map[string]bool
}

func newPlan(t *conf.Topology, l *dataflow.Layout) *plan {
	p := &plan{behind: map[string][]int{}, stages: map[string]bool{}}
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
	var visit func(c *conf.Component)
	visit = func(c *conf.Component) {
		if visited[c.ID] || !needs[c.ID] {
			return
		}
		visited[c.ID] = true
		for _, in := range c.Inputs {
			visit(l.Component(in.From))
		}
		p.add(c, l)
	}
	for i := range t.Components {
		visit(&t.Components[i])
	}
	return p
}

func dealsInOrder(c *conf.Component) bool {
	return len(c.Inputs) > 0 && !slices.ContainsFunc(c.Inputs, func(in conf.Input) bool { return !in.InOrder })
}

// add follows that of all the bolt's producers.
func (p *plan) add(c *conf.Component, l *dataflow.Layout) {
	for _, in := range c.Inputs {
		if p.stages[in.From] {
			p.behind[c.ID] = append(p.behind[c.ID], p.behind[in.From]...)
		}
	}
	// A task that can be away would hold up all the rest. Marks are an executor's, so it must run only one bolt.
	unfit := func(c *conf.Component) bool { return c.Pinned() || len(l.Guests(c.ID)) > 0 || l.Fused(c.ID) }
	p.stages[c.ID] = dealsInOrder(c) && len(c.Key)+len(c.States) == 0 && !unfit(c) && len(p.splits)+len(c.Inputs) <= maxSplits &&
		(len(l.Tasks(c.ID)) > 1 || len(p.behind[c.ID]) > 0)
	for i, in := range c.Inputs {
		if p.stages[c.ID] && !p.stages[in.From] {
			p.behind[c.ID], p.splits = append(p.behind[c.ID], len(p.splits)), append(p.splits, split{c.ID, i})
		}
	}
	p.behind[c.ID] = slices.Compact(slices.Sorted(slices.Values(p.behind[c.ID])))
}

// origin names one task's side of a split. It is the source of the tags that carry its numbers.
type origin = uint64

func originOf(task, split int) origin { return uint64(task<<8|split) << 20 }

// sendersOf returns, for each origin whose numbers reach a bolt, the executors that bring them.
func (p *plan) sendersOf(c *conf.Component, l *dataflow.Layout) map[origin][]int {
	senders := map[origin][]int{}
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
