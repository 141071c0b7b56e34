package subscribe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/statesync"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// maxSetBytes bounds the ids and records of one task of a state spout.
const maxSetBytes = 1 << 30

// Edits gathers what one call of a state spout's source does.
type Edits struct {
	router  *recordRouter
	changes map[string]*statesync.Record
	bytes   int
	unfit   error
}

// Add sets a record. Task is its subscriber on a direct stream, and otherwise 0. One that cannot be sent, as err may say,
// is removed, since an older version would be wrong.
func (e *Edits) Add(id string, encoded []byte, task int, err error) {
	if e.bytes += len(id) + len(encoded); e.bytes > maxSetBytes {
		return
	}
	var tasks []int
	if err == nil && len(id)+len(encoded) > tuple.MaxSize {
		err = tuple.ErrTooLarge
	} else if err == nil {
		tasks, err = e.router.route(id, encoded, task)
	}
	if e.changes[id] = (&statesync.Record{Encoded: string(encoded), Tasks: tasks}); err != nil {
		e.changes[id], e.unfit = nil, cmp.Or(e.unfit, fmt.Errorf("record %.100q is left out: %w", id, err))
	}
}

// Remove removes a record, if there is one.
func (e *Edits) Remove(id string) { e.changes[id] = nil }

// recordRouter finds the tasks of a record. Unlike a tuple's, they must be the same each time, so a shuffle goes by its id.
type recordRouter struct {
	task   *task.Task
	stream *task.Stream
	shares []sharing
}

type sharing struct {
	grouping conf.Grouping
	tasks    []int
	key      *tuple.Key
	custom   task.Grouper
}

func newRecordRouter(t *task.Task) *recordRouter {
	w, r := t.Shared(), &recordRouter{task: t}
	r.stream, _ = t.Stream(conf.DefaultStream)
	for _, c := range w.Topology.Components {
		for i, in := range c.Subscriptions {
			if in.From != t.Component.ID {
				continue
			}
			s := sharing{grouping: in.Grouping, tasks: t.TasksOf(c.ID)}
			if len(in.Fields) > 0 {
				s.key = tuple.NewKey(in.Fields, r.stream.Schema.Fields)
			} else if in.Grouping == conf.Custom {
				s.custom = w.Program.Components[c.ID].Sharers[i](t, slices.Clone(s.tasks))
			}
			r.shares = append(r.shares, s)
		}
	}
	return r
}

func (r *recordRouter) subscribers() (tasks []int) {
	for _, s := range r.shares {
		tasks = append(tasks, s.tasks...)
	}
	return tasks
}

func (r *recordRouter) route(id string, encoded []byte, direct int) (tasks []int, _ error) {
	if r.stream.Direct != (direct != 0) {
		return nil, errors.New("a record names its task if the stream is declared direct, and only then")
	} else if direct != 0 && !slices.ContainsFunc(r.shares, func(s sharing) bool { return slices.Contains(s.tasks, direct) }) {
		return nil, fmt.Errorf("task %d does not subscribe to the spout", direct)
	} else if direct != 0 {
		return []int{direct}, nil
	}
	for _, s := range r.shares {
		switch {
		case s.grouping == conf.PartialKey: // a tuple with its key may go to either
			first, second := dataflow.Pair(s.key.Hash(encoded), len(s.tasks))
			tasks = append(tasks, s.tasks[first], s.tasks[second])
		case s.key != nil:
			tasks = append(tasks, s.tasks[dataflow.Owner(s.key.Hash(encoded), len(s.tasks))])
		case s.grouping == conf.All && len(r.shares) == 1:
			return s.tasks, nil // all the records share it
		case s.grouping == conf.All:
			tasks = append(tasks, s.tasks...)
		case s.grouping == conf.Global:
			tasks = append(tasks, s.tasks[0])
		case s.custom != nil:
			for _, task := range s.custom(nil, tuple.New(r.stream.Schema, r.task.ID, string(encoded))) {
				if tasks = append(tasks, task); !slices.Contains(s.tasks, task) {
					return nil, fmt.Errorf("a custom grouping chose task %d, which is not one of its targets", task)
				}
			}
		default:
			tasks = append(tasks, s.tasks[dataflow.Owner(tuple.HashText(id), len(s.tasks))])
		}
	}
	return tasks, nil
}
