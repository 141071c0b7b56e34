package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// errorLogPeriod spaces one task's errors in the log.
const errorLogPeriod = time.Second

// Task is one instance of a component. Wake and the methods that only describe it are for any goroutine;
// all else is for its executor's.
type Task struct {
	x        *executor
	id       int
	instance Instance
	counts   conf.Counts
	debug    bool
	// last is the stream of the latest emit.
	last *Stream

	// unusual means that the input under way needs more than an ack: it is held as input, or refused.
	unusual bool
	input   Held
	refused *RejectError
	holds   holds
	// fedAt is when the first input since the last Flush came, or 0.
	fedAt    time.Duration
	nextTick time.Duration
	woken    atomic.Bool

	spout   *spoutTask
	streams map[string]*Stream
	inputs  []*tuple.Schema
	log     *slog.Logger

	ctx    context.Context
	cancel context.CancelFunc
	opened bool
	state  conf.TaskState
	// crashes counts panics with nothing acked in between.
	crashes        int
	ackedAtCrash   uint64
	nextErrorLog   time.Duration
	errorsUnlogged int
}

func newTask(x *executor, id int) *Task {
	t := &Task{
		x: x, id: id, debug: x.settings.Debug, holds: holds{task: uint16(id)}, nextTick: never, state: conf.TaskOpening,
		streams: map[string]*Stream{}, log: x.engine.Log.With("component", x.component.ID, "task", id),
	}
	for _, declared := range x.component.Streams {
		t.streams[declared.Name] = newStream(t, declared)
	}
	for _, in := range x.component.Inputs {
		fields := x.engine.Topology.Component(in.From).Stream(in.Stream).Fields
		t.inputs = append(t.inputs, &tuple.Schema{Component: in.From, Stream: in.Stream, Fields: fields})
	}
	return t
}

// ID returns the task's id.
func (t *Task) ID() int { return t.id }

// Component returns the description of the task's component.
func (t *Task) Component() *conf.Component { return t.x.component }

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

// SentTo returns the tasks that the latest emit went to.
func (t *Task) SentTo() []int {
	var tasks []int
	if t.last != nil {
		for _, target := range t.last.chosen {
			tasks = append(tasks, int(target.route.To))
		}
	}
	return tasks
}

// open makes an instance and opens it, trying until that succeeds or the executor stops.
func (t *Task) open() {
	for failures := 1; !t.x.stopping(); failures++ {
		t.ctx, t.cancel = context.WithCancel(t.x.ctx)
		t.x.busySince.Store(0)
		err := guarded(func() error {
			t.instance = t.x.engine.Program[t.x.component.ID].New(t)
			return guarded(t.instance.Open)
		})
		t.x.look()
		if t.opened = err == nil; t.opened {
			if t.instance.Tick != nil && t.x.settings.Tick > 0 {
				t.nextTick = t.x.now + t.x.settings.Tick
			}
			t.setState(conf.TaskRunning)
			return
		}
		t.cancel()
		t.instance = Instance{}
		if t.x.stopping() {
			return
		}
		t.noteError(fmt.Errorf("cannot open: %w", err))
		if is[*UnavailableError](err) && t.counts.Restarts > 0 {
			t.setState(conf.TaskWaiting)
		} else {
			t.setState(conf.TaskCannotOpen)
		}
		t.x.pause(backoff(failures + 3))
	}
}

func (t *Task) close() {
	if !t.opened {
		return
	}
	t.cancel()
	if err := guarded(t.instance.Close); err != nil {
		t.noteError(fmt.Errorf("close: %w", err))
	}
	t.opened, t.instance, t.nextTick, t.fedAt = false, Instance{}, never, 0
}

// restartAfter gives the task a new instance if the error is a panic. Nothing else in the worker is disturbed.
func (t *Task) restartAfter(err error) {
	if !is[*panicError](err) || t.x.stopping() {
		return
	}
	t.noteError(err)
	t.counts.Restarts++
	t.setState(conf.TaskRestarting)
	t.close()
	if t.counts.Acked != t.ackedAtCrash {
		t.crashes, t.ackedAtCrash = 0, t.counts.Acked
	}
	if t.crashes++; t.crashes > 1 {
		t.x.pause(min(backoff(t.crashes-1), time.Second))
	}
	t.open()
}

// persist calls again, with back-off, for as long as the outside world is unavailable.
func (t *Task) persist(err error, again func() error) error {
	if err == nil || !is[*UnavailableError](err) {
		return err
	}
	before := t.state
	defer t.setState(before)
	for failures := 1; is[*UnavailableError](err) && !t.x.stopping(); failures++ {
		t.noteError(err)
		t.setState(conf.TaskWaiting)
		if t.x.pause(backoff(failures)) {
			err = guarded(again)
		}
	}
	return err
}

func (t *Task) setState(state conf.TaskState) {
	if state == t.state {
		return
	}
	t.state = state
	t.x.mu.Lock()
	t.x.published.tasks[t.id-t.x.First].State = state
	t.x.mu.Unlock()
	signal(t.x.engine.changed)
}

// noteError shows an error in reports and, at a bounded rate, in the log.
func (t *Task) noteError(err error) {
	if t.x.stopping() && errors.Is(err, context.Canceled) {
		return
	}
	noted := t.publishError(err)
	if t.x.now < t.nextErrorLog {
		t.errorsUnlogged++
		return
	}
	var attrs []any
	if t.errorsUnlogged > 0 {
		attrs = append(attrs, "errors_since_last", t.errorsUnlogged)
	}
	if noted.Stack != "" {
		attrs = append(attrs, "stack", noted.Stack)
	}
	t.log.Error(noted.Message, attrs...)
	t.nextErrorLog, t.errorsUnlogged = t.x.now+errorLogPeriod, 0
}

// publishError may be called from any goroutine.
func (t *Task) publishError(err error) *conf.TaskError {
	noted := &conf.TaskError{Time: time.Now().UTC(), Message: clipped(err.Error())}
	if p, ok := errors.AsType[*panicError](err); ok {
		noted.Stack = clipped(p.stack)
	}
	t.x.mu.Lock()
	defer t.x.mu.Unlock()
	t.x.published.tasks[t.id-t.x.First].LastError = noted
	return noted
}
