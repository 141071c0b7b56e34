package topology

import (
	"context"
	"log/slog"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/task"
)

// Task is what one instance of a component knows of itself and its topology. Any goroutine may use it,
// except where a method says otherwise.
type Task struct {
	task    *task.Task
	ctx     context.Context
	storage *Storage
}

func newTask(t *task.Task) *Task {
	return &Task{task: t, ctx: t.Context(), storage: &Storage{task: t, ctx: t.Context()}}
}

// ID returns the task's id, which is unique in the topology.
func (t *Task) ID() int { return t.task.ID }

// Component returns the id of the task's component.
func (t *Task) Component() string { return t.task.Component.ID }

// Index returns the task's place among its component's tasks, from 0 to Count-1.
func (t *Task) Index() int { return t.ID() - t.task.TasksOf(t.Component())[0] }

// Count returns how many tasks the component has.
func (t *Task) Count() int { return len(t.task.TasksOf(t.Component())) }

// Config returns the topology's config, overlaid by the component's.
func (t *Task) Config() conf.Config {
	return t.task.Shared().Topology.Config.With(t.task.Component.Config)
}

// Context is cancelled when the task stops or restarts, before Close. Pass it to whatever may block.
func (t *Task) Context() context.Context { return t.ctx }

// Log returns a logger that names the task.
func (t *Task) Log() *slog.Logger { return t.task.Log }

// Wake has a spout's Next, or a bolt's Flush, called soon.
func (t *Task) Wake() { t.task.Wake() }

// SetNote shows a remark in `gale status`, such as what the task is waiting for. "" removes it.
func (t *Task) SetNote(note string) { t.task.SetNote(note) }

// Node returns the id of the task's node, which starts with "local" under `gale run`.
func (t *Task) Node() string { return t.task.Shared().Node }

// Worker returns the id of the task's worker.
func (t *Task) Worker() int { return t.task.Shared().Flow.ID }

// Topology returns the description of the topology: every component, with its streams, inputs and placement.
// The caller must not change it.
func (t *Task) Topology() *conf.Topology { return t.task.Shared().Topology }

// Components returns the id of every component, system ones included, in order of task id.
func (t *Task) Components() []string {
	var ids []string
	for _, c := range t.Topology().Components {
		ids = append(ids, c.ID)
	}
	if slices.Sort(ids); len(t.task.TasksOf(conf.Acker)) > 0 {
		ids = append(ids, conf.Acker)
	}
	return ids
}

// Streams returns a component's outputs. The acker has none: it tells spouts directly.
func (t *Task) Streams(component string) []conf.Stream {
	if c := t.Topology().Component(component); c != nil {
		return slices.Clone(c.Streams)
	}
	return nil
}

// TasksOf returns the ids of a component's tasks, in order.
func (t *Task) TasksOf(component string) []int { return slices.Clone(t.task.TasksOf(component)) }

// ComponentOf returns the component of a task, or "" if there is no such task.
func (t *Task) ComponentOf(task int) string { return t.task.ComponentOf(task) }

// WorkerTasks returns the ids of the tasks that now share this one's worker, its acker included.
func (t *Task) WorkerTasks() []int {
	w := t.task.Shared().Flow.View().Assignment.Worker(t.Worker())
	var tasks []int
	for _, x := range w.Executors {
		for task := x.First; x.Has(task); task++ {
			tasks = append(tasks, task)
		}
	}
	if w.Acker != 0 {
		tasks = append(tasks, w.Acker)
	}
	slices.Sort(tasks)
	return tasks
}
