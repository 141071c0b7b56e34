package engine

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/tuple"
)

// Task is one instance of a component. Wake and the methods that only describe it are for any goroutine;
// all else is for its executor's.
type Task struct {
	x        *executor
	id       int
	counts   conf.Counts
	instance Instance
	// The latest emit went the quick way to a task or, if that is 0, on the stream with that index.
	quickTo, latest uint16
	// fused is nil for a task that takes its input from batches.
	fused *Fused

	// processing is true in Process. Unusual means that more than an ack must follow:
	// the input is held as input, or refused, or some inputs are failing.
	processing, unusual bool
	// observed means that there are hooks.
	observed bool
	input    Held
	refused  *RejectError
	failing  []failure
	holds    holds
	joined   []tuple.Root
	// fedAt is when the first input since the last Flush came, or 0.
	fedAt         time.Duration
	nextTick      time.Duration
	woken, doomed atomic.Bool

	// index is the task's place in its executor's tasks and reports.
	index     int
	component *conf.Component
	settings  conf.Settings
	spout     *spoutTask
	streams   map[string]*Stream
	inputs    []*tuple.Schema
	log       *slog.Logger
	hooks     []TaskHook
	// Data lasts as long as the instance, and ExecutorData as long as the executor.
	Data, ExecutorData map[string]any

	ctx    context.Context
	cancel context.CancelFunc
	opened bool
	state  conf.TaskState
	// crashes counts panics with nothing acked in between.
	crashes        int
	ackedAtCrash   uint64
	nextRejection  time.Duration
	nextErrorLog   time.Duration
	errorsUnlogged int
	// verdicts needs the executor's mu.
	verdicts  acker.Judge
	latencies *histogram
	// hops are those of the input under way, and waitingSince is when the state last became waiting.
	hops         []*tracedHop
	waitingSince time.Duration
	// reopened and wasFailing are about the attempts before this one.
	reopened, wasFailing bool
	everOpened           atomic.Bool
	metering
	managed
	requests
	syncing
}

func newTask(x *executor, id int, executorData map[string]any) *Task {
	e := x.engine
	c := e.Topology.Component(e.layout.executorOf[id].Component)
	t := &Task{
		x: x, id: id, index: len(x.tasks), component: c, settings: e.Topology.SettingsOf(c), ExecutorData: executorData,
		holds: holds{task: uint16(id)}, nextTick: never, state: conf.TaskOpening,
		streams: map[string]*Stream{}, log: e.Log.With("component", c.ID, "task", id),
	}
	t.meter = e.meters.of(id, c)
	if t.latencies = &t.meter.latencies; len(c.Inputs) > 1 {
		t.fed = make([]uint64, len(c.Inputs))
	}
	for _, in := range c.Inputs {
		fields := e.Topology.Component(in.From).Stream(in.Stream).Fields
		t.inputs = append(t.inputs, &tuple.Schema{Component: in.From, Stream: in.Stream, Fields: fields})
	}
	if !x.Has(id) {
		t.fused = &Fused{task: t, route: tuple.Route{From: uint16(e.layout.twin(id, c.Inputs[0].From)), To: uint16(id)}}
	}
	return t
}

// ID returns the task's id.
func (t *Task) ID() int { return t.id }

// Component returns the description of the task's component.
func (t *Task) Component() *conf.Component { return t.component }

// Topology returns the description of the whole topology.
func (t *Task) Topology() *conf.Topology { return &t.x.engine.Topology }

// Worker returns the ids of the task's worker and node.
func (t *Task) Worker() (worker int, node string) { return t.x.engine.Worker, t.x.engine.Node }

// Assignment returns the current assignment.
func (t *Task) Assignment() *conf.Assignment { return &t.x.engine.view.Load().assignment }

// TasksOf returns a component's task ids in order. The caller must not change them.
func (t *Task) TasksOf(component string) []int {
	if component != conf.Acker {
		return t.x.engine.layout.tasks[component]
	}
	var ackers []int
	for _, w := range t.Assignment().Workers {
		if w.Acker != 0 {
			ackers = append(ackers, w.Acker)
		}
	}
	slices.Sort(ackers)
	return ackers
}

// ComponentOf returns a task's component, or "" if there is no such task.
func (t *Task) ComponentOf(task int) string {
	if executors := t.x.engine.layout.executorOf; task >= 0 && task < len(executors) {
		return executors[task].Component
	}
	if slices.Contains(t.TasksOf(conf.Acker), task) {
		return conf.Acker
	}
	return ""
}

// Resource returns what a worker hook has set under a name, or nil.
func (t *Task) Resource(name string) any {
	value, _ := t.x.engine.Resources().Load(name)
	return value
}

// SetNote shows a remark beside the task's state, or none for "".
func (t *Task) SetNote(note string) {
	t.x.mu.Lock()
	defer t.x.mu.Unlock()
	t.x.published.tasks[t.index].Note = clipped(note)
}

// Context ends with the current instance: when the task stops or restarts.
func (t *Task) Context() context.Context { return t.ctx }

// Log returns a logger that names the task.
func (t *Task) Log() *slog.Logger { return t.log }

// InputSchema returns the schema of one of a bolt's inputs.
func (t *Task) InputSchema(input int) *tuple.Schema { return t.inputs[input] }

// Wake has a spout's Next or a bolt's Flush called soon.
func (t *Task) Wake() {
	t.woken.Store(true)
	signal(t.x.wake)
}

// Stream returns an output. One that was not declared has no fields and no subscribers.
func (t *Task) Stream(name string) (s *Stream, declared bool) {
	if s = t.streams[name]; s != nil {
		return s, true
	}
	return newStream(t, conf.Stream{Name: name}), false
}

// Heard reports whether a stream has a subscriber.
func (t *Task) Heard(name string) bool { return t.streams[name] != nil && t.streams[name].heard() }

// SentTo returns the tasks that the latest emit went to.
func (t *Task) SentTo() []int {
	if t.quickTo != 0 {
		return []int{int(t.quickTo)}
	}
	var tasks []int
	if t.latest != 0 {
		s := t.streams[t.component.Streams[t.latest-1].Name]
		for _, target := range s.chosen {
			tasks = append(tasks, int(target.route.To))
		}
		for _, f := range s.fused {
			tasks = append(tasks, f.task.id)
		}
	}
	return tasks
}
