package expr

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/expr-lang/expr/vm/runtime"

	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

// alike gives text that stands beside a number or a time its reading, and makes numbers beside a decimal comparable.
// What it returns, the language's own operators compare rightly.
func alike(a, b any) (_, _ any, err error) {
	switch textA, textB := isText(a), isText(b); {
	case textA && textB:
		return alikeTexts(a, b)
	case textB:
		b, a, err = alike(b, a)
		return a, b, err
	case !textA && !isDecimal(a) && !isDecimal(b):
		return a, b, nil
	}
	if at, ok := b.(time.Time); ok && isText(a) {
		a, err = timeOf(a, time.UTC)
		return a, at, err
	} else if _, ok := b.(bool); ok {
		truth := truthOf(a)
		if text, unread := truth.(string); unread && isUntyped(a) && !tuple.IsMissing(text) {
			err = fmt.Errorf("%.40q is not true, false, yes, no, 1 or 0; compare it with text", text)
		}
		return truth, b, err
	} else if !isNumber(b) || !isNumber(a) && !isText(a) {
		return textOf(a), b, nil
	} else if !isFinite(a) || !isFinite(b) {
		a, err = plainNumber(a)
		b, _ = plainNumber(b) // it is a number
		return a, b, err
	}
	x, err := exactOf(a)
	y, _ := exactOf(b) // it is a finite number
	return x.Cmp(y), 0, err
}

// alikeTexts orders two texts as times if both read as that, and as numbers if one is also untyped.
func alikeTexts(a, b any) (_, _ any, err error) {
	if !isUntyped(a) && isUntyped(b) {
		b, a, err = alikeTexts(b, a)
		return a, b, err
	} else if !isUntyped(a) && (!instant.Resembles(a.(string)) || !instant.Resembles(b.(string))) {
		return a, b, nil
	}
	x, err := packed(a).Reading(time.UTC)
	if err != nil {
		return nil, nil, err
	}
	y, err := packed(b).Reading(zoneOf(x, b))
	if !isUntyped(a) && err == nil {
		x, err = packed(a).Reading(zoneOf(y, a))
	}
	_, timeX := x.(time.Time)
	_, timeY := y.(time.Time)
	textA, textB := textOf(a).(string), textOf(b).(string)
	switch {
	case err != nil || timeX && timeY:
		return x, y, err
	case isDecimal(x) && isDecimal(y):
		return x.(tuple.Decimal).Cmp(y.(tuple.Decimal)), 0, nil
	case isDecimal(x) && timeY:
		x, err = timeOf(a, time.UTC)
		return x, y, err
	case isUntyped(b) && (x != nil || y != nil), (timeX || timeY) && (!startsWithYear(textA) || !startsWithYear(textB)):
		return nil, nil, fmt.Errorf("%.40q and %.40q are not both numbers, times or words; give them types in `parse` or, to order them as text, write string(a) < string(b)", textA, textB)
	}
	return textA, textB, nil
}

// zoneOf returns the zone for text beside a reading: a day in the expression is the day where the time was written.
func zoneOf(reading, text any) *time.Location {
	if at, ok := reading.(time.Time); ok && !isUntyped(text) {
		return at.Location()
	}
	return time.UTC
}

// startsWithYear reports whether text is ordered rightly against the start of a date, such as 2026-03.
var startsWithYear = regexp.MustCompile(`^\d{4}($|-)`).MatchString

func ordering(operator func(a, b any) bool) func(a, b any) any {
	return comparison(func(a, b any) (bool, error) {
		a, b, err := alike(a, b)
		return err == nil && operator(a, b), err
	})
}

func equal(a, b any) (bool, error) {
	if isText(a) && isText(b) {
		return equalTexts(a, b)
	}
	if x, isList := a.([]any); isList {
		y, isList := itemsOf(b)
		same := isList && len(x) == len(y)
		for i := 0; same && i < len(x); i++ {
			var err error
			if same, err = equal(x[i], y[i]); err != nil {
				return false, err
			}
		}
		return same, nil
	} else if _, isList := b.([]any); isList {
		return equal(b, a)
	}
	a, b, err := alike(a, b)
	if isNone(err) {
		return false, nil
	}
	return err == nil && runtime.Equal(a, b), err
}

// equalTexts refuses two cells that are one number in two spellings, since they may as well be two codes.
func equalTexts(a, b any) (bool, error) {
	if same := textOf(a) == textOf(b); same || !isUntyped(a) || !isUntyped(b) {
		return same, nil
	}
	x, _ := packed(a).Reading(time.UTC) // what has two readings is only text here
	y, _ := packed(b).Reading(time.UTC)
	if isDecimal(x) && isDecimal(y) && x.(tuple.Decimal).Cmp(y.(tuple.Decimal)) == 0 {
		return false, fmt.Errorf("%.40q and %.40q are one number and two texts; write decimal(a) == decimal(b) or string(a) == string(b)", textOf(a), textOf(b))
	}
	_, isTime := x.(time.Time)
	return isTime && runtime.Equal(x, y), nil
}

func contained(needle, haystack any) (bool, error) {
	items, isList := itemsOf(haystack)
	if !isList {
		return runtime.In(textOf(needle), textOf(haystack)), nil
	}
	for _, item := range items {
		if same, err := equal(needle, item); same || err != nil {
			return same, err
		}
	}
	return false, nil
}

// sortOrder is the order of sort, min and max. Where untyped text or a decimal takes part, it is gale's own total one.
func sortOrder(a, b any) (int, error) {
	if isUntyped(a) || isUntyped(b) || isDecimal(a) || isDecimal(b) {
		x, err := packed(a).Ordered()
		if err != nil {
			return 0, err
		}
		y, err := packed(b).Ordered()
		return x.Compare(y), err
	}
	switch {
	case runtime.Less(a, b):
		return -1, nil
	case runtime.More(a, b):
		return 1, nil
	}
	return 0, nil
}

func descends(order []any) (bool, error) {
	if len(order) == 0 {
		return false, nil
	}
	name := strings.ToLower(fmt.Sprint(order[0]))
	if name != "asc" && name != "desc" {
		return false, fmt.Errorf("the order is %.40q, not asc or desc", name)
	}
	return name == "desc", nil
}
