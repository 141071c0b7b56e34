package topology

import (
	"errors"
	"reflect"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/delivery/checkpointed"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// Bolt turns Is into Os. Each task has its own instance, whose methods are all called on one goroutine.
//
// Returning nil from Process acks the input, unless it is held. An error fails it, so that its spout
// replays it, unless the error is from Reject or Unavailable. A panic fails it and restarts the task.
// An input that fails on its last attempt, by topology.max.attempts, is set aside unless the task is failing them all.
// A bolt may also be an Opener, Closer, Ticker, Flusher, Timed, Finisher, Committer, Roller or Completer.
type Bolt[I, O any] interface {
	Process(in I, out *Out[O]) error
}

// Ticker is a bolt that is called at the period set by TickEvery or topology.tick.tuple.freq.secs.
// An error is the fate of all that the task holds, as if given to Settle.
type Ticker[O any] interface {
	Tick(now time.Time, out *Out[O]) error
}

// Flusher is a bolt that is told when to finish what it has gathered.
// An error is the fate of all that the task holds, as if given to Settle.
type Flusher[O any] interface {
	Flush(reason FlushReason, out *Out[O]) error
}

// FlushReason says why Flush is called.
type FlushReason = task.FlushReason

const (
	// FlushIdle means that no input waits, that input has kept coming for a quarter of a second, or that Wake was called.
	FlushIdle = task.FlushIdle
	// FlushEnded means that every spout upstream has ended, with all its tuples acked, and every bolt between has flushed.
	FlushEnded = task.FlushEnded
	// FlushBarrier means that the transaction has no more input, and cannot end until all that the task holds is settled.
	FlushBarrier = task.FlushBarrier
)

// AddBolt adds a bolt with that many executors. Each task calls factory for an instance of its own.
func AddBolt[B Bolt[I, O], I, O any](t *Topology, id string, parallelism int, factory func() B, inputs ...Input[I]) *Component[I, O] {
	c := addBolt[I, O](t, id, parallelism, inputs, func(tk *task.Task, out *Out[O]) (task.Instance, Bolt[I, O]) {
		bolt := factory()
		instance := lifeCycle(bolt, tk)
		if ticker, ok := any(bolt).(Ticker[O]); ok {
			instance.Tick = func(now time.Time) error { return ticker.Tick(now, out) }
		}
		if flusher, ok := any(bolt).(Flusher[O]); ok {
			instance.Flush = func(reason FlushReason) error { return flusher.Flush(reason, out) }
		}
		if timed, ok := any(bolt).(Timed[O]); ok {
			instance.Timer = func(at int64) error { return timed.Timer(time.Unix(0, at).UTC(), out) }
		}
		if timed, ok := any(bolt).(WallTimed[O]); ok {
			out.clock.WallTimer = func(at int64) error { return timed.WallTimer(time.Unix(0, at).UTC(), out) }
		}
		if finisher, ok := any(bolt).(Finisher[O]); ok {
			instance.Finish = func(txn Transaction) error { return finisher.Finish(txn, out) }
		}
		if completer, ok := any(bolt).(Completer[O]); ok {
			instance.Complete = func(round int) error { return completer.Complete(round, out) }
		}
		instance.Roller, _ = any(bolt).(Roller)
		process := Bolt[I, O](bolt)
		if committer, ok := any(bolt).(Committer); ok && checkpointed.Of(tk) == nil {
			process = boltFunc[I, O](withAckedCommits(committer, tk, &instance, process.Process))
		} else if ok {
			instance.Prepare, instance.Commit = committer.Prepare, committer.Commit
		}
		return instance, process
	})
	typ := reflect.TypeFor[B]()
	c.node.ticks = typ.Kind() == reflect.Interface || typ.Implements(reflect.TypeFor[Ticker[O]]())
	c.node.report(checkOptional(typ, methodsOf[Opener](), methodsOf[Closer](), methodsOf[Ticker[O]](), methodsOf[Flusher[O]](),
		methodsOf[Timed[O]](), methodsOf[Finisher[O]](), methodsOf[Committer](), methodsOf[Completer[O]]()))
	c.node.description.Columnar = typ.Implements(reflect.TypeFor[columnar[O]]())
	c.node.description.Completes = typ.Implements(reflect.TypeFor[Completer[O]]())
	c.node.description.Finishes, c.node.description.Commits = typ.Implements(reflect.TypeFor[Finisher[O]]()), typ.Implements(reflect.TypeFor[Committer]())
	if typ.Implements(reflect.TypeFor[Roller]()) {
		c.node.description.Commits, c.node.description.Rolls = true, true
	}
	if typ.Implements(reflect.TypeFor[Timed[O]]()) {
		c.node.addTimers()
	}
	if typ.Implements(reflect.TypeFor[WallTimed[O]]()) {
		c.node.description.States = append(c.node.description.States, conf.State{Name: conf.WallTimers, Kind: conf.TimersState})
	}
	if factory == nil {
		c.node.report(errors.New("its factory is nil"))
	}
	return c
}

// AddFunc adds a bolt that is only a Process function. All its tasks share the function.
func AddFunc[I, O any](t *Topology, id string, parallelism int, process func(in I, out *Out[O]) error, inputs ...Input[I]) *Component[I, O] {
	c := addBolt(t, id, parallelism, inputs, func(*task.Task, *Out[O]) (task.Instance, Bolt[I, O]) {
		return task.Instance{}, boltFunc[I, O](process)
	})
	if process == nil {
		c.node.report(errors.New("its function is nil"))
	}
	return c.Stateless()
}

func addBolt[I, O any](t *Topology, id string, parallelism int, inputs []Input[I],
	instantiate func(*task.Task, *Out[O]) (task.Instance, Bolt[I, O]),
) *Component[I, O] {
	c := newComponent[I, O](t, id, conf.Bolt, parallelism)
	declare[Rejection](c.node, conf.RejectedStream, nil)
	c.node.code.New = func(tk *task.Task) task.Instance {
		out := newOut[O](newOutputs(tk), conf.DefaultStream)
		instance, process := instantiate(tk, out)
		for i, schema := range tk.Inputs {
			if revised := revisedProcessor(c.node, i, process, out); revised != nil {
				instance.Process = append(instance.Process, revised)
			} else {
				instance.Process = append(instance.Process, processor(schema, process, out))
			}
		}
		return instance
	}
	return c.From(inputs...)
}

// A user's package can inline the kernel's calls in these generic functions only if they are compiled here too.
var _, _, _ = addBolt[None, None], (*Out[None]).Emit, (*SpoutOut[None]).Emit

// processor returns a bolt's loop over the rows of one input. A tuple whose values do not fit an I is rejected.
func processor[I, O any](schema *tuple.Schema, bolt Bolt[I, O], out *Out[O]) func(*task.Cursor) error {
	if dynamic, ok := any(bolt).(Bolt[Tuple, O]); ok {
		return columnProcessor(schema, dynamic, out, func(c *task.Cursor) error {
			for {
				if err := dynamic.Process(tuple.New(schema, int(c.Route.From), c.Encoded()), out); err != nil || !c.Step() && !c.Turn() {
					return err
				}
			}
		})
	}
	decoder, err := tuple.NewDecoder[I](schema.Component, schema.Fields)
	if err != nil {
		panic(err) // Describe has checked it
	}
	in := new(I)
	only := decoder.OnlyText(in)
	return func(c *task.Cursor) error {
		if rows, ok := c.Batch.Rows.(*dataflow.Typed[I]); ok && rows.Plan.HasTimes() {
			return processWithTimes(c, rows, in, bolt, out)
		} else if ok {
			return processTyped(c, rows.Items, bolt, out)
		}
		for {
			encoded := c.Encoded()
			if text, short := tuple.ShortText(encoded); short && only != nil {
				*only = text
			} else if err := decoder.Decode(encoded, in); err != nil {
				return Reject(err)
			}
			if err := bolt.Process(*in, out); err != nil || !c.Step() && !c.Turn() {
				return err
			}
		}
	}
}

type boltFunc[I, O any] func(I, *Out[O]) error

func (f boltFunc[I, O]) Process(in I, out *Out[O]) error { return f(in, out) }

func processWithTimes[I, O any](c *task.Cursor, rows *dataflow.Typed[I], in *I, bolt Bolt[I, O], out *Out[O]) error {
	for {
		rows.Decode(c.At, in)
		if err := bolt.Process(*in, out); err != nil || !c.Step() && !c.Turn() {
			return err
		}
	}
}

// processTyped calls a function directly, which saves a step for each row.
func processTyped[I, O any](c *task.Cursor, items []I, bolt Bolt[I, O], out *Out[O]) error {
	if process, ok := bolt.(boltFunc[I, O]); ok {
		for {
			if err := process(items[c.At], out); err != nil || !c.Step() && !c.Turn() {
				return err
			}
		}
	}
	for {
		if err := bolt.Process(items[c.At], out); err != nil || !c.Step() && !c.Turn() {
			return err
		}
	}
}
