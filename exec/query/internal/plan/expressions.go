package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgplex/pgparser/nodes"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/query/internal/relation"
)

func (s *selection) exprs(list nodes.Node) (all []*expr) {
	for _, n := range items(list) {
		all = append(all, s.expr(n))
	}
	return all
}

func (s *selection) expr(n nodes.Node) *expr {
	defer s.descend()()
	switch n := n.(type) {
	case *nodes.ColumnRef:
		return s.reference(n)
	case *nodes.A_Const:
		return literal(n)
	case *nodes.A_Expr:
		return s.operator(n)
	case *nodes.FuncCall:
		return s.call(n)
	case *nodes.TypeCast:
		return s.cast(n)
	case *nodes.SubLink:
		return s.subquery(n)
	case *nodes.BoolExpr:
		return s.logical(n)
	case *nodes.NullTest:
		return negatedIf(n.Nulltesttype == nodes.IS_NOT_NULL, isNull(s.expr(n.Arg)))
	case *nodes.BooleanTest:
		wanted := []*expr{truth, not(truth), null}[n.Booltesttype/2]
		return negatedIf(n.Booltesttype%2 == 0, apply("is distinct from", s.expr(n.Arg), wanted))
	case *nodes.CaseExpr:
		return s.cases(n)
	case *nodes.CoalesceExpr:
		return coalesce(s.exprs(n.Args)...)
	case *nodes.MinMaxExpr:
		args := s.exprs(n.Args)
		return widened(apply(map[bool]string{true: "greatest", false: "least"}[n.Op == nodes.IS_GREATEST], args...), commonKind(args))
	case *nodes.A_ArrayExpr:
		return apply("array", s.exprs(n.Elements)...)
	case *nodes.A_Indirection:
		return s.indirection(s.expr(n.Arg), items(n.Indirection))
	case *nodes.RowExpr:
		failNear("", "gale's SQL has no rows of values, such as (a, b); compare each column by itself, and for IN use EXISTS")
	case *nodes.GroupingSet:
		failNear("group", "gale's SQL has no ROLLUP, CUBE or GROUPING SETS; write a UNION ALL of the groupings")
	case *nodes.SQLValueFunction:
		if n.Op == nodes.SVFOP_USER {
			failNear("user", `USER is the session's; for a field of that name write "user"`)
		}
		failNear("current_timestamp", noClock)
	}
	failNear("", "gale's SQL has no %s; docs/sql.md lists what it has", strings.TrimPrefix(fmt.Sprintf("%T", n), "*nodes."))
	return nil
}

const noClock = "a query's result depends on its input alone, so it has no clock and no chance; use a time from the rows"

func negatedIf(negated bool, e *expr) *expr {
	if negated {
		return not(e)
	}
	return e
}

func literal(n *nodes.A_Const) *expr {
	switch v := n.Val.(type) {
	case *nodes.Integer:
		return constant(datum.OfInt(v.Ival))
	case *nodes.Float:
		kind := map[bool]string{true: "d", false: "n"}[strings.ContainsAny(v.Fval, ".eE")]
		return applyFunction(v.Fval, datum.Function{Takes: kind, Call: func(a []datum.Datum) datum.Datum { return a[0] }}, constant(datum.OfText(v.Fval)))
	case *nodes.String:
		return constant(datum.OfText(v.Str))
	case *nodes.Boolean:
		return constant(datum.OfBool(v.Boolval))
	}
	return null
}

// logical takes a chain of one operator as one, so that its length does not count as depth.
func (s *selection) logical(n *nodes.BoolExpr) *expr {
	if n.Boolop == nodes.NOT_EXPR {
		return not(s.condition(items(n.Args)[0]))
	}
	var args []*expr
	for rest := slices.Clone(items(n.Args)); len(rest) > 0; {
		if inner, ok := rest[0].(*nodes.BoolExpr); ok && inner.Boolop == n.Boolop {
			rest = slices.Concat(items(inner.Args), rest[1:])
		} else {
			args, rest = append(args, s.condition(rest[0])), rest[1:]
		}
	}
	return logical(map[bool]string{true: relation.And, false: relation.Or}[n.Boolop == nodes.AND_EXPR], args...)
}

func (s *selection) condition(n nodes.Node) *expr {
	e := s.expr(n)
	if e.Kind > datum.Bool && !e.Kind.IsText() && e.Kind != datum.JSON {
		failNear(e.String(), "%s is of type %s, where true or false is needed; compare it with something", e, e.Kind)
	}
	return e
}

func (s *selection) cases(n *nodes.CaseExpr) *expr {
	var args []*expr
	for _, item := range items(n.Args) {
		when := item.(*nodes.CaseWhen)
		if n.Arg != nil {
			args = append(args, apply("=", s.once(n.Arg), s.expr(when.Expr)), s.expr(when.Result))
		} else {
			args = append(args, s.condition(when.Expr), s.expr(when.Result))
		}
	}
	if n.Defresult == nil {
		return cases(append(args, null)...)
	}
	return cases(append(args, s.expr(n.Defresult))...)
}

