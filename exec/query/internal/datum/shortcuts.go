package datum

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// Shortcut gives what one of the Functions would for its usual two arguments, several times faster. For any others it gives nil.
// It belongs to one goroutine, and its result is good until its next call.
type Shortcut func(a, b *Datum) *Datum

// NewShortcut returns nil for a function that has none.
func NewShortcut(name string) Shortcut {
	if alias, ok := aliases[name]; ok {
		name = alias
	}
	if o := map[string]*operator{"+": &add, "-": &subtract, "*": &multiply, "/": &divide, "%": &remainder}[name]; o != nil {
		return o.shortcut()
	} else if slices.Contains([]string{"=", "<>", "<", "<=", ">", ">="}, name) {
		return comparing(name)
	} else if name == "to_char" {
		return byMinute(Functions[name], 0, func(template string) bool { return !belowMinute.MatchString(template) })
	} else if name == "extract" {
		return byMinute(Functions[name], 1, func(unit string) bool { return timeFields[unitOf(unit)] != nil })
	}
	return nil
}

// The first and last microseconds that a time may have.
var firstTime, lastTime = time.Time{}.UnixMicro(), time.Date(10000, 1, 1, 0, 0, 0, -1000, time.UTC).UnixMicro()

func (o *operator) shortcut() Shortcut {
	result, sign := new(Datum), map[*operator]int64{&add: 1, &subtract: -1}[o]
	return func(a, b *Datum) *Datum {
		fits := false
		switch {
		case a.Kind == Int && b.Kind == Int && (!o.divides || b.n != 0):
			result.n, fits = o.ints(a.n, b.n)
			*result = Datum{Kind: Int, n: result.n}
		case a.Kind == Time && b.Kind == Interval && sign != 0 && b.months == 0 && max(b.days, -b.days) < 1e4 && max(b.n, -b.n) < 1e15:
			*result = Datum{Kind: Time, n: a.n + sign*(int64(b.days)*oneDay+b.n)}
			fits = result.n >= firstTime && result.n <= lastTime
		case a.isExact() && b.isExact() && !o.divides:
			exact, err := o.decimals(a.Decimal(), b.Decimal())
			*result, fits = OfDecimal(exact), err == nil
		}
		if !fits {
			return nil
		}
		return result
	}
}

func (d *Datum) isExact() bool { return d.Kind == Int || d.Kind == Decimal }

// comparing takes the signs of the orders for which a comparison holds.
func comparing(orders string) Shortcut {
	less, equal, more := OfBool(strings.Contains(orders, "<")), OfBool(strings.Contains(orders, "=")), OfBool(strings.Contains(orders, ">"))
	return func(a, b *Datum) *Datum {
		x, y := a.n, b.n
		switch {
		case a.Kind == b.Kind && (a.Kind == Int || a.Kind == Time):
		case a.Kind.IsText() && b.Kind.IsText() && less.n == more.n:
			if x, y = 0, 0; a.text != b.text {
				y = 1
			}
		case !a.isExact() || !b.isExact():
			return nil
		case a.places != b.places || a.decimal != nil || b.decimal != nil:
			x, y = int64(a.Decimal().Cmp(b.Decimal())), 0
		}
		if x < y {
			return &less
		} else if x > y {
			return &more
		}
		return &equal
	}
}

var belowMinute = regexp.MustCompile(`(?i)SS|MS|US`)

// byMinute keeps the last result of a function of a time and a text, since a stream's times mostly fall in the same minute.
// Coarse reports whether a text makes it give one result for all of a minute.
func byMinute(f Function, timeAt int, coarse func(text string) bool) Shortcut {
	const minute = 60 * oneSecond
	var result Datum
	var text string
	var from, to int64
	var known, keeps bool
	call := f.With(2)
	return func(a, b *Datum) *Datum {
		t, other := a, b
		if timeAt == 1 {
			t, other = b, a
		}
		if !t.Kind.IsTime() || other.Kind != Text {
			return nil
		} else if !known || other.text != text {
			text, known, keeps, from, to = other.text, true, coarse(other.text), 0, 0
		}
		if !keeps {
			return nil
		} else if t.n < from || t.n >= to {
			result = call([]Datum{*a, *b})
			from = Binned(*t, time.Minute, 0).n
			to = from + minute
		}
		return &result
	}
}
