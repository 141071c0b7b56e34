package datum

import (
	"cmp"
	"math"
	"strings"

	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

// Compare is -1, 0 or 1 unless either is null. Text is compared byte by byte, and beside another kind is what it reads as.
// If ordering is set, so is untyped text beside text, where both read as numbers or as times,
// and any two texts that name times, since JSON has no other way to write one.
func Compare(a, b Datum, ordering bool) (_ int, known bool) {
	switch {
	case a.Kind == Null || b.Kind == Null:
		return 0, false
	case a.Kind == b.Kind && a.Kind <= Int, a.Kind.IsTime() && b.Kind.IsTime():
		return cmp.Compare(a.n, b.n), true
	case a.Kind.IsText() && b.Kind.IsText():
		if ordering && (a.Kind == Untyped || b.Kind == Untyped || a.spellsTime() && b.spellsTime()) {
			return must(a.Value().Ordered()).Compare(must(b.Value().Ordered())), true
		}
		return strings.Compare(a.text, b.text), true
	case a.Kind.IsText():
		return Compare(a.beside(b.Kind), b, ordering)
	case b.Kind.IsText():
		return Compare(a, b.beside(a.Kind), ordering)
	case a.Kind.IsNumber() && b.Kind.IsNumber() && max(a.Kind, b.Kind) == Float:
		if x, y := a.Float(), b.Float(); math.IsNaN(x) || math.IsNaN(y) { // which is the greatest
			return cmp.Compare(y, x), true
		}
		return cmp.Compare(a.Float(), b.Float()), true
	case a.Kind.IsNumber() && b.Kind.IsNumber():
		return a.Decimal().Cmp(b.Decimal()), true
	case a.Kind != b.Kind && min(a.Kind, b.Kind) != Array:
		Fail("the %s %.60s cannot be compared with the %s %.60s", a.Kind, a, b.Kind, b)
	}
	return cmp.Compare(a.Place(), b.Place()), true
}

func (d Datum) spellsTime() bool { return instant.Resembles(d.text) && d.namesTime() }

func (d Datum) beside(other Kind) Datum {
	if other.IsNumber() {
		return d.Number()
	}
	return d.To(other)
}

// Place returns a key that sorts as the value does among those of its kind. No key begins another. It never fails.
func (d Datum) Place() tuple.SortKey {
	var k tuple.SortKey
	switch {
	case d.Kind == Int || d.Kind.IsTime():
		return k.WithInts(d.n)
	case d.Kind == Interval:
		return k.WithInts(d.span())
	case d.Kind == Text || d.Kind == Bytes:
		return k.WithText(d.text)
	case d.Kind == Array:
		for _, item := range d.Items() {
			k += SortKey(item, false, false)
		}
		return k + "\x00"
	}
	if place, err := k.With(d.Value()); err == nil && d.Kind != JSON {
		return place
	}
	return k.WithText(d.Value().Canonical())
}

// SortKey is Place for one term of ORDER BY.
func SortKey(d Datum, descending, nullsFirst bool) tuple.SortKey {
	return tuple.SortKey(d.AppendSortKey(nil, descending, nullsFirst))
}

// AppendSortKey appends what SortKey gives.
func (d *Datum) AppendSortKey(key []byte, descending, nullsFirst bool) []byte {
	start := len(key) + 1
	switch {
	case d.Kind == Null && nullsFirst:
		return append(key, 1)
	case d.Kind == Null:
		return append(key, 3)
	case d.Kind == Int || d.Kind.IsTime():
		key = tuple.AppendSortInt(append(key, 2), d.n)
	default:
		key = append(append(key, 2), d.Place()...)
	}
	if descending {
		invert(key[start:])
	}
	return key
}

func invert(key []byte) []byte {
	for i := range key {
		key[i] ^= 0xff
	}
	return key
}

// Reversed returns a key that sorts the other way round, among keys of which none begins another.
func Reversed(k tuple.SortKey) tuple.SortKey { return tuple.SortKey(invert([]byte(k))) }

// Order compares two values that are not null, as their places do.
func Order(a, b *Datum) int {
	if a.Kind == b.Kind && (a.Kind == Int || a.Kind == Text || a.Kind.IsTime()) {
		return cmp.Or(cmp.Compare(a.n, b.n), strings.Compare(a.text, b.text))
	}
	return cmp.Compare(a.Place(), b.Place())
}

func comparison(ordering bool, holds func(order int) bool) Function {
	return Function{Takes: "**", Gives: Bool, Call: func(a []Datum) Datum {
		if order, known := Compare(a[0], a[1], ordering); known {
			return OfBool(holds(order))
		}
		return Datum{}
	}}
}

func extreme(sign int) Function {
	return Function{Takes: "??+", Call: func(a []Datum) (best Datum) {
		for _, d := range a {
			if order, _ := Compare(d, best, true); best.Kind == Null || order*sign > 0 {
				best = d
			}
		}
		return best
	}}
}

func differ(a, b Datum) bool {
	order, known := Compare(a, b, false)
	return order != 0 || !known && a.isMissing() != b.isMissing()
}

var comparisons = map[string]Function{
	"=":  comparison(false, func(order int) bool { return order == 0 }),
	"<>": comparison(false, func(order int) bool { return order != 0 }),
	"<":  comparison(true, func(order int) bool { return order < 0 }),
	"<=": comparison(true, func(order int) bool { return order <= 0 }),
	">":  comparison(true, func(order int) bool { return order > 0 }),
	">=": comparison(true, func(order int) bool { return order >= 0 }),

	"not":              {"b", Bool, func(a []Datum) Datum { return OfBool(!a[0].IsTrue()) }},
	"is null":          {"?", Bool, func(a []Datum) Datum { return OfBool(a[0].Kind == Null) }},
	"is distinct from": {"??", Bool, func(a []Datum) Datum { return OfBool(differ(a[0], a[1])) }},
	"greatest":         extreme(1),
	"least":            extreme(-1),
	"nullif": {"*?", Null, func(a []Datum) Datum {
		if differ(a[0], a[1]) {
			return a[0]
		}
		return Datum{}
	}},
}