// once binds what is written once and used several times. Its size counts each time.
func (s *selection) once(n nodes.Node) *expr {
	if bound, known := s.bound[n]; known {
		s.spend(bound.size)
		return bound.expr
	}
	before := s.size
	e := s.expr(n)
	s.bound[n] = sized{e, s.size - before}
	return e
}

func (s *selection) indirection(e *expr, path []nodes.Node) *expr {
	for _, part := range path {
		switch part := part.(type) {
		case *nodes.String:
			e = apply("->", e, constant(datum.OfText(part.Str)))
		case *nodes.A_Indices:
			if part.IsSlice {
				failNear("[", "gale's SQL has no slices of arrays")
			}
			e = apply("[]", e, s.expr(part.Uidx))
		default:
			failNear("*", "only a table can stand before .*")
		}
	}
	return e
}

func (s *selection) operator(n *nodes.A_Expr) *expr {
	name, list := lastName(n.Name), items(n.Rexpr)
	switch n.Kind {
	case nodes.AEXPR_DISTINCT, nodes.AEXPR_NOT_DISTINCT:
		return negatedIf(n.Kind == nodes.AEXPR_NOT_DISTINCT, apply("is distinct from", s.expr(n.Lexpr), s.expr(n.Rexpr)))
	case nodes.AEXPR_NULLIF:
		return apply("nullif", s.expr(n.Lexpr), s.expr(n.Rexpr))
	case nodes.AEXPR_IN:
		var tests []*expr
		for _, item := range list {
			tests = append(tests, s.compared("=", s.once(n.Lexpr), s.expr(item)))
		}
		return negatedIf(*name != "=", or(tests...))
	case nodes.AEXPR_BETWEEN, nodes.AEXPR_NOT_BETWEEN:
		return negatedIf(n.Kind == nodes.AEXPR_NOT_BETWEEN, and(s.compared(">=", s.once(n.Lexpr), s.expr(list[0])), s.compared("<=", s.once(n.Lexpr), s.expr(list[1]))))
	case nodes.AEXPR_OP_ANY, nodes.AEXPR_OP_ALL:
		s.comparison(name)
		return among(*name, n.Kind == nodes.AEXPR_OP_ALL, s.expr(n.Lexpr), s.expr(n.Rexpr))
	case nodes.AEXPR_SIMILAR:
		failNear("similar", "gale's SQL has no SIMILAR TO; use LIKE, or ~ with a regular expression")
	case nodes.AEXPR_BETWEEN_SYM, nodes.AEXPR_NOT_BETWEEN_SYM:
		failNear("symmetric", "gale's SQL has no BETWEEN SYMMETRIC; use least and greatest")
	}
	if n.Lexpr == nil && *name == "+" {
		return s.expr(n.Rexpr)
	} else if n.Lexpr == nil {
		return s.function(name, s.expr(n.Rexpr))
	} else if datum.Functions[*name].Takes == "**" && datum.Functions[*name].Gives == datum.Bool {
		return s.compared(*name, s.expr(n.Lexpr), s.expr(n.Rexpr))
	}
	return s.function(name, s.expr(n.Lexpr), s.expr(n.Rexpr))
}

func (s *selection) comparison(name *string) {
	if datum.Functions[*name].Gives != datum.Bool || datum.Functions[*name].With(2) == nil {
		failAt(name, "%s is no comparison", *name)
	}
}

// compared refuses what could never be compared, and reads quoted text as the other side's kind at once.
func (s *selection) compared(name string, a, b *expr) *expr {
	family := func(k datum.Kind) any { return [3]bool{k.IsNumber(), k.IsTime(), k == datum.Bool} }
	known := func(e *expr) bool {
		return (e.Column != nil || e.IsConstant()) && e.Kind != datum.Null && !e.Kind.IsText()
	}
	if known(a) && known(b) {
		if family(a.Kind) != family(b.Kind) {
			failNear(name, "%s is of type %s and %s of type %s, which cannot be compared; cast one of them", a, a.Kind, b, b.Kind)
		}
	} else if known(a) && b.IsConstant() && b.Kind == datum.Text && a.Kind.IsTime() {
		b = widened(b, a.Kind)
	}
	return apply(name, a, b)
}

// otherDialects has PostgreSQL's word for what other databases spell differently.
var otherDialects = map[string]string{"==": "=", "ifnull": "coalesce", "nvl": "coalesce", "len": "length"}

