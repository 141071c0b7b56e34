package task

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/tuple"
)

// Task is one instance of a component. Wake, Kill and what only describes it are for any goroutine; all else is for its executor's.
type Task struct {
	*Runner
	ID       int
	Settings conf.Settings
	Log      *slog.Logger
	// Streams are those that it declares, and Inputs the schemas of a bolt's.
	Streams []*Stream
	Inputs  []*tuple.Schema
	// Spout is nil for a bolt.
	Spout *Spout
	// Latencies are those of Process or, for a spout, of trees.
	Latencies *Histogram
	parts     parts

	Instance Instance
	// Data lasts as long as the instance.
	Data map[string]any
	// Counts include those that are Inherited from earlier executors.
	Counts, Inherited stats.Counts
	// DeliveryData is its delivery's own.
	DeliveryData any
	life         life
	inputs
	// Divert, unless nil, takes each emit in place of its stream.
	Divert func(Emit)

	// refusedLater counts the inputs that were acked, and have since been set aside. RefusedAgain has those that were resent.
	refusedLater, refusedAgain uint64
	woken, doomed              atomic.Bool
	// report needs the executor's mu.
	report stats.TaskReport
	errors errorLog
}

func newTask(r *Runner, id int) *Task {
	w, c := r.Exec.Shared, r.Component
	t := &Task{Runner: r, ID: id, Settings: w.Topology.SettingsOf(c), Log: w.Log.With("component", c.ID, "task", id), Latencies: new(Histogram),
		report: stats.TaskReport{Task: id, Component: c.ID, State: stats.TaskOpening}}
	t.life.state, t.holds.task, t.nextTick = stats.TaskOpening, uint16(id), never
	for _, in := range c.Inputs {
		t.Inputs = append(t.Inputs, &tuple.Schema{Component: in.From, Stream: in.Stream, Fields: w.Flow.Layout.Component(in.From).Stream(in.Stream).Fields})
	}
	return t
}

// Shared returns what the worker's tasks share.
func (t *Task) Shared() *Worker { return t.Exec.Shared }

// Now reads the worker's clock.
func (t *Task) Now() time.Duration { return t.Exec.Worker.Now() }

// Index is the task's place among those of its component.
func (t *Task) Index() int { return t.ID - t.TasksOf(t.Component.ID)[0] }

// TasksOf returns a component's task ids in order. The caller must not change them.
func (t *Task) TasksOf(component string) []int {
	if component != conf.Acker {
		return t.Exec.Worker.Layout.Tasks(component)
	}
	var ackers []int
	for _, w := range t.Exec.Worker.View().Assignment.Workers {
		if w.Acker != 0 {
			ackers = append(ackers, w.Acker)
		}
	}
	slices.Sort(ackers)
	return ackers
}

// ComponentOf returns a task's component, or "" if there is no such task.
func (t *Task) ComponentOf(task int) string {
	if slices.Contains(t.TasksOf(conf.Acker), task) {
		return conf.Acker
	}
	return t.Exec.Worker.Layout.ComponentOf(task)
}

// Context ends with the current instance: when the task stops or restarts.
func (t *Task) Context() context.Context { return t.life.ctx }

// Wake has a spout's Next or a bolt's Flush called soon.
func (t *Task) Wake() {
	t.woken.Store(true)
	t.Exec.Wake()
}

// Kill makes the task restart, as after a panic.
func (t *Task) Kill() {
	t.doomed.Store(true)
	t.Exec.Wake()
}

// fate returns a panic if Kill has been called since the last time.
func (t *Task) fate() error {
	if t.doomed.Load() && t.doomed.Swap(false) {
		return &PanicError{value: "the task was killed"}
	}
	return nil
}

// Stream returns an output. One that was not declared has no fields and no subscribers.
func (t *Task) Stream(name string) (s *Stream, declared bool) {
	if i := slices.IndexFunc(t.Streams, func(s *Stream) bool { return s.Schema.Stream == name }); i >= 0 {
		return t.Streams[i], true
	}
	return newStream(t, conf.Stream{Name: name}, func(int) func(*dataflow.Batch) { return nil }), false
}

// Heard reports whether a stream has a subscriber.
func (t *Task) Heard(name string) bool {
	return slices.ContainsFunc(t.Streams, func(s *Stream) bool { return s.Schema.Stream == name && len(s.Outlets) > 0 })
}

// SentTo returns the tasks that the latest emit went to. That emit can then no longer be undone.
func (t *Task) SentTo() []int {
	t.Exec.lockSpouts()
	defer t.Exec.unlockSpouts()
	if t.unsentAt == t.Out.Emitted()+1 {
		return nil
	}
	t.passSpilled()
	return t.Out.SentTo()
}
