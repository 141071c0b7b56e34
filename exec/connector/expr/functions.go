package expr

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/vm/runtime"

	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

type function = func(args ...any) (any, error)

// addedFunctions has the least and the most arguments of each function that Expr lacks, or has with other arguments.
var addedFunctions = map[string][2]int{"decimal": {1, 1}, "round": {1, 2}, "md5": {1, 1}, "sha1": {1, 1}, "sha256": {1, 1}, "sha512": {1, 1}}

func functionNames() []string {
	return slices.Concat(builtin.Names, slices.Sorted(maps.Keys(addedFunctions)))
}

// direct has the functions that nearly every filter calls. Their types are among those that Expr calls without allocating a list of arguments.
var direct = map[string]any{
	"<": ordering(runtime.Less), ">": ordering(runtime.More), "<=": ordering(runtime.LessOrEqual), ">=": ordering(runtime.MoreOrEqual),
	"==": comparison(equal), "in": comparison(contained),
	"!=": comparison(func(a, b any) (bool, error) {
		same, err := equal(a, b)
		return !same, err
	}),
	"text": textOf, "truth": truthOf,
}

// comparison fails as Expr's own operators do: by a panic, which its machine returns as the error.
func comparison(f func(a, b any) (bool, error)) func(a, b any) any {
	return func(a, b any) any {
		holds, err := f(a, b)
		if err != nil {
			panic(err)
		}
		return holds
	}
}

// functions has the rest that a rewritten program calls: operators, stand-ins for built-ins, and conversions.
var functions = map[string]function{
	"+": binary(arithmetic["+"].apply), "-": binary(arithmetic["-"].apply), "*": binary(arithmetic["*"].apply),
	"/": binary(arithmetic["/"].apply), "%": binary(arithmetic["%"].apply), "negate": unary(negate), "joins": binary(joins),

	"number": unary(plainNumber), "receiver": unary(receiver),
	"texts": total(func(v any) any { return mapItems(v, textOf) }), "like": binary(like),

	"decimal": unary(exactOf), "int": unary(toInt), "float": unary(toFloat), "type": total(typeName), "date": date,
	"round": round, "abs": exactly("abs", abs), "floor": exactly("floor", tuple.Decimal.Floor), "ceil": exactly("ceil", ceil),
	"min": extreme("min", -1), "max": extreme("max", 1), "sum": unary(sum), "mean": mean, "median": median,
	"sort":   sorting(func(item any) (key, value any) { return item, item }),
	"sortBy": sorting(func(item any) (key, value any) { return item.([]any)[0], item.([]any)[1] }),
	"md5":    digest(md5.New), "sha1": digest(sha1.New), "sha256": digest(sha256.New), "sha512": digest(sha512.New),
}

func total(f func(any) any) function {
	return func(args ...any) (any, error) { return f(args[0]), nil }
}

func unary[T any](f func(any) (T, error)) function {
	return func(args ...any) (any, error) { return f(args[0]) }
}

func binary[T any](f func(a, b any) (T, error)) function {
	return func(args ...any) (any, error) { return f(args[0], args[1]) }
}

// stock calls one of Expr's own built-ins.
func stock(name string, args ...any) (any, error) {
	switch f := builtin.Builtins[builtin.Index[name]]; {
	case f.Fast != nil:
		return f.Fast(args[0]), nil
	case f.Safe != nil:
		result, _, err := f.Safe(conf.DefaultMemoryBudget, args...)
		return result, err
	default:
		return f.Func(args...)
	}
}

// receiver makes untyped text the time that it reads as, since only times have methods.
func receiver(v any) (any, error) {
	if isUntyped(v) {
		return timeOf(v, time.UTC)
	}
	return v, nil
}

// like makes the text in a result untyped, if what it was made from is.
func like(original, result any) (any, error) {
	if !isUntyped(original) {
		return result, nil
	} else if textOf(original) == result {
		return original, nil
	}
	return mapItems(result, func(item any) any { return original.(untyped).Derived(item.(string)) }), nil
}

func toInt(v any) (any, error) {
	if !isText(v) && !isDecimal(v) {
		return stock("int", v)
	}
	d, err := exactOf(v)
	if isDecimal(v) && d.Sign() < 0 {
		d = ceil(d)
	} else if isDecimal(v) {
		d = d.Floor()
	}
	n, fits := d.Int()
	if err == nil && !fits {
		err = fmt.Errorf("%.40q is not a whole number of up to 64 bits", fmt.Sprint(v))
	}
	return int(n), err
}

func toFloat(v any) (any, error) {
	if isText(v) || isDecimal(v) {
		if d, err := exactOf(v); !isNone(err) {
			return d.Float(), err
		}
	}
	return stock("float", textOf(v))
}

func typeName(v any) any {
	if isDecimal(v) {
		return "decimal"
	}
	name, _ := stock("type", textOf(v)) // it cannot fail
	return name
}

// date takes text, and then a layout and a zone.
func date(args ...any) (_ any, err error) {
	texts := []string{"", "", "UTC"}
	for i, arg := range args {
		texts[i] = textOf(arg).(string)
	}
	if at, ok := packed(args[0]).Note().Time(); ok && len(args) == 1 {
		return at, nil
	} else if _, err := time.Parse(time.TimeOnly, texts[0]); err == nil && len(args) == 1 {
		texts[1] = time.TimeOnly
	}
	parser := instant.Parser{Layout: texts[1]}
	if parser.Zone, err = instant.LoadZone(texts[2]); err != nil {
		return nil, err
	}
	at, err := parser.Parse(texts[0])
	if local, ok := packed(args[0]).Note().Time(); ok && len(args) == 2 && local.Format(time.DateTime) == at.Format(time.DateTime) {
		return local, err // it is in the timezone of `parse`
	}
	return at, err
}

