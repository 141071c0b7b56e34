package topology

// SpoutOut is how a spout emits on one stream. Use it only on the spout's goroutine.
// An emit waits while the tasks downstream are full. A value that cannot be sent is set aside with the cause.
type SpoutOut[O any] struct{ writer[O] }

func newSpoutOut[O any](o *outputs, stream string) *SpoutOut[O] {
	out := &SpoutOut[O]{}
	out.init(o, stream)
	return out
}

// SpoutTo returns a spout's emitter for a named stream.
func SpoutTo[T, O any](out *SpoutOut[O], name Named[T]) *SpoutOut[T] {
	return named(out.outputs, string(name), newSpoutOut[T])
}

// Emit sends a tuple. The spout later gets exactly one Ack or one Fail with this id, never within Next.
func (o *SpoutOut[O]) Emit(id uint64, v O) {
	spout := o.task.Spout
	size, typed := o.typedSize(&v)
	if !typed || spout.Remembers {
		o.emit(id, 0, v)
		return
	}
	spout.Begin(id, true)
	o.stage(v, size)
	spout.End()
}

// EmitDirect is Emit to one task, on a stream that is declared direct.
func (o *SpoutOut[O]) EmitDirect(task int, id uint64, v O) { o.emit(id, directTask(task), v) }

func (o *SpoutOut[O]) emit(id uint64, task int, v O) {
	if encoded, ok := o.encodeOrRefuse(v); ok {
		o.stream.EmitTracked(id, encoded, task)
	} else {
		o.task.Spout.AckLater(id)
	}
}

// EmitUntracked sends a tuple for which the spout gets neither Ack nor Fail.
func (o *SpoutOut[O]) EmitUntracked(v O) { o.emitUntracked(0, v) }

// EmitDirectUntracked is EmitUntracked to one task, on a stream that is declared direct.
func (o *SpoutOut[O]) EmitDirectUntracked(task int, v O) { o.emitUntracked(directTask(task), v) }

func (o *SpoutOut[O]) emitUntracked(task int, v O) {
	if encoded, ok := o.encodeOrRefuse(v); ok {
		o.stream.EmitUntracked(encoded, task)
	}
}

// EmitValues is Emit for one value a field, in order.
func (o *SpoutOut[O]) EmitValues(id uint64, values ...any) { o.EmitRow(id, o.rowOf(values)) }

// EmitRow is EmitValues without boxing. The row may be reused at once.
func (o *SpoutOut[O]) EmitRow(id uint64, row *Row) {
	encoded, err := o.encodeRow(row)
	if err != nil {
		o.stream.Refuse(err, o.textOf(row), nil)
		o.task.Spout.AckLater(id)
		return
	}
	o.stream.EmitTracked(id, encoded, 0)
}

// Reject sets aside a record that the spout cannot emit, as far as v can show it. Ack follows once it is stored.
func (o *SpoutOut[O]) Reject(id uint64, v O, cause error) {
	if encoded, ok := o.encodeOrRefuse(v); ok {
		o.stream.SetAside(encoded, cause)
	}
	o.task.Spout.AckLater(id)
}

func (o *SpoutOut[O]) encodeOrRefuse(v O) (encoded []byte, ok bool) {
	o.scratch = v
	encoded, err := o.encode()
	if err != nil {
		o.stream.Refuse(err, o.text(), nil)
	}
	return encoded, err == nil
}
