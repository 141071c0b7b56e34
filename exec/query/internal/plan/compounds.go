package plan

import (
	"slices"

	"github.com/pgplex/pgparser/nodes"

	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/query/internal/relation"
)

// These aggregates are functions of simpler ones: a spread of a count and two sums, and the others of a group's values in order.

type spread struct{ ofSample, isRoot bool }

var spreads = map[string]spread{"variance": {true, false}, "var_samp": {true, false}, "var_pop": {false, false},
	"stddev": {true, true}, "stddev_samp": {true, true}, "stddev_pop": {false, true}}

// collections has how many arguments each takes.
var collections = map[string]int{"array_agg": 1, "jsonb_agg": 1, "json_agg": 1, "string_agg": 2, "percentile_cont": 1, "percentile_disc": 1}

func nameList(name string) *nodes.List {
	return &nodes.List{Items: []nodes.Node{&nodes.String{Str: name}}}
}

// spread adds up decimals, so nothing is lost when one sum is taken from the other.
func (s *selection) spread(name *string, n *nodes.FuncCall) *expr {
	if len(items(n.Args)) != 1 || n.AggDistinct {
		failAt(name, "%s takes one argument, with no DISTINCT", *name)
	} else if s.clause != "" {
		s.misplaced(name)
	}
	of := func(function string, argument nodes.Node) *expr {
		part := *n
		part.Funcname, part.Args = nameList(function), &nodes.List{Items: []nodes.Node{argument}}
		return s.call(&part)
	}
	exact, kind := &nodes.TypeCast{Arg: items(n.Args)[0], TypeName: &nodes.TypeName{Names: nameList("numeric")}}, spreads[*name]
	e := applyFunction(*name, datum.Variance(kind.ofSample), of("count", exact), of("sum", exact), of("sum", &nodes.A_Expr{Name: nameList("*"), Lexpr: exact, Rexpr: exact}))
	if kind.isRoot {
		return apply("sqrt", e)
	}
	return e
}

func (s *selection) collection(name *string, n *nodes.FuncCall) *expr {
	isPercentile := *name == "percentile_cont" || *name == "percentile_disc"
	switch {
	case s.clause != "":
		s.misplaced(name)
	case n.Over != nil:
		failAt(name, "%s is no window function; group in a subquery, and join with that", *name)
	case len(items(n.Args)) != collections[*name]:
		failAt(name, "%s does not take %d arguments", *name, len(items(n.Args)))
	case isPercentile != n.AggWithinGroup || isPercentile && len(items(n.AggOrder)) != 1:
		failAt(name, "WITHIN GROUP is for a percentile, as in percentile_cont(0.5) WITHIN GROUP (ORDER BY price)")
	}
	s.clause = "an aggregate"
	defer func() { s.clause = "" }()
	args, keys := s.exprs(n.Args), []*expr(nil)
	var order relation.Order
	for _, item := range items(n.AggOrder) {
		by := item.(*nodes.SortBy)
		keys, order = append(keys, s.expr(by.Node)), append(order, termOf(by, nil))
	}
	value, option := args[0], args[len(args)-1]
	switch {
	case isPercentile:
		if value, option = keys[0], widened(option, datum.Float); !option.IsConstant() || option.Constant.Kind != datum.Float || option.Constant.Float() < 0 || option.Constant.Float() > 1 {
			failAt(name, "%s takes a constant from 0 to 1", *name)
		} else if *name == "percentile_cont" {
			value = applyFunction("float", datum.Function{Takes: "f", Gives: datum.Float, Call: func(a []datum.Datum) datum.Datum { return a[0] }}, value)
			keys[0] = value
		}
	case len(args) == 2 && !option.IsConstant():
		failAt(name, "%s takes a constant to put between the texts", *name)
	case n.AggDistinct && slices.ContainsFunc(keys, func(key *expr) bool { return !key.Same(value) }):
		failAt(name, "with DISTINCT, ORDER BY may name only the aggregate's argument")
	}
	var conditions []*expr
	if n.AggFilter != nil {
		conditions = append(conditions, s.condition(n.AggFilter))
	}
	if isPercentile || *name == "string_agg" {
		conditions = append(conditions, not(isNull(value)))
	}
	item := applyFunction("item"+directions(order), datum.Function{Takes: "?+", Gives: datum.Bytes, Call: order.Item}, append(keys, value)...)
	all := relation.Of(s.aggregate(relation.Collect, cases(and(conditions...), item, null), n.AggDistinct))
	switch *name {
	case "array_agg":
		return all
	case "string_agg":
		return apply("array_to_string", all, coalesce(option, constant(datum.OfText(""))))
	case "jsonb_agg", "json_agg":
		return apply("to_jsonb", all)
	}
	return applyFunction(*name, datum.Percentile(*name == "percentile_cont"), all, option)
}

func directions(order relation.Order) (text string) {
	for _, t := range order {
		text += " by" + t.Direction()
	}
	return text
}
