package order

import (
	"slices"

	"github.com/gale/gale/exec/internal/dataflow"
)

// absence says what a view lacks. Under the acker a task on each node can be away alone, and the others must go on.
//
// Marks for it would pile up until it returned, so the splits before it send none, and no merge waits for their numbers.
// Instead each sender keeps to one task of the next stage, which keeps the order.
type absence struct {
	view *dataflow.View
	// bolts are the stages with a task that is away, and splits those whose numbers reach them.
	bolts  map[string]bool
	splits map[int]bool
}

// strandedWeight bounds the rows that were dealt to a task just as it left. They wait for it, but must not stop their sender.
const strandedWeight = 16 << 20

func (f *Feature) absence() *absence {
	view := f.worker.Flow.View()
	if known := f.absent.Load(); known != nil && known.view == view {
		return known
	}
	a := &absence{view: view, bolts: map[string]bool{}, splits: map[int]bool{}}
	for bolt, isStage := range f.usual.stages {
		if isStage && !f.usual.transactional && f.worker.Flow.Layout.Component(bolt).On.EveryNode && slices.ContainsFunc(f.worker.Flow.Layout.Tasks(bolt), a.lacks) {
			a.bolts[bolt] = true
			for _, index := range f.usual.behind[bolt] {
				a.splits[index] = true
			}
		}
	}
	f.absent.Store(a)
	return a
}

func (a *absence) lacks(task int) bool { return a.view.WorkerOf(task) == 0 }

// suspends reports whether an origin's numbers go unheeded.
func (a *absence) suspends(from origin) bool {
	return len(a.splits) > 0 && from != restored && a.splits[splitOf(from)]
}

// steadily returns a dealer that gives all to one task while the numbers that reach a stage are suspended.
func (f *Feature) steadily(sender int, stage string, deal dataflow.Dealer) dataflow.Dealer {
	if f.usual.transactional {
		return deal
	}
	tasks, splits := f.worker.Flow.Layout.Tasks(stage), f.usual.behind[stage]
	return func(tags []dataflow.Staged) (turn int, added dataflow.Tag) {
		turn, added = deal(tags)
		if a := f.absence(); len(a.splits) > 0 && slices.ContainsFunc(splits, func(index int) bool { return a.splits[index] }) {
			turn = sender
			for turn < sender+len(tasks) && a.lacks(tasks[turn%len(tasks)]) {
				turn++
			}
		}
		return turn, added
	}
}

// excuse lets senders pass the credit of the tasks that they no longer deal to, and ends that for those which are back.
func (f *Feature) excuse() {
	a := f.absence()
	for _, x := range a.view.Executors {
		for edge := range x.Outflows {
			switch bolt := edge.To.Component; {
			case f.usual.transactional || !f.usual.stages[bolt] || f.usual.keyed[bolt] || !f.worker.Flow.Layout.Component(bolt).On.EveryNode:
			case a.lacks(edge.To.First):
				x.Overdraw(edge.To.First, strandedWeight)
			default:
				x.Overdraw(edge.To.First, 0)
			}
		}
	}
}
