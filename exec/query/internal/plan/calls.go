package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgplex/pgparser/nodes"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/query/internal/relation"
)

var aggregateNames = map[string]string{"count": relation.Count, "sum": relation.Sum, "avg": relation.Avg, "min": relation.Min, "max": relation.Max,
	"bool_and": relation.Min, "every": relation.Min, "bool_or": relation.Max}

var windowNames = map[string]string{"row_number": relation.RowNumber, "rank": relation.Rank, "dense_rank": relation.DenseRank,
	"lag": relation.Lag, "lead": relation.Lag, "first_value": relation.FirstValue, "last_value": relation.LastValue}

func (s *selection) call(n *nodes.FuncCall) *expr {
	name := lastName(n.Funcname)
	_, isSet := datum.Sets[*name]
	window, _ := n.Over.(*nodes.WindowDef)
	_, isSpread := spreads[*name]
	switch isAggregate := aggregateNames[*name] != ""; {
	case isSpread:
		return s.spread(name, n)
	case collections[*name] > 0:
		return s.collection(name, n)
	case window == nil && !isAggregate && !isSet && windowNames[*name] == "":
		args := s.exprs(n.Args)
		if n.FuncFormat == int(nodes.COERCE_SQL_SYNTAX) && strings.HasSuffix(*name, "trim") { // the parser leaves the characters first
			slices.Reverse(args)
		}
		e := s.function(name, args...)
		if n.AggStar || n.AggDistinct || n.AggFilter != nil {
			failAt(name, "%s is no aggregate", *name)
		}
		return e
	case s.clause != "":
		s.misplaced(name)
	case n.AggOrder != nil:
		failAt(name, "%s takes no ORDER BY", *name)
	case window != nil:
		return s.windowCall(name, n, window)
	case isSet:
		each := s.set(name, s.exprs(n.Args))
		s.later[sets] = append(s.later[sets], func(grouped func(*expr) *expr) {
			if each.Expr = grouped(each.Expr); len(s.later[sets]) > 1 {
				failAt(name, "a SELECT may have one function that gives rows; put the others in its FROM")
			}
			s.relation = withSteps(s.relation, each)
		})
		return relation.Of(each.Column)
	case !isAggregate:
		failAt(name, "%s needs an OVER", *name)
	}
	s.clause = "an aggregate"
	argument := s.argument(name, n)
	s.clause = ""
	return relation.Of(s.aggregate(aggregateNames[*name], argument, n.AggDistinct))
}

func (s *selection) misplaced(name *string) {
	failAt(name, "%s cannot stand in %s; work it out in a subquery, or for an aggregate use HAVING", *name, s.clause)
}

// argument returns what an aggregate adds up, which is null for a row that its FILTER leaves out.
func (s *selection) argument(name *string, n *nodes.FuncCall) *expr {
	args := s.exprs(n.Args)
	if n.AggStar && *name == "count" {
		args = []*expr{truth}
	} else if len(args) != 1 {
		failAt(name, "%s takes one argument", *name)
	}
	e := args[0]
	if *name == "sum" || *name == "avg" {
		if e.Kind.IsTime() || e.Kind == datum.Bool || e.Kind == datum.Interval {
			failAt(name, "%s takes numbers, and %s is of type %s; cast it, or extract its epoch", *name, e, e.Kind)
		}
		e = applyFunction("number", datum.Function{Takes: "*", Gives: e.Kind, Call: relation.Summand}, e)
	} else if aggregateNames[*name] != *name {
		e = not(not(e))
	}
	if n.AggFilter != nil {
		return cases(s.condition(n.AggFilter), e, null)
	}
	return e
}

func kindOf(function string, argument datum.Kind) datum.Kind {
	if function == relation.Count {
		return datum.Int
	} else if function == relation.Collect {
		return datum.Array
	} else if (function == relation.Sum || function == relation.Avg) && argument != datum.Float {
		return datum.Decimal
	}
	return argument
}

func (s *selection) aggregate(function string, argument *expr, distinct bool) *column {
	a := relation.Aggregate{Function: function, Of: s.column(argument), Distinct: distinct && function != relation.Min && function != relation.Max}
	if i := slices.IndexFunc(s.aggregates, func(earlier relation.Aggregate) bool { earlier.Result = nil; return earlier == a }); i >= 0 {
		return s.aggregates[i].Result
	}
	a.Result = newColumn(a.String(), a.Meaning(), kindOf(function, argument.Kind))
	a.Result.Type = map[string]conf.Type{relation.Count: conf.IntType, relation.Min: a.Of.Type, relation.Max: a.Of.Type}[function]
	s.aggregates = append(s.aggregates, a)
	return a.Result
}

