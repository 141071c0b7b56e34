package tuple

import (
	"fmt"
	"iter"
	"slices"
	"time"
)

// Schema names a stream and its fields.
type Schema struct {
	Component string
	Stream    string
	Fields    []string
}

// Source says where a tuple came from.
type Source struct {
	Component string
	Stream    string
	Task      int
}

// Tuple is a list of named values. It never changes, so it may be kept, though that keeps its batch in memory.
type Tuple struct {
	schema  *Schema
	encoded string
	task    int
}

// New views encoded values, emitted by a task, as a tuple of the schema.
func New(schema *Schema, task int, encoded string) Tuple {
	return Tuple{schema: schema, task: task, encoded: encoded}
}

// Encoded returns the values in the form that New takes.
func (t Tuple) Encoded() string { return t.encoded }

// Source says where the tuple came from.
func (t Tuple) Source() Source {
	if t.schema == nil {
		return Source{}
	}
	return Source{Component: t.schema.Component, Stream: t.schema.Stream, Task: t.task}
}

// Fields returns the names of the fields. The caller must not change them.
func (t Tuple) Fields() []string {
	if t.schema == nil {
		return nil
	}
	return t.schema.Fields
}

// All yields each field's name and value, in order.
func (t Tuple) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		rest := t.encoded
		for _, name := range t.Fields() {
			var value Value
			if value, rest = cut(rest); !yield(name, value) {
				return
			}
		}
	}
}

// At returns the value at a position, or nil if there is none. Use All to read every field.
func (t Tuple) At(index int) Value {
	var value Value
	rest := t.encoded
	for range index + 1 {
		value, rest = cut(rest)
	}
	return value
}

// Has reports whether the tuple has the field.
func (t Tuple) Has(field string) bool { return slices.Contains(t.Fields(), field) }

// Field returns the named value, or nil if there is none.
func (t Tuple) Field(name string) Value { return t.At(slices.Index(t.Fields(), name)) }

// Get returns the named value as Value.Any does.
func (t Tuple) Get(name string) any { return t.Field(name).Any() }

// Values returns every value as Value.Any does.
func (t Tuple) Values() []any {
	all := make([]any, 0, len(t.Fields()))
	for _, value := range t.All() {
		all = append(all, value.Any())
	}
	return all
}

func (t Tuple) String() string { return string(t.AppendJSON(nil)) }

// Row builds a tuple value by value, with no boxing. The zero Row is empty; Reset keeps its memory.
type Row struct {
	encoded []byte
	count   int
	err     error
	// into is nil unless Into has been called.
	into *destination
}

// Reset empties the row.
func (r *Row) Reset() *Row {
	r.encoded, r.count, r.err = r.encoded[:0], 0, nil
	return r
}

// Len returns the number of values.
func (r *Row) Len() int { return r.count }

// Encoded returns the values, valid until the row changes, or the first error of Any.
func (r *Row) Encoded() ([]byte, error) { return r.encoded, r.err }

func (r *Row) added(encoded []byte) *Row {
	if r.encoded = encoded; r.into != nil {
		r.putEncoded()
	}
	r.count++
	return r
}

// Nil adds nil.
func (r *Row) Nil() *Row {
	if r.into != nil {
		return r.putCell(NullCell)
	}
	return r.added(append(r.encoded, tagNil))
}

// Bool adds a boolean.
func (r *Row) Bool(b bool) *Row {
	if r.into != nil && b {
		return r.putCell(TrueCell)
	} else if r.into != nil {
		return r.putCell(FalseCell)
	}
	return r.added(appendBool(r.encoded, b))
}

// Int adds an integer.
func (r *Row) Int(n int64) *Row {
	if r.into != nil {
		return r.putInt(n)
	}
	return r.added(appendInt(r.encoded, n))
}

// Float adds a float.
func (r *Row) Float(f float64) *Row { return r.added(appendFloat(r.encoded, f)) }

// Decimal adds a decimal.
func (r *Row) Decimal(d Decimal) *Row { return r.added(appendDecimal(r.encoded, d)) }

// Text adds a string.
func (r *Row) Text(s string) *Row {
	if r.into != nil {
		return r.putText(TextCell, s)
	}
	return r.added(appendString(r.encoded, s))
}

// Bytes adds bytes.
func (r *Row) Bytes(b []byte) *Row { return r.added(appendBytes(r.encoded, b)) }

// Time adds a time.
func (r *Row) Time(t time.Time) *Row { return r.added(appendTime(r.encoded, t)) }

// Value adds a value of another tuple.
func (r *Row) Value(v Value) *Row { return r.added(appendValue(r.encoded, v)) }

// Any adds a Go value of any type that a tuple can carry.
func (r *Row) Any(v any) *Row {
	encoded, err := appendAny(r.encoded, v, 0)
	if err == nil {
		return r.added(encoded)
	}
	if r.err == nil {
		r.err = &FieldError{Index: r.count, Err: err}
	}
	return r.Nil()
}

// FieldError says which value of a row could not be encoded.
type FieldError struct {
	Index int
	Err   error
}

func (e *FieldError) Error() string { return fmt.Sprintf("value %d: %v", e.Index+1, e.Err) }
func (e *FieldError) Unwrap() error { return e.Err }
