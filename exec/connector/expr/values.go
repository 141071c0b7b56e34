package expr

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

// untyped is how a program holds untyped text. No other value is a tuple.Value there.
type untyped = tuple.Value

// unpacked returns a field's value as a program holds it.
func unpacked(v tuple.Value) any {
	if v.IsUntyped() {
		return v
	}
	value := v.Any()
	if n, ok := value.(int64); ok {
		return int(n) // the language's own integer, which all its functions take
	}
	return value
}

func isUntyped(v any) bool {
	_, ok := v.(untyped)
	return ok
}

func isText(v any) bool {
	_, ok := v.(string)
	return ok || isUntyped(v)
}

func isDecimal(v any) bool {
	_, ok := v.(tuple.Decimal)
	return ok
}

func isNumber(v any) bool {
	switch v.(type) {
	case int, int64, uint64, float64, tuple.Decimal:
		return true
	}
	return false
}

// textOf makes untyped text typed, and leaves any other value.
func textOf(v any) any {
	if cell, ok := v.(untyped); ok {
		return cell.String()
	}
	return v
}

// mapItems applies a function to each item of a list at any depth, or to a value that is no list.
func mapItems(v any, change func(any) any) any {
	items, isList := itemsOf(v)
	if !isList {
		return change(v)
	}
	changed := make([]any, len(items))
	for i, item := range items {
		changed[i] = mapItems(item, change)
	}
	return changed
}

func itemsOf(v any) (items []any, isList bool) {
	switch v := v.(type) {
	case []any:
		return v, true
	case []byte:
		return nil, false
	}
	list := reflect.ValueOf(v)
	if list.Kind() != reflect.Slice && list.Kind() != reflect.Array {
		return nil, false
	}
	for _, item := range list.Seq2() {
		items = append(items, item.Interface())
	}
	return items, true
}

// packed returns text or a number as a tuple's value.
func packed(v any) tuple.Value {
	if cell, ok := v.(untyped); ok {
		return cell
	}
	value, _ := tuple.ValueOf(v) // what cannot travel is nil, which reads as nothing
	return value
}

// exactOf returns a finite number, or the one that text reads as.
func exactOf(v any) (tuple.Decimal, error) {
	switch v := v.(type) {
	case tuple.Decimal:
		return v, nil
	case literal:
		return v.exact, nil
	case int:
		return tuple.NewDecimal(int64(v), 0), nil
	}
	return packed(v).Number()
}

func wholeOrDecimal(d tuple.Decimal) any {
	if n, fits := d.Int(); fits && d.Places() == 0 {
		return int(n)
	}
	return d
}

// plainNumber makes text, a decimal or a literal into one of the language's own numbers, and leaves any other value.
func plainNumber(v any) (any, error) {
	if l, ok := v.(literal); ok {
		return l.float, nil
	} else if !isText(v) && !isDecimal(v) {
		return v, nil
	}
	d, err := exactOf(v)
	if n, ok := wholeOrDecimal(d).(int); ok {
		return n, err
	}
	return d.Float(), err
}

// timeOf returns the time that text reads as. One that names no zone is in the one given.
func timeOf(v any, zone *time.Location) (time.Time, error) {
	reading, err := packed(v).Reading(zone)
	switch reading := reading.(type) {
	case time.Time:
		return reading, nil
	case tuple.Decimal:
		return instant.FromEpoch(reading.String(), 0)
	}
	if err == nil {
		err = fmt.Errorf("%.40q is %w", textOf(v), instant.ErrNotTime)
	}
	return time.Time{}, err
}

// truthOf makes untyped text a boolean, and leaves any other value.
func truthOf(v any) any {
	if cell, ok := v.(untyped); ok {
		if truth, ok := tuple.ReadBool(cell.String()); ok {
			return truth
		}
	}
	return textOf(v)
}

func isFinite(v any) bool {
	f, ok := v.(float64)
	return !ok || !math.IsNaN(f) && !math.IsInf(f, 0)
}

// isNone reports whether text failed to read because it is something else, and not because it has two readings.
func isNone(err error) bool {
	return errors.Is(err, tuple.ErrNotNumber) || errors.Is(err, instant.ErrNotTime)
}
