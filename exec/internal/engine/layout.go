package engine

import (
	"cmp"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/route"
)

// layout is what holds for a topology wherever its executors run.
// A fused executor has no goroutine, inbox or edges of its own: those are its host's.
type layout struct {
	*route.Graph
	executors map[string][]conf.Executor
	tasks     map[string][]int
	// executorOf is indexed by task id.
	executorOf []conf.Executor
	// guests holds, by host component, those fused into it, each after its producer.
	guests map[string][]string
	// receivers holds, by host component, the bolts that it or its guests send batches to.
	receivers map[string][]string
	// senders counts the executors that feed a component, and upstream those of them that close no cycle.
	senders, upstream map[string]int
	// functions lists the spouts that take requests.
	functions []string
}

func newLayout(t *conf.Topology) *layout {
	l := &layout{
		Graph: route.NewGraph(t), executors: map[string][]conf.Executor{}, tasks: map[string][]int{},
		executorOf: make([]conf.Executor, 1), guests: map[string][]string{}, receivers: map[string][]string{},
		senders: map[string]int{}, upstream: map[string]int{},
	}
	for _, x := range t.Executors() {
		l.executors[x.Component] = append(l.executors[x.Component], x)
		for task := x.First; x.Has(task); task++ {
			l.tasks[x.Component] = append(l.tasks[x.Component], task)
			l.executorOf = append(l.executorOf, x)
		}
	}
	for _, c := range t.Components {
		if c.Function != "" {
			l.functions = append(l.functions, c.ID)
		}
	}
	for host, executors := range l.executors {
		if l.fused(host) {
			continue
		}
		l.gather(host, host)
		for _, receiver := range l.receivers[host] {
			l.senders[receiver] += len(executors)
			if !l.Back(host, receiver) {
				l.upstream[receiver] += len(executors)
			}
		}
	}
	return l
}

func (l *layout) fused(component string) bool { return l.executors[component][0].Host != 0 }

func (l *layout) gather(host, producer string) {
	for _, consumer := range l.Consumers(producer) {
		if l.fused(consumer) {
			l.guests[host] = append(l.guests[host], consumer)
			l.gather(host, consumer)
		} else if !slices.Contains(l.receivers[host], consumer) {
			l.receivers[host] = append(l.receivers[host], consumer)
		}
	}
}

// twin returns the task of a fused component that runs with a task of its producer or host.
func (l *layout) twin(task int, component string) int {
	return l.tasks[component][task-l.tasks[l.executorOf[task].Component][0]]
}

// view is one assignment as this worker sees it. It does not change once it is published.
type view struct {
	layout     *layout
	assignment conf.Assignment
	// workerOf is indexed by task id, and is 0 for a task that waits for its node.
	workerOf []int
	// executors holds this worker's, apart from those that are fused.
	executors map[int]*executor
	peers     map[int]*peer
}

func newView(l *layout, assignment conf.Assignment) *view {
	v := &view{layout: l, assignment: assignment, workerOf: make([]int, len(l.executorOf)), executors: map[int]*executor{}, peers: map[int]*peer{}}
	for _, w := range assignment.Workers {
		for _, x := range w.Executors {
			for task := x.First; x.Has(task); task++ {
				v.workerOf[task] = w.ID
			}
		}
	}
	return v
}

// sendersTo counts the executors that feed a component and are running. Those that close a cycle send no barriers.
func (v *view) sendersTo(component string) (count int) {
	for host, receivers := range v.layout.receivers {
		for _, x := range v.layout.executors[host] {
			if v.workerOf[x.First] != 0 && slices.Contains(receivers, component) && !v.layout.Back(host, component) {
				count++
			}
		}
	}
	return count
}

// task returns one of this worker's tasks, or nil.
func (v *view) task(id int) *Task {
	if id < 1 || id >= len(v.workerOf) {
		return nil
	}
	place := v.layout.executorOf[id]
	if x := v.executors[cmp.Or(place.Host, place.First)]; x != nil {
		return x.task(id)
	}
	return nil
}