// grouped groups the relation if the SELECT calls for that. It returns what puts an expression in terms of the result.
func (s *selection) grouped(keys []*expr, hasHaving bool) func(*expr) *expr {
	if keys == nil && s.aggregates == nil && !hasHaving {
		return unchanged
	}
	var columns []*column
	for _, key := range keys {
		columns = append(columns, s.column(key))
	}
	before := s.relation.columns()
	s.relation = s.newGroup(s.relation, unique(columns), s.aggregates)
	return func(e *expr) *expr {
		return rewritten(e, func(part *expr) *expr {
			if i := slices.IndexFunc(keys, part.Same); i >= 0 && !part.IsConstant() {
				return relation.Of(columns[i])
			} else if c := part.Column; slices.Contains(before, c) {
				failAt(s.written[c], "the column %s must be in GROUP BY, or within an aggregate such as max(%[1]s)", c.Name)
			}
			return nil
		})
	}
}

// newGroup has a window bolt keep the groups where they are those of a window, and the watermark can close that.
func (b *binder) newGroup(input node, keys []*column, aggregates []relation.Aggregate) *group {
	g, steps := &group{input: input, keys: keys, aggregates: aggregates}, []step(nil)
	if c, ok := input.(*calc); ok {
		input, steps = c.input, c.steps
	}
	w, ok := input.(*windows)
	if !ok || b.Lag == nil || !slices.Contains(keys, w.bounds[0]) && !slices.Contains(keys, w.bounds[1]) ||
		slices.ContainsFunc(aggregates, func(a relation.Aggregate) bool { return a.KeepsValues() || slices.Contains(w.bounds[:], a.Of) }) ||
		slices.ContainsFunc(steps, func(s step) bool { return reads(s.Expr, w.bounds[:]) }) {
		return g
	}
	others := slices.DeleteFunc(slices.Clone(keys), func(c *column) bool { return slices.Contains(w.bounds[:], c) })
	if w.gap > 0 && (len(unique(slices.Concat(others, w.keys))) != len(others) || len(others) != len(unique(w.keys)) ||
		slices.ContainsFunc(steps, func(s step) bool { return s.Column == nil || s.Unnests })) {
		return g
	}
	g.input, g.windows = withSteps(w.input, steps...), w
	w.bounds[0].EventTime, w.bounds[1].EventTime = true, true
	return g
}

func (s *selection) windowCall(name *string, n *nodes.FuncCall, window *nodes.WindowDef) *expr {
	window = s.completed(window, 0)
	c, args := relation.Call{Function: windowNames[*name]}, []*expr(nil)
	switch count := len(items(n.Args)); {
	case n.AggDistinct:
		failAt(name, "a window function takes no DISTINCT")
	case aggregateNames[*name] != "":
		c.Function, args = aggregateNames[*name], []*expr{s.argument(name, n)}
	case c.Function == "":
		failAt(name, "%s is no window function; there are row_number, rank, dense_rank, lag, lead, first_value, last_value and the aggregates", *name)
	case c.Function == relation.Lag && count >= 1 && count <= 3:
		if c.Offset, args = 1, []*expr{s.expr(items(n.Args)[0])}; count > 1 {
			c.Offset = min(max(s.integer(items(n.Args)[1], "an offset"), -1<<40), 1<<40)
		}
		if *name == "lead" {
			c.Offset = -c.Offset
		}
		if count > 2 {
			args = append(args, widened(s.expr(items(n.Args)[2]), args[0].Kind))
		}
	case count == map[bool]int{true: 1}[c.Function == relation.FirstValue || c.Function == relation.LastValue] && c.Function != relation.Lag:
		args = s.exprs(n.Args)
	default:
		failAt(name, "%s does not take %d arguments", *name, count)
	}
	keys, sorted, kind := s.exprs(window.PartitionClause), []*expr(nil), datum.Int
	for _, by := range items(window.OrderClause) {
		sorted = append(sorted, s.expr(by.(*nodes.SortBy).Node))
	}
	if args != nil {
		kind = kindOf(c.Function, args[0].Kind)
	}
	if args != nil && c.Function != relation.Lag {
		s.frame(&c, window, len(sorted))
	}
	c.Result = newColumn(*name, (&expr{Name: *name, Args: args}).Meaning()+fmt.Sprint(c.Rows, c.Preceding, c.ToEnd, c.Offset), kind)
	s.later[windowCalls] = append(s.later[windowCalls], func(grouped func(*expr) *expr) {
		earlier := s.lastOver
		if earlier != nil {
			s.relation = earlier.input // so that this call's columns are made before it, if they can share it
		}
		all := slices.Concat(args, keys, sorted)
		if earlier != nil && slices.ContainsFunc(all, func(e *expr) bool { return !grouped(e).Within(s.relation.columns()) }) {
			failAt(name, "a window function cannot take the result of another; work that out in a subquery")
		}
		for i, target := range []**column{&c.Of, &c.Otherwise}[:len(args)] {
			*target = s.column(grouped(args[i]))
		}
		for i := range sorted {
			sorted[i] = grouped(sorted[i])
		}
		o := &over{keys: s.columns(keys, grouped), order: s.order(window.OrderClause, sorted), calls: []relation.Call{c}}
		if o.input = s.relation; earlier != nil && slices.Equal(earlier.keys, o.keys) && slices.Equal(earlier.order, o.order) {
			o.calls = append(earlier.calls, c)
		} else if earlier != nil {
			earlier.input, o.input = s.relation, earlier
		}
		s.relation, s.lastOver = o, o
	})
	return relation.Of(c.Result)
}

