package engine

import (
	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/route"
)

// layout is what holds for a topology wherever its executors run.
type layout struct {
	*route.Graph
	executors map[string][]conf.Executor
	tasks     map[string][]int
	// executorOf is indexed by task id.
	executorOf []conf.Executor
	// senders counts the executors that feed a component, and upstream those of them that close no cycle.
	senders, upstream map[string]int
}

func newLayout(t *conf.Topology) *layout {
	l := &layout{
		Graph: route.NewGraph(t), executors: map[string][]conf.Executor{}, tasks: map[string][]int{},
		executorOf: make([]conf.Executor, 1), senders: map[string]int{}, upstream: map[string]int{},
	}
	for _, x := range t.Executors() {
		l.executors[x.Component] = append(l.executors[x.Component], x)
		for task := x.First; x.Has(task); task++ {
			l.tasks[x.Component] = append(l.tasks[x.Component], task)
			l.executorOf = append(l.executorOf, x)
		}
		for _, consumer := range l.Consumers(x.Component) {
			l.senders[consumer]++
			if !l.Back(x.Component, consumer) {
				l.upstream[consumer]++
			}
		}
	}
	return l
}

// view is one assignment as this worker sees it. It does not change once it is published.
type view struct {
	assignment conf.Assignment
	// workerOf is indexed by task id, and is 0 for a task that waits for its node.
	workerOf  []int
	executors map[int]*executor
	peers     map[int]*peer
}

func newView(l *layout, assignment conf.Assignment) *view {
	v := &view{assignment: assignment, workerOf: make([]int, len(l.executorOf)), executors: map[int]*executor{}, peers: map[int]*peer{}}
	for _, w := range assignment.Workers {
		for _, x := range w.Executors {
			for task := x.First; x.Has(task); task++ {
				v.workerOf[task] = w.ID
			}
		}
	}
	return v
}
