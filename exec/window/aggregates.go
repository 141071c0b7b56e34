package window

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// total is one field's aggregate. Only the part for its function is set.
type total struct {
	Count       int64        `gale:"n" omit:"zero"`
	Sum         *Sum         `gale:"s" omit:"zero"`
	Best        tuple.Value  `gale:"b" omit:"zero"`
	Distinct    *Distinct    `gale:"d" omit:"zero"`
	Percentiles *Percentiles `gale:"p" omit:"zero"`
	// At is the time of Best, for first and last.
	At int64 `gale:"t" omit:"zero"`
	// Decimals says that a value was a decimal, so that the result is one too.
	Decimals bool `gale:"e" omit:"zero"`
	// Missed means that some tuples came before the aggregate was added, so its result is not known.
	Missed bool `gale:"m" omit:"zero"`
}

func (t *total) approximate() bool {
	return t.Distinct != nil && t.Distinct.level > 0 || t.Percentiles != nil && len(t.Percentiles.Buckets) > 0
}

func made[T any](at **T) *T {
	if *at == nil {
		*at = new(T)
	}
	return *at
}

// operand is a value that has been read for one aggregate.
type operand struct {
	value tuple.Value
	// number is set unless the value is a float or a small integer.
	number tuple.Decimal
	at     int64
	// skipped means that the aggregate's condition does not hold.
	skipped bool
}

// read refuses a value that add could not take. Null is always passed over.
func (f *Field) read(in topology.Tuple) (o operand, err error) {
	if f.Where.Holds != nil {
		holds, decided := in.Field(f.verdictField).Bool()
		if !decided || f.verdictField == "" {
			holds, err = f.Where.Holds(in)
		}
		if !holds {
			return operand{skipped: true}, err
		}
	}
	v := in.Field(f.Of)
	o.value = v
	switch kind := v.Kind(); {
	case kind == tuple.Nil:
	case f.timeField != "":
		o.at, err = in.Field(f.timeField).EventTime()
	case f.function == "min" || f.function == "max":
		o.value, err = candidate(v)
	case f.function != "sum" && f.function != "mean" && f.function != "percentile":
	case kind != tuple.Float:
		o.number, err = v.Number()
	case math.IsNaN(floatOf(v)):
		err = fmt.Errorf("NaN is %w", tuple.ErrNotNumber)
	}
	if err != nil {
		return o, topology.Reject(fmt.Errorf("%s(%s): %w", f.function, f.Of, err))
	}
	return o, nil
}

func floatOf(v tuple.Value) float64 {
	f, _ := v.Float()
	return f
}

// candidate returns a value as min or max would give it: text that reads as a number is that number.
func candidate(v tuple.Value) (tuple.Value, error) {
	place, err := v.Ordered()
	text, isText := v.Text()
	if !isText || err != nil {
		return v, err
	}
	if d, ok := place.Number(); ok {
		return tuple.ValueOf(wholeOrDecimal(d))
	} else if v.Kind() == tuple.Bytes {
		return tuple.ValueOf(text)
	}
	return v, nil
}

func wholeOrDecimal(d tuple.Decimal) any {
	if n, fits := d.Int(); fits && d.Places() == 0 {
		return n
	}
	return d
}

func (f *Field) add(t *total, o operand) {
	kind := o.value.Kind()
	if o.skipped || f.Of != "" && kind == tuple.Nil {
		return
	}
	t.Count++
	t.Decimals = t.Decimals || kind == tuple.DecimalKind
	switch f.function {
	case "sum", "mean":
		if kind == tuple.Float {
			made(&t.Sum).Add(floatOf(o.value))
		} else if n, fits := o.value.Int(); fits && kind == tuple.Int {
			made(&t.Sum).AddInt(n)
		} else {
			made(&t.Sum).AddDecimal(o.number)
		}
	case "percentile":
		if number, ok := o.value.Float(); ok {
			made(&t.Percentiles).Add(number)
		} else {
			made(&t.Percentiles).Add(o.number.Float())
		}
	case "distinct":
		made(&t.Distinct).Add(o.value.Canonical())
	case "min", "max":
		f.keepBest(t, o.value)
	case "first", "last":
		f.keepByOrder(t, o.value, o.at)
	}
}

