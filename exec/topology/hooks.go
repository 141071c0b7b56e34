package topology

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/observe"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/worker"
)

// TaskHook is told what one instance of a task does. Its methods are called on the task's goroutine, in the order
// that hooks were added. Embed BaseTaskHook, and write only those that you need.
type TaskHook interface {
	// Prepare is called when the hook is added. An error means that the task cannot open.
	Prepare(task *Task) error
	observe.TaskHook
}

type (
	// EmitInfo describes an emit.
	EmitInfo = observe.EmitInfo
	// SpoutInfo describes the end of a tuple tree.
	SpoutInfo = task.SpoutInfo
	// BoltInfo describes what a bolt did with an input.
	BoltInfo = observe.BoltInfo
)

// BaseTaskHook is a TaskHook that does nothing.
type BaseTaskHook struct{}

func (BaseTaskHook) Prepare(*Task) error  { return nil }
func (BaseTaskHook) Emit(EmitInfo)        {}
func (BaseTaskHook) SpoutAck(SpoutInfo)   {}
func (BaseTaskHook) SpoutFail(SpoutInfo)  {}
func (BaseTaskHook) BoltExecute(BoltInfo) {}
func (BaseTaskHook) BoltAck(BoltInfo)     {}
func (BaseTaskHook) BoltFail(BoltInfo)    {}
func (BaseTaskHook) BoltReject(BoltInfo)  {}
func (BaseTaskHook) Cleanup()             {}

// AddHook prepares a hook and adds it for the life of this instance. Call it only in Open or in a hook's Prepare.
func (t *Task) AddHook(hook TaskHook) error {
	err := hook.Prepare(t)
	if err == nil {
		task.Part[observe.Hooks](t.task).Add(hook)
	}
	return err
}

// RegisterTaskHook gives a kind of hook a name. Every task whose topology.auto.task.hooks lists the name
// gets a hook from factory, before its component opens.
func (t *Topology) RegisterTaskHook(name string, factory func() TaskHook) *Topology {
	if _, taken := t.program.TaskHooks[name]; taken || name == conf.LogHook || factory == nil {
		t.problems = append(t.problems, &conf.Problem{Message: fmt.Sprintf("task hook %q needs a name of its own and a factory", name)})
	}
	t.program.TaskHooks[name] = func(t *task.Task) error { return newTask(t).AddHook(factory()) }
	return t
}

// WorkerHook brackets the life of each worker.
type WorkerHook interface {
	// Start is called before any component opens. After an error none can, and it is tried again on a new hook.
	Start(worker *Worker) error
	// Shutdown is called after all have closed, also on `gale kill`, though not if the process is killed.
	Shutdown() error
}

// AddWorkerHook has each worker start a hook from factory. Hooks start in the order added, and shut down in reverse.
func (t *Topology) AddWorkerHook(factory func() WorkerHook) *Topology {
	if factory == nil {
		t.problems = append(t.problems, errors.New("a worker hook's factory is nil"))
	}
	t.program.WorkerHooks = append(t.program.WorkerHooks, func(w *task.Worker) (func() error, error) {
		hook := factory()
		return hook.Shutdown, hook.Start(&Worker{w})
	})
	return t
}

// Worker is what a worker hook knows of its worker. Any goroutine may use it.
type Worker struct{ worker *task.Worker }

// ID returns the worker's id.
func (w *Worker) ID() int { return w.worker.Flow.ID }

// Node returns the id of the worker's node.
func (w *Worker) Node() string { return w.worker.Node }

// Config returns the topology's config.
func (w *Worker) Config() conf.Config { return w.worker.Topology.Config.With(nil) }

// Context is cancelled when the worker starts to stop.
func (w *Worker) Context() context.Context { return w.worker.Flow.Context() }

// Log returns the worker's logger.
func (w *Worker) Log() *slog.Logger { return w.worker.Log }

// SetResource shares a value with every task and hook of this worker. It must be safe for concurrent use.
func (w *Worker) SetResource(name string, value any) { worker.Resources(w.worker).Store(name, value) }

// Resource returns what a worker hook has set under a name, or nil.
func (w *Worker) Resource(name string) any {
	value, _ := worker.Resources(w.worker).Load(name)
	return value
}

// Resource returns what a worker hook has set under a name, or nil.
func (t *Task) Resource(name string) any { return (&Worker{t.task.Shared()}).Resource(name) }

// Resource returns a worker resource of a type, or an error that says what is there instead.
func Resource[T any](from interface{ Resource(string) any }, name string) (T, error) {
	found := from.Resource(name)
	value, ok := found.(T)
	switch {
	case found == nil:
		return value, fmt.Errorf("no worker hook has set the resource %q", name)
	case !ok:
		return value, fmt.Errorf("the worker resource %q is a %T, not a %s", name, found, reflect.TypeFor[T]())
	}
	return value, nil
}

// TaskData is shared by this instance and its hooks. Use it only on the task's goroutine.
func (t *Task) TaskData() map[string]any { return t.task.Data }

// ExecutorData is shared by the component's tasks in this executor and their hooks, and outlives
// a task's restart. Use it only on the task's goroutine.
func (t *Task) ExecutorData() map[string]any { return t.task.ExecutorData }
