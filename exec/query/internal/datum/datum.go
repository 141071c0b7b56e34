// Package datum has SQL's values, and PostgreSQL's meaning of its casts, operators and functions.
//
// A value carries its own type. What cannot be worked out panics with a Failure, which Try turns into an error.
package datum

import (
	"fmt"
	"math"
	"time"

	"github.com/gale/gale/exec/tuple"
)

// Kind is a value's type. The numbers are in order of width.
type Kind uint8

// The kinds. Time is timestamptz, in a session whose zone is UTC, and Stamp is timestamp.
const (
	Null Kind = iota
	Bool
	Int
	Decimal
	Float
	Text
	Untyped
	Time
	Stamp
	Date
	Interval
	Array
	JSON
	Bytes
)

var kindNames = [...]string{"null", "boolean", "bigint", "numeric", "double precision", "text", "text", "timestamptz", "timestamp", "date", "interval", "array", "jsonb", "bytea"}

func (k Kind) String() string { return kindNames[k] }

// IsNumber reports whether it is Int, Decimal or Float.
func (k Kind) IsNumber() bool { return k >= Int && k <= Float }

// IsTime reports whether it is Time, Stamp or Date.
func (k Kind) IsTime() bool { return k >= Time && k <= Date }

// IsText reports whether it is text, typed or not.
func (k Kind) IsText() bool { return k == Text || k == Untyped }

// Datum is a value. The zero Datum is null.
type Datum struct {
	Kind         Kind
	months, days int32
	// n is a boolean, an integer, a float's bits, or the microseconds of a time or an interval.
	n       int64
	text    string
	decimal *tuple.Decimal
	// raw is set for a value that is as a tuple had it, and for every array and JSON value.
	raw tuple.Value
}

// Failure is why a value could not be worked out.
type Failure struct{ error }

// Fail panics with a Failure.
func Fail(format string, args ...any) { panic(Failure{fmt.Errorf(format, args...)}) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(Failure{err})
	}
	return value
}

// Try returns the Failure of a call, if it has one.
func Try(call func()) (err error) {
	defer func() {
		r := recover()
		if failure, ok := r.(Failure); ok {
			err = failure.error
		} else if r != nil {
			panic(r)
		}
	}()
	call()
	return nil
}

// OfBool makes a boolean.
func OfBool(b bool) Datum {
	if b {
		return Datum{Kind: Bool, n: 1}
	}
	return Datum{Kind: Bool}
}

// OfInt makes a bigint.
func OfInt[N int | int64](n N) Datum { return Datum{Kind: Int, n: int64(n)} }

// OfFloat makes a double precision.
func OfFloat(f float64) Datum { return Datum{Kind: Float, n: int64(math.Float64bits(f))} }

// OfDecimal makes a numeric.
func OfDecimal(d tuple.Decimal) Datum { return Datum{Kind: Decimal, decimal: &d} }

// OfText makes text.
func OfText(s string) Datum {
	if len(s) > tuple.MaxSize {
		panic(Failure{tuple.ErrTooLarge})
	}
	return Datum{Kind: Text, text: s}
}

// OfTime makes a timestamptz.
func OfTime(t time.Time) Datum { return timeOf(Time, t) }

// OfAny makes a value of any Go type that a tuple can carry.
func OfAny(v any) Datum { return From(must(tuple.ValueOf(v))) }

// IsTrue is false for null too.
func (d Datum) IsTrue() bool { return d.Kind == Bool && d.n != 0 }

// Int returns the number in an Int.
func (d Datum) Int() int64 { return d.n }

// Decimal returns any finite number.
func (d Datum) Decimal() tuple.Decimal {
	switch d.Kind {
	case Int:
		return tuple.NewDecimal(d.n, 0)
	case Decimal:
		return *d.decimal
	}
	exact, finite := tuple.DecimalOfFloat(d.Float())
	if !finite {
		Fail("%s is not a finite number", d)
	}
	return exact
}

// Float returns the float that is nearest to any number.
func (d Datum) Float() float64 {
	switch d.Kind {
	case Int:
		return float64(d.n)
	case Decimal:
		return d.decimal.Float()
	}
	return math.Float64frombits(uint64(d.n))
}

// Time returns any time, in UTC.
func (d Datum) Time() time.Time { return time.UnixMicro(d.n).UTC() }

// Kinds that a tuple has no type for travel as text, with this note.
var notes = map[Kind]string{Stamp: "sql timestamp", Date: "sql date", Interval: "sql interval"}

// From reads a tuple's value. An empty cell of a format with no types is null, as it is to COPY.
func From(v tuple.Value) Datum {
	d := Datum{}
	switch v.Kind() {
	case tuple.Nil:
		return d
	case tuple.Bool:
		b, _ := v.Bool()
		d = OfBool(b)
	case tuple.Int, tuple.DecimalKind:
		if n, fits := v.Int(); fits && v.Kind() == tuple.Int {
			d = OfInt(n)
		} else {
			exact, _ := v.Decimal()
			d = OfDecimal(exact)
		}
	case tuple.Float:
		f, _ := v.Float()
		d = OfFloat(f)
	case tuple.String:
		if d = fromText(v); d.Kind == Null {
			return d
		}
	case tuple.Bytes:
		d.Kind = Bytes
		d.text, _ = v.Text()
	case tuple.Time:
		t, _ := v.Time()
		d = Datum{Kind: Time, n: t.Round(time.Microsecond).UnixMicro()}
	case tuple.List:
		d.Kind = Array
	case tuple.Map:
		d.Kind = JSON
	}
	d.raw = v
	return d
}

func fromText(v tuple.Value) Datum {
	text, _ := v.Text()
	if v.IsUntyped() && text == "" {
		return Datum{}
	} else if v.IsUntyped() {
		return Datum{Kind: Untyped, text: text}
	}
	if note, noted := v.Note().Text(); noted {
		for kind, name := range notes {
			if note == name {
				return OfText(text).To(kind)
			}
		}
	}
	return Datum{Kind: Text, text: text}
}

// AppendTo adds the value to a row.
func (d *Datum) AppendTo(row *tuple.Row) {
	switch {
	case d.raw != tuple.Value{}:
		row.Value(d.raw)
	case d.Kind == Bool:
		row.Bool(d.n != 0)
	case d.Kind == Int:
		row.Int(d.n)
	case d.Kind == Float:
		row.Float(d.Float())
	case d.Kind == Decimal:
		row.Decimal(*d.decimal)
	case d.Kind == Text:
		row.Text(d.text)
	case d.Kind == Time:
		row.Time(d.Time())
	case d.Kind == Stamp || d.Kind == Date || d.Kind == Interval:
		row.Noted(d.String(), notes[d.Kind])
	default:
		row.Nil()
	}
}

// Value returns it as a tuple would have it.
func (d Datum) Value() tuple.Value {
	if d.raw != (tuple.Value{}) {
		return d.raw
	}
	var row tuple.Row
	d.AppendTo(&row)
	return tuple.FieldOf(must(row.Encoded()), 0)
}