// remove reverses add, and reports whether that could be done exactly.
func (f *Field) remove(t *total, o operand) bool {
	kind := o.value.Kind()
	if o.skipped || f.Of != "" && kind == tuple.Nil {
		return true
	}
	if t.Count--; t.Count == 0 {
		*t = total{}
		return true
	}
	switch f.function {
	case "count":
		return true
	case "sum", "mean":
		if kind != tuple.Float {
			return made(&t.Sum).subtract(o.number)
		}
		d, short := tuple.ShortDecimalOf(floatOf(o.value))
		return short && made(&t.Sum).subtract(d)
	case "min", "max", "first", "last":
		return compare(o.value, t.Best) != 0
	}
	return false
}

func (f *Field) byOrder() bool { return f.function == "first" || f.function == "last" }

// keepsValue reports whether its total has a value of some tuple.
func (f *Field) keepsValue() bool { return f.byOrder() || f.function == "min" || f.function == "max" }

// keepByOrder breaks a tie in event time by value.
func (f *Field) keepByOrder(t *total, value tuple.Value, at int64) {
	later := f.timeField == "" || at > t.At || at == t.At && compare(value, t.Best) > 0
	if t.Best.Kind() == tuple.Nil || later == (f.function == "last") {
		t.Best, t.At = value, at
	}
}

// compare breaks a tie, as of 1.5 with 1.50, by spelling, so that the order of arrival does not matter. What has no place comes first.
func compare(a, b tuple.Value) int {
	if a == b {
		return 0
	}
	placeA, _ := a.Ordered()
	placeB, _ := b.Ordered()
	if c := placeA.Compare(placeB); c != 0 {
		return c
	}
	return cmp.Or(strings.Compare(a.String(), b.String()), cmp.Compare(a.Kind(), b.Kind()))
}

func (f *Field) keepBest(t *total, value tuple.Value) {
	if c := compare(value, t.Best); t.Best.Kind() == tuple.Nil || c != 0 && c > 0 == (f.function == "max") {
		t.Best = value
	}
}

func (f *Field) merge(t *total, later total) {
	t.Count, t.Decimals = t.Count+later.Count, t.Decimals || later.Decimals
	switch {
	case later.Sum != nil:
		made(&t.Sum).Merge(*later.Sum)
	case later.Percentiles != nil:
		made(&t.Percentiles).Merge(*later.Percentiles)
	case later.Distinct != nil:
		made(&t.Distinct).Merge(*later.Distinct)
	case later.Best.Kind() == tuple.Nil:
	case f.byOrder():
		f.keepByOrder(t, later.Best, later.At)
	default:
		f.keepBest(t, later.Best)
	}
}

func (f *Field) put(row *topology.Row, t total) {
	switch {
	case t.Missed:
		row.Nil()
	case f.function == "count":
		row.Int(t.Count)
	case f.function == "distinct":
		row.Int(made(&t.Distinct).Count())
	case t.Count == 0:
		row.Nil()
	case f.function == "mean":
		if mean, err := t.Sum.mean(); err == nil && t.Decimals && !t.Sum.Inexact {
			row.Decimal(mean)
		} else {
			row.Float(t.Sum.Mean())
		}
	case f.function == "sum":
		if sum, exact := t.Sum.Decimal(); !exact {
			row.Float(t.Sum.Float())
		} else if t.Decimals {
			row.Decimal(sum)
		} else {
			row.Any(wholeOrDecimal(sum))
		}
	case f.function == "percentile":
		row.Float(t.Percentiles.At(f.percent))
	default:
		row.Value(t.Best)
	}
}

// resultType is not known where it depends on the values, as for a sum of untyped text.
func (f *Field) resultType(of conf.Type) conf.Type {
	switch {
	case f.function == "count" || f.function == "distinct":
		return conf.IntType
	case f.function == "percentile" || f.function == "mean" && of != conf.DecimalType && of != "":
		return conf.FloatType
	case f.byOrder() || of.IsNumber() || of == conf.TimeType:
		return of
	}
	return ""
}

// check refuses a field whose every value would be rejected.
func (f *Field) check(of conf.Type) error {
	switch f.function {
	case "count", "distinct", "first", "last":
		return nil
	case "min", "max":
		if of != conf.ListType && of != conf.MapType {
			return nil
		}
	default:
		if of != conf.ListType && of != conf.MapType && of != conf.TimeType && of != conf.BoolType {
			return nil
		}
	}
	return &conf.Problem{Key: "fields", Message: fmt.Sprintf("%s cannot take %q, which is of type %s", f.function, f.Of, of)}
}
