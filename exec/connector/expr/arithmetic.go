package expr

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/expr-lang/expr/vm/runtime"

	"github.com/gale/gale/exec/tuple"
)

// operator is one of arithmetic, on decimals and on the language's own values.
type operator struct {
	exact func(a, b tuple.Decimal) (tuple.Decimal, error)
	plain func(a, b any) any
	// divides means that two integers give a float.
	divides bool
}

var arithmetic = map[string]operator{
	"+": {exact: tuple.Decimal.Add, plain: runtime.Add},
	"-": {exact: tuple.Decimal.Sub, plain: runtime.Subtract},
	"*": {exact: tuple.Decimal.Mul, plain: runtime.Multiply},
	"/": {exact: tuple.Decimal.Div, plain: func(a, b any) any { return runtime.Divide(a, b) }, divides: true},
	"%": {exact: tuple.Decimal.Rem, plain: func(a, b any) any { return runtime.Modulo(a, b) }},
}

// joins reports whether + puts two texts together. It refuses two cells that may as well be added, even if one has a currency sign or no value.
func joins(a, b any) (bool, error) {
	x, isCellA := a.(untyped)
	y, isCellB := b.(untyped)
	if isCellA && isCellB && mayBeNumber(x.String()) && mayBeNumber(y.String()) {
		return false, fmt.Errorf("%.40q + %.40q may add or join, since both are untyped text; write decimal(a) + decimal(b) or string(a) + string(b), or give them types in `parse`", x.String(), y.String())
	}
	return isText(a) && isText(b), nil
}

func mayBeNumber(text string) bool {
	return tuple.IsAmount(text) || text != "" && tuple.IsMissing(text)
}

func isSmall(v any) bool {
	n, ok := v.(int)
	return ok && n >= math.MinInt32 && n <= math.MaxInt32
}

// apply is exact unless a float takes part. Integers stay integers for as long as they fit.
func (o operator) apply(a, b any) (any, error) {
	if isSmall(a) && isSmall(b) {
		return o.plain(a, b), nil
	}
	a, errA := operandOf(a, b)
	b, errB := operandOf(b, a)
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	_, literalA := a.(literal)
	_, literalB := b.(literal)
	exactA, exactB := isText(a) || isDecimal(a), isText(b) || isDecimal(b)
	if (exactA || isInteger(a) || literalA && exactB) && (exactB || isInteger(b) || literalB && exactA) {
		x, errX := exactOf(a)
		y, errY := exactOf(b)
		if err := cmp.Or(errX, errY); err != nil {
			return nil, err
		}
		decimals := isDecimal(a) || isDecimal(b) || x.Places()+y.Places() > 0
		if decimals || !o.divides {
			result, err := o.exact(x, y)
			if decimals {
				return result, err
			}
			return wholeOrDecimal(result), err
		}
	}
	a, errA = plainNumber(a)
	b, errB = plainNumber(b)
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	return o.plain(a, b), nil
}

func isInteger(v any) bool {
	switch v.(type) {
	case int, int64, uint64:
		return true
	}
	return false
}

// operandOf makes untyped text a time if it reads as one, or stands beside one. It refuses typed text.
func operandOf(v, other any) (any, error) {
	if text, typed := v.(string); typed {
		return v, fmt.Errorf("%.40q is text; for the number that it spells, write decimal(x), int(x) or float(x)", text)
	} else if !isUntyped(v) {
		return v, nil
	} else if _, beside := other.(time.Time); beside {
		return timeOf(v, time.UTC)
	}
	reading, err := packed(v).Reading(time.UTC)
	if _, isTime := reading.(time.Time); isTime {
		return reading, nil
	}
	return v, err
}

func negate(v any) (any, error) {
	if _, isInt := v.(int); isInt || isUntyped(v) || isDecimal(v) {
		return arithmetic["-"].apply(0, v)
	}
	return runtime.Negate(v), nil
}