// function calls one that is not an aggregate, or an operator.
func (s *selection) function(name *string, args ...*expr) *expr {
	f, known := s.Functions[*name]
	if !known {
		f, known = datum.Functions[*name]
	}
	switch {
	case slices.Contains([]string{"now", "random", "clock_timestamp", "gen_random_uuid"}, *name) && !known:
		failAt(name, noClock)
	case !known:
		names := slices.Concat(slices.Collect(maps.Keys(datum.Functions)), slices.Collect(maps.Keys(s.Functions)), slices.Collect(maps.Keys(aggregateNames)),
			slices.Collect(maps.Keys(spreads)), slices.Collect(maps.Keys(collections)))
		slices.Sort(names)
		advice := conf.Suggest(*name, names)
		if other := otherDialects[*name]; other != "" {
			advice = fmt.Sprintf("did you mean %q?", other)
		} else if !strings.HasSuffix(advice, "?") { // no name is near, and they are too many to list
			advice = "docs/sql.md lists those that there are"
		}
		failAt(name, "there is no function or operator %s; %s", *name, advice)
	case f.With(len(args)) == nil:
		failAt(name, "%s does not take %d arguments", *name, len(args))
	}
	e := applyFunction(*name, f, args...)
	e.Builtin = s.Functions[*name].Call == nil && !e.IsConstant()
	s.try(name, e)
	return e
}

// try finds a pattern, a unit or a zone that could never work, by calling a function once with its constants and a sample of what it wants.
func (s *selection) try(name *string, e *expr) {
	sample, known := map[string]datum.Datum{"date_trunc": datum.OfText("2000-01-01"), "timezone": datum.OfText("2000-01-01")}[*name]
	if strings.Contains(*name, "~") || strings.HasPrefix(*name, "regexp_") {
		sample, known = datum.OfText(""), true
	}
	if known && !e.IsConstant() && len(slices.DeleteFunc(slices.Clone(e.Args), (*expr).IsConstant)) == 1 && e.Args[map[bool]int{true: 1}[sample.String() == ""]].IsConstant() {
		trial := rewritten(e, func(part *expr) *expr {
			if part != e && !part.IsConstant() {
				return constant(sample)
			}
			return nil
		})
		if err := datum.Try(func() { trial.Compile(nil)(nil) }); err != nil {
			failAt(name, "in %s: %v", e, err)
		}
	}
}

// types has the kind of each type, and the limits that it has if none are written.
var types = map[string]struct {
	kind   datum.Kind
	limits []int
}{
	"bool": {kind: datum.Bool}, "int8": {kind: datum.Int}, "int4": {datum.Int, []int{32}}, "int2": {datum.Int, []int{16}}, "numeric": {kind: datum.Decimal},
	"float8": {kind: datum.Float}, "float4": {datum.Float, []int{32}}, "text": {kind: datum.Text}, "varchar": {kind: datum.Text},
	"timestamptz": {kind: datum.Time}, "timestamp": {kind: datum.Stamp}, "date": {kind: datum.Date}, "interval": {kind: datum.Interval},
	"json": {kind: datum.JSON}, "jsonb": {kind: datum.JSON},
}

var intervalUnits = map[int]string{nodes.INTERVAL_MASK_YEAR: " year", nodes.INTERVAL_MASK_MONTH: " month", nodes.INTERVAL_MASK_DAY: " day",
	nodes.INTERVAL_MASK_HOUR: " hour", nodes.INTERVAL_MASK_MINUTE: " minute", nodes.INTERVAL_MASK_SECOND: " second"}

func (s *selection) cast(n *nodes.TypeCast) *expr {
	name, e := lastName(n.TypeName.Names), s.expr(n.Arg)
	t, known := types[*name]
	if !known || n.TypeName.ArrayBounds != nil {
		failAt(name, "gale's SQL has no such type as %s; it has boolean, smallint, int, bigint, numeric, real, double precision, text, varchar, timestamptz, timestamp, date, interval and jsonb", *name)
	}
	limits := t.limits
	for _, written := range items(n.TypeName.Typmods) {
		limits = append(limits[:len(limits):len(limits)], int(s.integer(written, "a type's limit")))
	}
	if unit := ""; t.kind == datum.Interval && len(limits) == 1 {
		if unit = intervalUnits[limits[0]]; unit != "" && e.IsConstant() {
			e, limits = apply("||", e, constant(datum.OfText(unit))), nil
		}
	}
	if len(limits) > 0 && t.kind > datum.Text {
		failAt(name, "gale's SQL takes no precision or fields after %s; use date_trunc", *name)
	}
	label := t.kind.String()
	if len(limits) > 0 {
		label += strings.ReplaceAll(fmt.Sprint(limits), " ", ",")
	}
	return applyFunction(label, datum.Function{Takes: "*", Gives: t.kind, Call: func(a []datum.Datum) datum.Datum {
		if len(limits) == 0 {
			return a[0].To(t.kind)
		}
		return a[0].To(t.kind).Fitted(limits)
	}}, e)
}

func (s *selection) integer(n nodes.Node, what string) int64 {
	if plain, ok := n.(*nodes.Integer); ok {
		return plain.Ival
	}
	e := s.expr(n)
	if !e.IsConstant() || e.Constant.Kind != datum.Int {
		failNear(e.String(), "%s must be a whole number, and not %s", what, e)
	}
	return e.Constant.Int()
}
