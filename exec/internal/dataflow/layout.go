package dataflow

import (
	"cmp"
	"slices"

	"github.com/gale/gale/conf"
)

// Layout is what holds for a topology wherever its executors run.
// A fused executor has no goroutine, inbox or edges of its own: those are its host's.
type Layout struct {
	*Graph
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
}

// NewLayout reads a valid topology.
func NewLayout(t *conf.Topology) *Layout {
	l := &Layout{
		Graph: NewGraph(t), executors: map[string][]conf.Executor{}, tasks: map[string][]int{},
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
	for host, executors := range l.executors {
		if l.Fused(host) {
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

func (l *Layout) gather(host, producer string) {
	for _, consumer := range l.Consumers(producer) {
		if l.Fused(consumer) {
			l.guests[host] = append(l.guests[host], consumer)
			l.gather(host, consumer)
		} else if !slices.Contains(l.receivers[host], consumer) {
			l.receivers[host] = append(l.receivers[host], consumer)
		}
	}
}

// Fused reports whether a component runs in its producer's executors.
func (l *Layout) Fused(component string) bool { return l.executors[component][0].Host != 0 }

// Guests lists the components that are fused into one, each after its producer.
func (l *Layout) Guests(host string) []string { return l.guests[host] }

// Tasks returns a component's task ids in order. The caller must not change them.
func (l *Layout) Tasks(component string) []int { return l.tasks[component] }

// TaskCount returns the highest task id.
func (l *Layout) TaskCount() int { return len(l.executorOf) - 1 }

// ComponentOf returns a task's component, or "" if there is no such task.
func (l *Layout) ComponentOf(task int) string {
	if task < 0 || task >= len(l.executorOf) {
		return ""
	}
	return l.executorOf[task].Component
}

// ExecutorOf returns the id of the executor whose goroutine runs a task.
func (l *Layout) ExecutorOf(task int) int {
	return cmp.Or(l.executorOf[task].Host, l.executorOf[task].First)
}

// Twin returns the task of a fused component that runs with a task of its producer or host.
func (l *Layout) Twin(task int, component string) int {
	return l.tasks[component][task-l.tasks[l.executorOf[task].Component][0]]
}

// View is one assignment as a worker sees it. It does not change once it is published.
type View struct {
	Assignment conf.Assignment
	// Executors holds the worker's own by their first task, apart from those that are fused.
	Executors map[int]*Executor
	Peers     map[int]*Peer

	layout *Layout
	// workerOf is indexed by task id.
	workerOf []int
}

func newView(l *Layout, assignment conf.Assignment) *View {
	v := &View{layout: l, Assignment: assignment, workerOf: make([]int, len(l.executorOf)), Executors: map[int]*Executor{}, Peers: map[int]*Peer{}}
	for _, w := range assignment.Workers {
		for _, x := range w.Executors {
			for task := x.First; x.Has(task); task++ {
				v.workerOf[task] = w.ID
			}
		}
	}
	return v
}

// WorkerOf returns 0 for a task that waits for its node, or that does not exist.
func (v *View) WorkerOf(task int) int {
	if task < 0 || task >= len(v.workerOf) {
		return 0
	}
	return v.workerOf[task]
}

// ExecutorOf returns the executor that runs one of the worker's tasks, or nil.
func (v *View) ExecutorOf(task int) *Executor {
	if task < 1 || task >= len(v.workerOf) {
		return nil
	}
	return v.Executors[v.layout.ExecutorOf(task)]
}

// MarkSenders counts the running executors whose marks reach a component.
func (v *View) MarkSenders(component string) (count int) {
	for host, receivers := range v.layout.receivers {
		if !slices.Contains(receivers, component) || v.layout.Back(host, component) {
			continue
		}
		for _, x := range v.layout.executors[host] {
			if v.workerOf[x.First] != 0 {
				count++
			}
		}
	}
	return count
}

// WakeAll wakes each of the worker's executors.
func (v *View) WakeAll() {
	for _, x := range v.Executors {
		x.Wake()
	}
}
