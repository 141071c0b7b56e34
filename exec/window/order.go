package window

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/exec/tuple"
)

// numberOf returns an int64 or a float64. Text counts if it is a number, since parsers often give nothing else.
func numberOf(v tuple.Value) (whole int64, fraction float64, isWhole, ok bool) {
	if text, isText := v.Text(); isText {
		text = strings.TrimSpace(text)
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n, float64(n), true, true
		}
		f, err := strconv.ParseFloat(text, 64)
		return 0, f, false, err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
	}
	if n, isInt := v.Int(); isInt && v.Kind() == tuple.Int {
		return n, float64(n), true, true
	}
	f, ok := v.Float()
	return 0, f, false, ok && !math.IsNaN(f)
}

// orderedOf returns a value as an int64, a float64, a time or a string, or nil for null.
func orderedOf(v tuple.Value) (any, error) {
	if whole, f, isWhole, ok := numberOf(v); isWhole {
		return whole, nil
	} else if ok {
		return f, nil
	}
	if at, ok := v.Time(); ok {
		return at, nil
	}
	if text, ok := v.Text(); ok {
		return text, nil
	}
	if v.Kind() == tuple.Nil {
		return nil, nil
	}
	return nil, fmt.Errorf("%.40q is not a number, a time or text", v.String())
}

// compare orders what orderedOf returns: null, then numbers, then times, then text.
func compare(a, b any) int {
	rank := func(v any) (int, float64) {
		switch v := v.(type) {
		case int64:
			return 1, float64(v)
		case float64:
			return 1, v
		case time.Time:
			return 2, 0
		case string:
			return 3, 0
		}
		return 0, 0
	}
	rankA, numberA := rank(a)
	rankB, numberB := rank(b)
	if c := cmp.Or(cmp.Compare(rankA, rankB), cmp.Compare(numberA, numberB)); c != 0 {
		return c
	}
	switch a := a.(type) {
	case int64:
		if b, both := b.(int64); both {
			return cmp.Compare(a, b)
		}
	case time.Time:
		return a.Compare(b.(time.Time))
	case string:
		return strings.Compare(a, b.(string))
	}
	return 0
}
