package topology

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/eventtime"
	"github.com/gale/gale/exec/internal/keyed"
	"github.com/gale/gale/exec/internal/revise"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// outputs is what all the emitters of one task share.
type outputs struct {
	task  *task.Task
	state *keyed.State
	clock *eventtime.Clock
	// revise is nil unless the task takes or emits revisions.
	revise *revise.Part
	named  []namedOutput
}

func newOutputs(t *task.Task) *outputs {
	return &outputs{task: t, state: task.Part[keyed.State](t), clock: task.Part[eventtime.Clock](t), revise: task.Part[revise.Part](t)}
}

type namedOutput struct {
	name string
	out  any
}

// named returns the task's emitter of type E for a stream, which is made once.
func named[E any](o *outputs, name string, create func(*outputs, string) E) E {
	for _, known := range o.named {
		if out, ok := known.out.(E); ok && known.name == name {
			return out
		}
	}
	out := create(o, name)
	o.named = append(o.named, namedOutput{name, out})
	return out
}

// writer encodes Ts for one stream.
type writer[T any] struct {
	*outputs
	stream *task.Stream
	// rows has a Plan if a T is a plain struct that the stream can carry. Those are staged without being encoded.
	rows   dataflow.Typed[T]
	buffer dataflow.Buffer
	output *dataflow.Output
	// broken means that no T can be sent.
	broken error
	// dynamic is scratch itself, when T is Tuple.
	dynamic *Tuple
	encoder tuple.Encoder[T]
	// scratch is encoded in place of an emit's argument, which would otherwise escape to the heap.
	scratch T
	encoded []byte
	row     Row
}

func (w *writer[T]) init(o *outputs, name string) {
	stream, declared := o.task.Stream(name)
	w.outputs, w.stream, w.output = o, stream, o.task.Out
	if w.dynamic, _ = any(&w.scratch).(*Tuple); w.dynamic != nil {
		if !declared {
			w.broken = errors.New("its fields are not declared: list them with Outputs or Side")
		}
	} else if w.encoder, w.broken = tuple.NewEncoder[T](); w.broken == nil && declared && !slices.Equal(w.encoder.Fields(), stream.Schema.Fields) {
		w.broken = fmt.Errorf("its fields are %q, which are not those of %s", stream.Schema.Fields, reflect.TypeFor[T]())
	}
	if w.broken == nil && w.dynamic == nil {
		w.rows.Plan, w.buffer = w.encoder.Plain(), dataflow.Buffer{Rows: &w.rows, Stream: stream.Stream}
	}
	if w.rows.Plan != nil {
		stream.Restage = w.restager()
	}
}

// restager takes only rows that come back from a T unchanged, since others may emit on the stream too.
func (w *writer[T]) restager() func(encoded string) bool {
	decoder, err := tuple.NewDecoder[T](w.stream.Schema.Component, w.stream.Schema.Fields)
	if err != nil {
		return nil
	}
	var value T
	var again []byte
	return func(encoded string) bool {
		if len(encoded) > typedLimit || decoder.Decode(encoded, &value) != nil {
			return false
		}
		if again = w.rows.Plan.Append(again[:0], unsafe.Pointer(&value)); string(again) != encoded {
			return false
		}
		w.stage(value, len(encoded))
		return true
	}
}

// typedLimit is the size beyond which a plain struct is encoded, to learn whether it fits a tuple.
const typedLimit = tuple.MaxSize / 2

// typedSize reports whether a value may be staged as it is.
func (w *writer[T]) typedSize(v *T) (size int, typed bool) {
	if w.rows.Plan == nil || !w.stream.Typed() {
		return 0, false
	}
	size = w.rows.Plan.Size(unsafe.Pointer(v))
	return size, size <= typedLimit
}

func (w *writer[T]) stage(v T, size int) {
	w.rows.Items = append(w.rows.Items, v)
	w.output.Add(&w.buffer, size)
}

// encode encodes scratch. The result is valid until the next call.
func (w *writer[T]) encode() (encoded []byte, err error) {
	switch {
	case w.broken != nil:
		return nil, w.broken
	case w.dynamic != nil:
		return w.encodeTuple(*w.dynamic)
	}
	w.encoded, err = w.encoder.Append(w.encoded[:0], &w.scratch)
	return w.encoded, err
}

// encodeTuple takes the stream's fields from a tuple by name.
func (w *writer[T]) encodeTuple(t Tuple) ([]byte, error) {
	fields := w.stream.Schema.Fields
	if slices.Equal(t.Fields(), fields) {
		w.encoded = append(w.encoded[:0], t.Encoded()...)
		return w.encoded, nil
	}
	w.row.Reset()
	for _, field := range fields {
		if !t.Has(field) {
			return nil, fmt.Errorf("the tuple has no field %q (it has: %q)", field, t.Fields())
		}
		w.row.Value(t.Field(field))
	}
	return w.row.Encoded()
}

func (w *writer[T]) encodeRow(row *Row) ([]byte, error) {
	fields := w.stream.Schema.Fields
	switch {
	case w.broken != nil:
		return nil, w.broken
	case row.Len() != len(fields):
		return nil, fmt.Errorf("there are %d values for the %d fields %q", row.Len(), len(fields), fields)
	}
	encoded, err := row.Encoded()
	if err != nil {
		if bad, ok := errors.AsType[*tuple.FieldError](err); ok {
			err = fmt.Errorf("field %q: %w", fields[bad.Index], bad.Err)
		}
	}
	return encoded, err
}

func (w *writer[T]) rowOf(values []any) *Row {
	w.row.Reset()
	for _, v := range values {
		w.row.Any(v)
	}
	return &w.row
}

// textOf shows a row that could not be sent.
func (w *writer[T]) textOf(row *Row) string {
	encoded, _ := row.Encoded()
	schema := &tuple.Schema{Fields: make([]string, row.Len())}
	return fmt.Sprint(tuple.New(schema, 0, string(encoded)).Values())
}

// text shows scratch when it could not be sent. It leaves out all but plain values, since one may contain itself.
func (w *writer[T]) text() string {
	if w.dynamic != nil {
		return w.dynamic.String()
	}
	var plain []any
	if v := reflect.ValueOf(&w.scratch).Elem(); v.Kind() == reflect.Struct {
		for field, value := range v.Fields() {
			if value.Kind() == reflect.String || value.CanInt() || value.CanUint() || value.CanFloat() {
				plain = append(plain, fmt.Sprintf("%s:%v", field.Name, value))
			}
		}
	}
	return fmt.Sprint(plain)
}

// SentTo returns the ids of the tasks that this task's latest emit went to.
func (w *writer[T]) SentTo() []int { return w.task.SentTo() }

// directTask keeps 0, which is no task's id, from passing for an emit that is not direct.
func directTask(task int) int {
	if task == 0 {
		return -1
	}
	return task
}
