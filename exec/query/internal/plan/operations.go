package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/query/internal/relation"
)

func shortened(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return fmt.Sprintf("%s…%08x", strings.ToValidUTF8(text[:most-12], ""), uint32(xxh3.HashString(text)))
}

func constant(d datum.Datum) *expr { return relation.Constant(d) }

var null, truth = constant(datum.Datum{}), constant(datum.OfBool(true))

// apply calls one of gale's own functions, which takes that many arguments.
func apply(name string, args ...*expr) *expr {
	e := applyFunction(name, datum.Functions[name], args...)
	e.Builtin = !e.IsConstant()
	return e
}

func applyFunction(name string, f datum.Function, args ...*expr) *expr {
	e := &expr{Name: name, Args: args, Call: f.With(len(args)), Kind: f.Gives}
	switch name { // a CASE must know that one of its results is no integer, even for a row that does not choose that
	case "+", "-", "*", "/", "%", "mod", "abs":
		e.Kind = widest(args)
	case "nullif":
		e.Kind = widest(args[:min(len(args), 1)])
	case "round", "trunc", "floor", "ceil", "ceiling", "sign":
		if e.Kind = datum.Decimal; len(args) == 1 {
			e.Kind = max(e.Kind, widest(args))
		}
	}
	return folded(e)
}

// widest returns the kind of number that those of known kind make, or Null if any is of another kind.
func widest(args []*expr) (kind datum.Kind) {
	for _, arg := range args {
		if kind = max(kind, arg.Kind); kind > datum.Float {
			return datum.Null
		}
	}
	return kind
}

// folded works out what has only constants.
func folded(e *expr) *expr {
	if slices.ContainsFunc(e.Args, func(arg *expr) bool { return !arg.IsConstant() }) {
		return e
	}
	var value datum.Datum
	if err := datum.Try(func() { value = *e.Compile(nil)(nil) }); err != nil {
		failNear(e.Name, "in %s: %v", e, err)
	}
	result := constant(value)
	result.Kind = max(result.Kind, e.Kind)
	return result
}

func logical(name string, args ...*expr) *expr {
	if len(args) == 0 {
		return constant(datum.OfBool(name == relation.And))
	} else if len(args) == 1 {
		return args[0]
	}
	return &expr{Name: name, Args: args, Kind: datum.Bool}
}

func and(args ...*expr) *expr { return logical(relation.And, args...) }
func or(args ...*expr) *expr  { return logical(relation.Or, args...) }
func not(e *expr) *expr       { return apply("not", e) }
func isNull(e *expr) *expr    { return apply("is null", e) }

// commonKind is what the results of a CASE or a UNION are all made, as far as that is known. Quoted text takes the others' kind.
func commonKind(results []*expr) (kind datum.Kind) {
	for _, e := range results {
		if e.Kind.IsText() && !e.IsConstant() && kind == datum.Null {
			continue
		} else if !e.Kind.IsText() && (kind == datum.Null || e.Kind.IsNumber() && kind.IsNumber()) {
			kind = max(kind, e.Kind)
		}
	}
	return kind
}

func isUntyped(e *expr) bool {
	return e.Column != nil && (e.Column.Untyped || e.Column.Type == conf.UntypedType)
}

// alike makes one of the results of a CASE or a UNION comparable with the others as a key, where only the values tell their kind.
// Beside untyped cells an integer becomes one too. The reverse would lose the zero of 01067.
func alike(e *expr, results []*expr) *expr {
	if e.Kind != datum.Null || e.IsConstant() || isUntyped(e) || commonKind(results) != datum.Null || !slices.ContainsFunc(results, isUntyped) {
		return e
	}
	return applyFunction("untyped", datum.Function{Takes: "*", Call: func(a []datum.Datum) datum.Datum { return a[0].AsCell() }}, e)
}

// cases takes conditions and results in turn, and then the last result.
func cases(args ...*expr) *expr {
	results := []*expr{args[len(args)-1]}
	for i := 1; i < len(args); i += 2 {
		results = append(results, args[i])
	}
	args = slices.Clone(args)
	for i := range args {
		if i%2 == 1 || i == len(args)-1 {
			args[i] = alike(args[i], results)
		}
	}
	return &expr{Name: relation.Case, Args: args, Kind: commonKind(results)}
}

func coalesce(args ...*expr) *expr {
	e := &expr{Name: relation.Coalesce, Kind: commonKind(args)}
	for _, arg := range args {
		e.Args = append(e.Args, alike(arg, args))
	}
	return e
}

func widened(e *expr, kind datum.Kind) *expr {
	if kind == datum.Null || kind == datum.Int && !isUntyped(e) || kind == e.Kind {
		return e
	}
	return applyFunction(kind.String(), datum.Function{Takes: "*", Gives: kind, Call: func(a []datum.Datum) datum.Datum { return a[0].Widened(kind) }}, e)
}

// among is `= ANY`, or with all set `= ALL`, for any comparison and the items of an array.
func among(comparison string, all bool, needle, array *expr) *expr {
	compare := datum.Functions[comparison].With(2)
	return applyFunction(fmt.Sprint(comparison, map[bool]string{false: " any", true: " all"}[all]), datum.Function{Takes: "?a", Gives: datum.Bool, Call: func(a []datum.Datum) datum.Datum {
		result := datum.OfBool(all)
		for _, item := range a[1].Items() {
			if d := compare([]datum.Datum{a[0], item}); d.Kind == datum.Null {
				result = d
			} else if d.IsTrue() != all {
				return d
			}
		}
		return result
	}}, needle, array)
}

// rewritten returns an expression with each part replaced for which replace gives one.
func rewritten(e *expr, replace func(*expr) *expr) *expr {
	if replaced := replace(e); replaced != nil {
		return replaced
	}
	changed := *e
	changed.Args = nil
	for _, arg := range e.Args {
		changed.Args = append(changed.Args, rewritten(arg, replace))
	}
	return &changed
}
