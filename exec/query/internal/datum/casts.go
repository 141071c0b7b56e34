package datum

import (
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

// String is the cast to text.
func (d Datum) String() string {
	switch d.Kind {
	case Null:
		return "NULL"
	case Bool:
		return strconv.FormatBool(d.n != 0)
	case Int:
		return strconv.FormatInt(d.n, 10)
	case Decimal:
		return d.Decimal().String()
	case Float:
		return floatText(d.Float())
	case Time:
		return d.Time().Format("2006-01-02 15:04:05.999999+00")
	case Stamp:
		return d.Time().Format("2006-01-02 15:04:05.999999")
	case Date:
		return d.Time().Format(time.DateOnly)
	case Interval:
		return d.intervalText()
	case Array:
		return d.arrayText()
	case JSON:
		return jsonText(d.raw)
	case Bytes:
		return `\x` + hex.EncodeToString([]byte(d.text))
	}
	return d.text
}

func floatText(f float64) string {
	switch size := math.Abs(f); {
	case math.IsInf(f, 0):
		return strings.TrimPrefix(strconv.FormatFloat(f, 'f', -1, 64), "+") + "inity"
	case size != 0 && size < 1e-4 || size >= 1e15:
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func (d Datum) isNo(what any) Datum {
	if d.Kind.IsText() {
		Fail("invalid input syntax for type %s: %.60q", what, d.text)
	}
	Fail("the %s %.60s cannot be taken as %s", d.Kind, d, what)
	return Datum{}
}

func (d Datum) isMissing() bool {
	return d.Kind == Null || d.Kind == Untyped && tuple.IsMissing(d.text)
}

// Number returns a number as it is, and text as the one that it reads as.
func (d Datum) Number() Datum {
	if d.Kind.IsNumber() {
		return d
	} else if d.isMissing() {
		return Datum{}
	} else if d.Kind == JSON {
		return d.scalar(Decimal).Number()
	} else if !d.Kind.IsText() {
		return d.isNo("a number")
	} else if n, err := strconv.ParseInt(d.text, 10, 64); err == nil {
		return OfInt(n)
	}
	exact, err := tuple.ParseDecimal(strings.TrimSpace(d.text))
	if d.Kind == Untyped {
		exact, err = d.Value().Number()
	}
	if errors.Is(err, tuple.ErrAmbiguous) {
		panic(Failure{err})
	} else if err != nil {
		return d.isNo(Decimal)
	} else if n, fits := exact.Int(); fits && exact.Places() == 0 {
		return OfInt(n)
	}
	return OfDecimal(exact)
}

// AnyTime returns a time as it is, and text as the one that it names.
func (d Datum) AnyTime() Datum {
	if d.Kind.IsTime() {
		return d
	} else if d.isMissing() {
		return Datum{}
	} else if !d.Kind.IsText() {
		return d.isNo(Time)
	} else if d.Kind == Untyped {
		if t, ok := must(d.Value().Reading(time.UTC)).(time.Time); ok {
			return OfTime(t)
		}
	}
	t, err := (&instant.Parser{Zone: time.UTC}).Parse(d.text)
	if errors.Is(err, instant.ErrNotTime) {
		return d.isNo(Time)
	}
	return OfTime(must(t, err))
}

// To casts it.
func (d Datum) To(kind Kind) Datum {
	switch {
	case d.Kind == kind || d.Kind == Null:
		return d
	case kind == Text:
		return OfText(d.String())
	case kind == JSON:
		return d.json()
	case d.isMissing():
		return Datum{}
	case kind.IsNumber():
		return d.toNumber(kind)
	case kind.IsTime():
		return d.toTime(kind)
	case kind == Interval && d.Kind.IsText():
		return parseInterval(d.text)
	case kind == Bool && d.Kind == Int:
		return OfBool(d.n != 0)
	case kind == Bool && d.Kind == JSON:
		return d.scalar(Bool).To(Bool)
	case kind == Bool && d.Kind.IsText():
		if b, ok := tuple.ReadBool(strings.TrimSpace(d.text)); ok {
			return OfBool(b)
		}
	case kind == Array && d.Kind == JSON && d.raw.Kind() == tuple.List:
		return From(d.raw)
	}
	return d.isNo(kind)
}

func (d Datum) toTime(kind Kind) Datum {
	t := d.AnyTime().Time()
	if kind != Time && d.Kind == Text { // these types take the clock's reading, and pass over a zone
		if written, err := (&instant.Parser{Zone: time.UTC}).Parse(d.text); err == nil {
			t = wallClock(written)
		}
	}
	if kind == Date {
		t = t.Truncate(day)
	}
	return timeOf(kind, t)
}

func (d Datum) toNumber(kind Kind) Datum {
	if d.Kind == Bool && kind == Int {
		return OfInt(d.n)
	} else if d.Kind == Text && kind == Float {
		if f, err := strconv.ParseFloat(strings.TrimSpace(d.text), 64); err == nil {
			return OfFloat(f)
		}
	}
	switch n := d.Number(); {
	case n.Kind == kind || n.Kind == Null:
		return n
	case kind == Float:
		return finite(n.Float())
	case kind == Decimal && n.Kind == Float: // a float has 15 sure digits
		return OfDecimal(OfFloat(must(strconv.ParseFloat(strconv.FormatFloat(n.Float(), 'g', 15, 64), 64))).Decimal())
	case kind == Decimal:
		return OfDecimal(n.Decimal())
	case n.Kind == Float:
		rounded := math.RoundToEven(n.Float())
		return ranged(int64(rounded), rounded >= math.MinInt64 && rounded < math.MaxInt64)
	case d.Kind == Text:
		return d.isNo(Int)
	default:
		return ranged(n.Decimal().Round(0).Int())
	}
}

func ranged(n int64, fits bool) Datum {
	if !fits {
		Fail("bigint out of range")
	}
	return OfInt(n)
}

func finite(f float64) Datum {
	if math.IsInf(f, 0) {
		Fail("value out of range: overflow")
	}
	return OfFloat(f)
}

// Widened casts a number that is of a narrower kind, and text that is to be of another.
func (d Datum) Widened(kind Kind) Datum {
	switch {
	case d.Kind.IsText() && kind.IsNumber():
		return d.Number().Widened(kind)
	case d.Kind.IsNumber() && kind.IsNumber() && d.Kind < kind, d.Kind.IsText() && kind != Null && kind != Text:
		return d.To(kind)
	}
	return d
}

// AsCell returns an integer as the untyped text that spells it, and any other value as it is.
func (d Datum) AsCell() Datum {
	if d.Kind != Int {
		return d
	}
	return From(tuple.FieldOf(must(new(tuple.Row).Untyped(d.String()).Encoded()), 0))
}

// Fitted applies a type's limits: the bits of an integer, the length of text, or a numeric's precision and scale.
func (d Datum) Fitted(limits []int) Datum {
	switch {
	case d.Kind == Int && (d.n < -1<<(limits[0]-1) || d.n >= 1<<(limits[0]-1)):
		Fail("integer out of range")
	case d.Kind == Float:
		return finite(must(strconv.ParseFloat(strconv.FormatFloat(float64(float32(d.Float())), 'g', -1, 32), 64)))
	case d.Kind == Text:
		return OfText(substring(d.text, 0, int64(limits[0])))
	case d.Kind == Decimal:
		scale := append(limits[:len(limits):len(limits)], 0)[1]
		rounded := roundTo(d.Decimal(), int64(scale), true)
		if whole, _, _ := strings.Cut(strings.TrimLeft(rounded.String(), "-0"), "."); len(whole) > limits[0]-scale {
			Fail("numeric field overflow: %s has more than %d digits before its point", d, limits[0]-scale)
		}
		return OfDecimal(rounded)
	}
	return d
}