func abs(d tuple.Decimal) tuple.Decimal {
	if d.Sign() < 0 {
		return d.Neg()
	}
	return d
}

func ceil(d tuple.Decimal) tuple.Decimal { return d.Neg().Floor().Neg() }

// exactly stands in for a built-in of one number.
func exactly(name string, f func(tuple.Decimal) tuple.Decimal) function {
	return func(args ...any) (any, error) {
		if v := args[0]; !isUntyped(v) && !isDecimal(v) {
			return stock(name, v)
		}
		d, err := exactOf(args[0])
		if isUntyped(args[0]) {
			return wholeOrDecimal(f(d)), err
		}
		return f(d), err
	}
}

// round takes a number and, if that is not 0, how many places to keep. A float is rounded as it is printed.
func round(args ...any) (any, error) {
	places := 0
	if len(args) == 2 {
		var isInt bool
		if places, isInt = args[1].(int); !isInt || places < 0 || places > tuple.MaxDigits {
			return nil, fmt.Errorf("round keeps from 0 to %d places, not %v", tuple.MaxDigits, args[1])
		}
	}
	if f, isFloat := args[0].(float64); isFloat && places > 0 && !math.IsNaN(f) && !math.IsInf(f, 0) {
		d, err := exactOf(f)
		return d.Round(places).Float(), err
	}
	return exactly("round", func(d tuple.Decimal) tuple.Decimal { return d.Round(places) })(args[0])
}

// operands returns the items of a built-in's arguments, if any is untyped text or a decimal.
func operands(args []any) (items []any) {
	mapItems(args, func(item any) any {
		items = append(items, item)
		return nil
	})
	if slices.ContainsFunc(items, isUntyped) || slices.ContainsFunc(items, isDecimal) {
		return items
	}
	return nil
}

func extreme(name string, sign int) function {
	return func(args ...any) (best any, _ error) {
		items := operands(args)
		if items == nil {
			return stock(name, args...)
		}
		for i, item := range items {
			if item == nil {
				return nil, fmt.Errorf("%s cannot take null; write x ?? 0", name)
			} else if i == 0 {
				best = item
			}
			a, b, err := alike(item, best)
			if err != nil {
				return nil, err
			} else if sign > 0 && runtime.More(a, b) || sign < 0 && runtime.Less(a, b) {
				best = item
			}
		}
		if d, err := exactOf(best); err == nil && isUntyped(best) {
			return wholeOrDecimal(d), nil
		}
		return best, nil
	}
}

func sum(list any) (result any, err error) {
	items, isList := itemsOf(list)
	if !isList {
		return nil, fmt.Errorf("sum takes a list, not %T", textOf(list))
	}
	result = 0
	for i := 0; i < len(items) && err == nil; i++ {
		result, err = arithmetic["+"].apply(result, items[i])
	}
	return result, err
}

func mean(args ...any) (any, error) {
	items := operands(args)
	if items == nil {
		return stock("mean", args...)
	}
	added, err := sum(items)
	if err != nil {
		return nil, err
	}
	return arithmetic["/"].apply(added, len(items))
}

func median(args ...any) (any, error) {
	items := operands(args)
	if items == nil {
		return stock("median", args...)
	} else if _, err := sum(items); err != nil { // all must be numbers
		return nil, err
	}
	err := sortItems(items, func(item any) any { return item }, false)
	middle, meanErr := sum([]any{items[(len(items)-1)/2], items[len(items)/2]})
	if err := cmp.Or(err, meanErr); err != nil {
		return nil, err
	}
	return arithmetic["/"].apply(middle, 2)
}

func sortItems(items []any, key func(any) any, descending bool) (err error) {
	slices.SortStableFunc(items, func(a, b any) int {
		if descending {
			a, b = b, a
		}
		order, orderErr := sortOrder(key(a), key(b))
		err = cmp.Or(err, orderErr)
		return order
	})
	return err
}

// sorting takes a list, and then asc or desc.
func sorting(parts func(item any) (key, value any)) function {
	return func(args ...any) (any, error) {
		items, isList := itemsOf(args[0])
		descending, err := descends(args[1:])
		if !isList || err != nil {
			return nil, cmp.Or(err, errors.New("only a list can be sorted"))
		}
		items = append([]any{}, items...)
		err = sortItems(items, func(item any) any {
			key, _ := parts(item)
			return key
		}, descending)
		for i := range items {
			_, items[i] = parts(items[i])
		}
		return items, err
	}
}

// digest hashes text or bytes, or any other value as it is printed. Null stays null.
func digest(newHash func() hash.Hash) function {
	return func(args ...any) (any, error) {
		if args[0] == nil {
			return nil, nil
		}
		value := packed(args[0])
		text, isText := value.Text()
		if !isText {
			text = value.String()
		}
		h := newHash()
		_, _ = h.Write([]byte(text)) // a hash cannot fail
		return hex.EncodeToString(h.Sum(nil)), nil
	}
}
