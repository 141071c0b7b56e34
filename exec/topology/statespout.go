package topology

import (
	"context"
	"errors"
	"maps"
	"reflect"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/subscribe"
	"github.com/gale/gale/exec/internal/task"
)

// StateSpout keeps a set of Ts, by id, in step across the tasks that subscribe to it. Each of its tasks has a part of the set.
// Its calls never overlap, and may block until ctx ends. What one does takes effect together, when it returns nil.
// It may also be an Opener or a Closer.
type StateSpout[T any] interface {
	// List adds every record. It is called at the start, and after any error. Records that it leaves out are removed.
	List(ctx context.Context, out *StateOut[T]) error
	// Poll waits for changes since the last call of either, and adds or removes those records.
	Poll(ctx context.Context, out *StateOut[T]) error
}

// ErrRelist from Poll has List called at once. It is for a source that knows only that something has changed.
var ErrRelist = subscribe.ErrRelist

// SyncStatus says that the latest change of a record has reached every task that should have it.
type SyncStatus struct {
	ID      string
	Removed bool
}

// Synced is a stream that every state spout has. Its tuples are reports, and are not replayed.
const Synced Named[SyncStatus] = conf.SyncedStream

// StateOut takes the changes of one call of List or Poll.
type StateOut[T any] struct {
	writer writer[T]
	edits  *subscribe.Edits
}

// Add adds a record, or replaces the one with that id. One that cannot be sent is left out, and the task shows why.
func (o *StateOut[T]) Add(id string, v T) { o.add(0, id, v) }

// AddDirect is Add for one task, on a stream that is declared direct.
func (o *StateOut[T]) AddDirect(tk int, id string, v T) { o.add(directTask(tk), id, v) }

func (o *StateOut[T]) add(tk int, id string, v T) {
	o.writer.scratch = v
	encoded, err := o.writer.encode()
	o.edits.Add(id, encoded, tk, err)
}

// AddValues is Add for one value a field, in order.
func (o *StateOut[T]) AddValues(id string, values ...any) {
	encoded, err := o.writer.encodeRow(o.writer.rowOf(values))
	o.edits.Add(id, encoded, 0, err)
}

// Remove removes the record with that id, if there is one.
func (o *StateOut[T]) Remove(id string) { o.edits.Remove(id) }

// AddStateSpout adds a state spout with that many executors. Components take its records with Subscribes.
func AddStateSpout[S StateSpout[T], T any](t *Topology, id string, parallelism int, factory func() S) *Component[None, T] {
	c := newComponent[None, T](t, id, conf.Spout, parallelism)
	declare[SyncStatus](c.node, conf.SyncedStream, nil)
	c.node.report(checkOptional(reflect.TypeFor[S](), methodsOf[Opener](), methodsOf[Closer]()))
	if c.node.description.Syncs = true; factory == nil {
		c.node.report(errors.New("its factory is nil"))
	}
	c.node.code.New = func(tk *task.Task) task.Instance {
		spout, out := factory(), new(StateOut[T])
		out.writer.init(newOutputs(tk), conf.DefaultStream)
		with := func(call func(context.Context, *StateOut[T]) error) func(context.Context, *subscribe.Edits) error {
			return func(ctx context.Context, edits *subscribe.Edits) error {
				out.edits = edits
				return call(ctx, out)
			}
		}
		life := lifeCycle(spout, tk)
		return subscribe.NewPublisher(tk, subscribe.Source{Open: life.Open, Close: life.Close, List: with(spout.List), Poll: with(spout.Poll)})
	}
	return c
}

// Knobs returns what `gale set` has set for the topology, and a channel that is closed when that changes.
func (t *Task) Knobs() (values map[string]string, changed <-chan struct{}) {
	values, changed = task.FeatureOf[subscribe.Feature](t.task.Shared()).Knobs.Get()
	return maps.Clone(values), changed
}

// TakesKnobs lets `gale set` set these keys for the topology, to any text that is not empty. See Task.Knobs.
func (c *Component[I, O]) TakesKnobs(keys ...string) *Component[I, O] {
	knobs := make([]conf.Knob, len(keys))
	for i, key := range keys {
		knobs[i].Key = key
	}
	return c.DeclaresKnobs(knobs...)
}

// DeclaresKnobs is TakesKnobs for knobs with types and ranges. Task.Knobs has only the values that were set, and no default.
func (c *Component[I, O]) DeclaresKnobs(knobs ...conf.Knob) *Component[I, O] {
	d := &c.node.description
	d.Knobs, d.KnobDeclarations = nil, nil
	for _, k := range knobs {
		d.Knobs, d.KnobDeclarations = append(d.Knobs, k.Key), append(d.KnobDeclarations, k.Typed())
	}
	return c
}

// Records reports whether the stream is the records of a state spout, and not tuples.
func (s Stream[T]) Records() bool { return s.node.description.Syncs && s.name == conf.DefaultStream }
