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
	places       uint8
	months, days int32
	// n is a boolean, an integer, a float's bits, a short decimal's units, or the microseconds of a time or an interval.
	n    int64
	text string
	// decimal is nil for a short one.
	decimal *tuple.Decimal
	// raw is set for every array and JSON value, and for any other of which a tuple had more than the rest says.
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
func OfDecimal(d tuple.Decimal) Datum {
	if units, places, short := d.Units(); short {
		return Datum{Kind: Decimal, n: units, places: places}
	}
	return Datum{Kind: Decimal, decimal: new(d)}
}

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
	if d.decimal != nil {
		return *d.decimal
	} else if d.Kind == Int || d.Kind == Decimal {
		return tuple.NewDecimal(d.n, d.places)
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
		return d.Decimal().Float()
	}
	return math.Float64frombits(uint64(d.n))
}

// Time returns any time, in UTC.
func (d Datum) Time() time.Time { return time.UnixMicro(d.n).UTC() }
