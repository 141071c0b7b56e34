package topology

import (
	"unsafe"

	"github.com/gale/gale/exec/internal/task"
)

// Out is how a bolt emits on one stream, and holds and settles inputs. Use it only within the bolt's
// Process, Tick and Flush. An emit waits while the tasks downstream are full.
//
// A value that cannot be sent is never dropped: the inputs that it was anchored to are set aside with the cause.
type Out[O any] struct{ writer[O] }

// Held names an input that stays open until it is settled, or until the message time-out fails it.
type Held = task.Held

func newOut[O any](o *outputs, stream string) *Out[O] {
	out := &Out[O]{}
	out.init(o, stream)
	return out
}

// To returns a bolt's emitter for a named stream.
func To[T, O any](out *Out[O], name Named[T]) *Out[T] {
	return named(out.outputs, string(name), newOut[T])
}

// Emit sends a tuple. In Process it is anchored to the input: if it fails, the input's spout tuple fails.
func (o *Out[O]) Emit(v O) {
	// Whatever could stop a row from being staged as it is also ends the output's run. This path has no call, so it saves no registers.
	if n := len(o.rows.Items); n < cap(o.rows.Items) {
		items := o.rows.Items[:n+1]
		if items[n] = v; o.output.Extend(&o.buffer, o.rows.Plan.Size(unsafe.Pointer(&items[n]))) {
			o.rows.Items = o.rows.Items[:n+1]
			return
		}
	}
	o.startRun(v)
}

func (o *Out[O]) startRun(v O) {
	if o.stream.Unheard() && o.broken == nil {
		o.stream.Skip()
	} else if size, typed := o.typedSize(&v); typed {
		o.stage(v, size)
	} else {
		o.scratch = v
		o.emit(0)
	}
}

func (o *Out[O]) emit(task int) {
	encoded, err := o.encode()
	if err != nil {
		o.stream.Refuse(err, o.text(), nil)
		return
	}
	o.stream.Emit(encoded, task)
}

// EmitDirect is Emit to one task, on a stream that is declared direct.
func (o *Out[O]) EmitDirect(task int, v O) {
	o.scratch = v
	o.emit(directTask(task))
}

// EmitFrom sends a tuple that is anchored to these held inputs and no others. Emit first, then settle.
func (o *Out[O]) EmitFrom(v O, anchors ...Held) { o.emitFrom(0, v, anchors) }

// EmitDirectFrom is EmitFrom to one task, on a stream that is declared direct.
func (o *Out[O]) EmitDirectFrom(task int, v O, anchors ...Held) {
	o.emitFrom(directTask(task), v, anchors)
}

// EmitUnanchored sends a tuple whose failure replays nothing.
func (o *Out[O]) EmitUnanchored(v O) { o.emitFrom(0, v, nil) }

func (o *Out[O]) emitFrom(task int, v O, anchors []Held) {
	o.scratch = v
	encoded, err := o.encode()
	if err != nil {
		o.stream.Refuse(err, o.text(), anchors)
		return
	}
	o.stream.EmitFrom(encoded, task, anchors)
}

// EmitValues is Emit for one value a field, in order.
func (o *Out[O]) EmitValues(values ...any) { o.EmitRow(o.rowOf(values)) }

// EmitRow is EmitValues without boxing. The row may be reused at once.
func (o *Out[O]) EmitRow(row *Row) {
	encoded, err := o.encodeRow(row)
	if err != nil {
		o.stream.Refuse(err, o.textOf(row), nil)
		return
	}
	o.stream.Emit(encoded, 0)
}

// EmitRowFrom is EmitFrom for a row.
func (o *Out[O]) EmitRowFrom(row *Row, anchors ...Held) {
	encoded, err := o.encodeRow(row)
	if err != nil {
		o.stream.Refuse(err, o.textOf(row), anchors)
		return
	}
	o.stream.EmitFrom(encoded, 0, anchors)
}

// SetAside stores, as rejected, a result that could not be worked out and that no one input is to blame for. The text shows it.
func (o *Out[O]) SetAside(text string, cause error) {
	o.task.Aside(func() { o.stream.Refuse(cause, text, nil) })
}

// Hold keeps the input open after Process returns nil. Only Process may call it.
func (o *Out[O]) Hold() Held { return o.task.Hold() }

// Settle acks held inputs for nil, sets them aside for an error from Reject, and fails them for any other.
// Settling an input twice does nothing.
func (o *Out[O]) Settle(err error, inputs ...Held) { o.task.Settle(err, inputs...) }

// Heard reports whether any bolt subscribes to one of the task's streams.
func (o *Out[O]) Heard(stream string) bool { return o.task.Heard(stream) }

// Source says, in Process, where the input came from.
func (o *Out[O]) Source() Source { return o.task.Source() }

// SetNote is Task.SetNote.
func (o *Out[O]) SetNote(note string) { o.task.SetNote(note) }
