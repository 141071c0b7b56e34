package relation

import (
	"fmt"
	"math"

	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/tuple"
)

// The functions that add up rows. All but the last two pass over nulls.
const (
	Count = "count"
	Sum   = "sum"
	Avg   = "avg"
	Min   = "min"
	Max   = "max"
	// Collect gives an array of what Order.Item has made.
	Collect    = "collect"
	FirstValue = "first_value"
	LastValue  = "last_value"
)

// Aggregate is a function of a column of the input. For Sum and Avg that has only finite numbers and nulls, so that adding cannot fail.
type Aggregate struct {
	Function string
	Of       *Column
	Distinct bool
	Result   *Column
}

func (a Aggregate) String() string { return a.write(a.Of.Name) }

// Meaning is that of its result.
func (a Aggregate) Meaning() string { return a.write(a.Of.Meaning) }

func (a Aggregate) write(argument string) string {
	if a.Distinct {
		return fmt.Sprintf("%s(distinct %s)", a.Function, argument)
	}
	return fmt.Sprintf("%s(%s)", a.Function, argument)
}

// KeepsValues reports whether its state grows with its group.
func (a Aggregate) KeepsValues() bool { return a.Distinct || a.Function == Collect }

func (a Aggregate) isExtreme() bool { return a.Function == Min || a.Function == Max }

// total is an aggregate of some rows. A sum is exact, floats' too, so it does not depend on their order and can be undone.
type total struct {
	Count int64 `gale:"n"`
	// A sum is Whole plus Rest, and Floats counts its terms that were floats.
	Whole  int64         `gale:"w" omit:"zero"`
	Rest   tuple.Decimal `gale:"r" omit:"zero"`
	Floats int64         `gale:"f" omit:"zero"`
	// Chosen is the encoding of the least, greatest, first or last value.
	Chosen string `gale:"c" omit:"zero"`
}

func (t *total) chosen() (d datum.Datum) {
	v, _ := tuple.Cut(t.Chosen)
	d.Read(v)
	return d
}

// order compares a value with the chosen one.
func (t *total) order(d *datum.Datum) int {
	var chosen datum.Datum
	v, _ := tuple.Cut(t.Chosen)
	chosen.Read(v)
	return datum.Order(d, &chosen)
}

// add takes a value in, or with a sign of -1 out. It reports false if the total must then be made again.
func (t *total) add(function string, d *datum.Datum, sign int64) (sound bool) {
	if d.Kind == datum.Null && function != FirstValue && function != LastValue {
		return true
	}
	switch t.Count += sign; {
	case t.Count == 0:
		*t = total{}
	case function == Sum || function == Avg:
		t.addNumber(d, sign)
	case function == Count || function == Collect:
	case sign < 0:
		return t.order(d) != 0
	case t.Count == 1 || t.yields(function, d):
		t.Chosen = string([]byte(d.Value().Encoded()))
	}
	return true
}

func (t *total) yields(function string, d *datum.Datum) bool {
	return function == LastValue || function == Min && t.order(d) < 0 || function == Max && t.order(d) > 0
}

func (t *total) addNumber(d *datum.Datum, sign int64) {
	if d.Kind == datum.Int && max(d.Int(), t.Whole) < math.MaxInt64/2 && min(d.Int(), t.Whole) > math.MinInt64/2 {
		t.Whole += sign * d.Int()
		return
	}
	term := d.Decimal()
	if sign < 0 {
		term = term.Neg()
	}
	if d.Kind == datum.Float {
		t.Floats += sign
	}
	t.Rest, _ = t.Rest.Add(term) // Summand has left room
}

// merge takes in the total of other rows.
func (t *total) merge(function string, other *total) {
	if other.Count > 0 && (t.Count == 0 || other.Chosen != "" && t.yields(function, new(other.chosen()))) {
		t.Chosen = other.Chosen
	}
	if t.Count, t.Floats = t.Count+other.Count, t.Floats+other.Floats; function == Sum || function == Avg {
		t.addNumber(new(datum.OfInt(other.Whole)), 1)
		t.addNumber(new(datum.OfDecimal(other.Rest)), 1)
	}
}

// result is numeric for a sum of integers, as that of bigints is in PostgreSQL.
func (t *total) result(function string) datum.Datum {
	switch {
	case function == Count:
		return datum.OfInt(t.Count)
	case t.Count == 0 || function == Collect:
		return datum.Datum{}
	case function != Sum && function != Avg:
		return t.chosen()
	}
	exact, _ := t.Rest.Add(tuple.NewDecimal(t.Whole, 0)) // Summand has left room
	sum := datum.OfDecimal(exact)
	if t.Floats > 0 {
		sum = datum.OfFloat(exact.Float())
	}
	if function == Avg {
		return datum.Divide(sum, datum.OfInt(t.Count))
	}
	return sum
}

// mostDigits is how many a term of a sum may have on each side of its point. Any float has fewer.
const mostDigits = tuple.MaxDigits * 2 / 5

// Summand makes a value one that Sum and Avg take.
func Summand(arguments []datum.Datum) datum.Datum {
	d := arguments[0].Number()
	if d.Kind > datum.Int {
		if exact := d.Decimal(); exact.Places() > mostDigits || math.IsInf(exact.Float(), 0) {
			datum.Fail("%.60s has too many digits to be added up", d)
		}
	}
	return d
}