// completed fills a window in from the one of the WINDOW clause that it names.
func (s *selection) completed(w *nodes.WindowDef, depth int) *nodes.WindowDef {
	name := &w.Refname
	if *name == "" && depth == 0 {
		name = &w.Name
	}
	if *name == "" {
		return w
	}
	for _, item := range items(s.statement.WindowClause) {
		if defined := item.(*nodes.WindowDef); defined.Name == *name && depth < MaxDepth {
			if defined = s.completed(defined, depth+1); name == &w.Name {
				return defined
			}
			own := *w
			if own.PartitionClause = defined.PartitionClause; own.OrderClause == nil {
				own.OrderClause = defined.OrderClause
			}
			return &own
		}
	}
	failAt(name, "there is no window %q", *name)
	return nil
}

func (s *selection) frame(c *relation.Call, w *nodes.WindowDef, terms int) {
	has := func(option int) bool { return w.FrameOptions&option != 0 }
	if has(nodes.FRAMEOPTION_GROUPS | nodes.FRAMEOPTION_END_OFFSET_PRECEDING | nodes.FRAMEOPTION_END_OFFSET_FOLLOWING | nodes.FRAMEOPTION_START_OFFSET_FOLLOWING |
		nodes.FRAMEOPTION_EXCLUDE_CURRENT_ROW | nodes.FRAMEOPTION_EXCLUDE_GROUP | nodes.FRAMEOPTION_EXCLUDE_TIES) {
		failNear("between", "a frame is of ROWS or RANGE, from some way PRECEDING or the CURRENT ROW, to the CURRENT ROW or UNBOUNDED FOLLOWING")
	}
	c.Rows, c.ToEnd = has(nodes.FRAMEOPTION_ROWS), has(nodes.FRAMEOPTION_END_UNBOUNDED_FOLLOWING)
	if has(nodes.FRAMEOPTION_START_CURRENT_ROW) {
		c.Preceding = datum.OfInt(0)
	} else if has(nodes.FRAMEOPTION_START_OFFSET_PRECEDING) && c.Rows {
		c.Preceding = datum.OfInt(max(s.integer(w.StartOffset, "a number of rows"), 0))
	} else if has(nodes.FRAMEOPTION_START_OFFSET_PRECEDING) {
		e := s.expr(w.StartOffset)
		if e.Kind == datum.Text {
			e = widened(e, datum.Interval)
		}
		if c.Preceding = e.Constant; e.Constant.Kind == datum.Null || terms != 1 {
			failNear("range", "a RANGE with a distance needs that to be a constant, and one column in ORDER BY")
		}
	}
}

func unchanged(e *expr) *expr { return e }

func reads(e *expr, columns []*column) bool {
	return slices.ContainsFunc(e.Columns(nil), func(c *column) bool { return slices.Contains(columns, c) })
}
