package topology

import (
	"context"
	"errors"
	"reflect"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/task"
)

// Spout is a source of Os. Each task has its own instance, whose methods are all called on one goroutine,
// so a spout needs no locks. It may also be an Opener, Closer, Activator, Deactivator, Positioner, Backlogger or Lagger.
type Spout[O any] interface {
	// Next emits what is ready, if anything, and returns: while it blocks, Ack and Fail wait. After it has
	// emitted nothing it is called again within 25 ms, or at once on Wake. io.EOF ends the source, though Next
	// is called again after any Fail. After another error it is called again with back-off.
	Next(ctx context.Context, out *SpoutOut[O]) error
	// Ack says that all of an emit's tree has been processed.
	Ack(id uint64)
	// Fail says that some of it has not. A reliable spout emits the tuple again, with the same id, in a later Next.
	// The id is how gale counts its attempts.
	Fail(id uint64)
}

// Unreliable gives a spout that cannot replay its Ack and Fail. Embed it, and emit with EmitUntracked.
type Unreliable struct{}

// Ack does nothing.
func (Unreliable) Ack(uint64) {}

// Fail does nothing.
func (Unreliable) Fail(uint64) {}

func (Unreliable) unreliable() {}

// Activator is a spout that is told before Next starts to be called.
type Activator interface{ Activate() error }

// Deactivator is a spout that is told when Next stops being called. Ack and Fail go on.
type Deactivator interface{ Deactivate() error }

// Positioner is a spout that resumes where it left off, after a restart, a move, or a kill and submit.
// Positions belong to partitions of its source, not to tasks.
//
// In transactions that makes it rewindable: it gets each Ack at once, its positions commit with all that came of its
// tuples, and after a rollback a new instance seeks to them. A replay need not yield the same tuples.
type Positioner interface {
	// Seek is called before the first Activate, with all that any task of the component has saved.
	Seek(saved Positions) error
	// Positions is called twice a second and before Close, or at the end of each transaction. It returns, for partitions that this task reads,
	// where to resume: at the oldest record that has not been acked. A nil position forgets its partition.
	Positions() Positions
}

// AddSpout adds a spout with that many executors. Each task calls factory for an instance of its own.
func AddSpout[S Spout[O], O any](t *Topology, id string, parallelism int, factory func() S) *Component[None, O] {
	c := newComponent[None, O](t, id, conf.Spout, parallelism)
	declare[Failure](c.node, conf.FailedStream, nil)
	typ := reflect.TypeFor[S]()
	c.node.description.Unreliable = typ.Implements(reflect.TypeFor[interface{ unreliable() }]())
	c.node.report(checkOptional(typ,
		methodsOf[Opener](), methodsOf[Closer](), methodsOf[Activator](), methodsOf[Deactivator](), methodsOf[Positioner](), methodsOf[Backlogger](),
		methodsOf[Lagger]()))
	c.node.description.Rewinds = typ.Implements(reflect.TypeFor[Positioner]())
	if factory == nil {
		c.node.report(errors.New("its factory is nil"))
	}
	c.node.code.New = func(tk *task.Task) task.Instance { return spoutInstance[O](factory(), tk) }
	return c
}

func spoutInstance[O any](spout Spout[O], tk *task.Task) task.Instance {
	out, ctx := newSpoutOut[O](newOutputs(tk), conf.DefaultStream), tk.Context()
	instance := lifeCycle(spout, tk)
	instance.Next = func() error { return spout.Next(ctx, out) }
	instance.Ack, instance.Fail = spout.Ack, spout.Fail
	if activator, ok := spout.(Activator); ok {
		instance.Activate = activator.Activate
	}
	if deactivator, ok := spout.(Deactivator); ok {
		instance.Deactivate = deactivator.Deactivate
	}
	if positioner, ok := spout.(Positioner); ok {
		instance.Seek = func(saved Positions) error { return positioner.Seek(renamed(saved, givenName)) }
		instance.Positions = func() Positions { return renamed(positioner.Positions(), storedName) }
	}
	if backlogger, ok := spout.(Backlogger); ok {
		instance.Backlog = backlogger.Backlog
	}
	if lagger, ok := spout.(Lagger); ok {
		instance.Lag = lagger.Lag
	}
	return instance
}
