package plan

import (
	"cmp"
	"slices"

	"github.com/pgplex/pgparser/nodes"

	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/query/internal/relation"
)

// selection binds one SELECT. Its relation grows as the clauses are applied in SQL's order.
type selection struct {
	*binder
	*scope
	statement *nodes.SelectStmt
	relation  node
	// clause names the one under way if it may have no aggregate, and plain says that it may have no subquery either.
	clause string
	plain  bool
	// aggregates are of the relation before it is grouped, and later adds what the expressions after that need: subqueries, window functions and sets.
	aggregates []relation.Aggregate
	later      [3][]func(grouped func(*expr) *expr)
	lastOver   *over
	// written has where each column was last named.
	written map[*column]*string
	bound   map[nodes.Node]sized
}

// The parts of later.
const subqueries, windowCalls, sets = 0, 1, 2

type sized struct {
	expr *expr
	size int
}

func (b *binder) newSelection(statement *nodes.SelectStmt, outer *scope) *selection {
	s := &selection{binder: b, scope: &scope{outer: outer}, statement: statement, written: map[*column]*string{}, bound: map[nodes.Node]sized{}}
	if with := statement.WithClause; with != nil && with.Recursive {
		failNear("recursive", "gale's SQL has no WITH RECURSIVE")
	} else if with != nil {
		for _, query := range items(with.Ctes) {
			s.with = append(s.with, query.(*nodes.CommonTableExpr))
		}
	}
	if statement.ValuesLists != nil || statement.IntoClause != nil || statement.LockingClause != nil {
		failNear("values", "gale's SQL has no VALUES, INTO or FOR UPDATE; a small table can be a state spout")
	}
	return s
}

// within returns a selection for plain expressions over some fields.
func (s *selection) within(fields []field, clause string) *selection {
	return &selection{binder: s.binder, scope: &scope{fields: fields}, clause: clause, plain: true, written: map[*column]*string{}, bound: map[nodes.Node]sized{}}
}

// query binds one that names no column of the query around it.
func (b *binder) query(statement *nodes.SelectStmt, outer *scope) bound {
	defer b.descend()()
	s := b.newSelection(statement, outer)
	if correlated := s.begin(); len(correlated) > 0 {
		failNear("where", "a subquery with GROUP BY, LIMIT, UNION or a window function cannot name a column of the query around it; join with it")
	}
	return s.finish()
}

// begin applies FROM and WHERE, and returns those of the conditions that name columns of an outer query.
func (s *selection) begin() (correlated []*expr) {
	var from bound
	if s.statement.Op != nodes.SETOP_NONE {
		from = s.combined()
	} else {
		from = s.from(items(s.statement.FromClause))
	}
	s.relation, s.fields, s.clause = from.node, from.fields, "WHERE"
	for _, condition := range conditionsOf(s.statement.WhereClause) {
		if link, ok := condition.(*nodes.SubLink); ok && link.SubLinkType == int(nodes.ANY_SUBLINK) {
			found := s.quantified(link, true)
			s.relation = filtered(s.relation, found)
			continue
		}
		for _, e := range conjuncts(s.condition(condition)) {
			if e.Within(s.relation.columns()) {
				s.relation = filtered(s.relation, e)
			} else {
				correlated = append(correlated, e)
			}
		}
	}
	return correlated
}

func conditionsOf(n nodes.Node) (all []nodes.Node) {
	both, ok := n.(*nodes.BoolExpr)
	if n == nil {
		return nil
	} else if !ok || both.Boolop != nodes.AND_EXPR {
		return []nodes.Node{n}
	}
	for _, part := range items(both.Args) {
		all = append(all, conditionsOf(part)...)
	}
	return all
}

// target is one of the SELECT's own columns.
type target struct {
	name string
	node nodes.Node
	expr *expr
}

func (s *selection) targets() (all []target) {
	list := items(s.statement.TargetList)
	if s.statement.Op != nodes.SETOP_NONE {
		list = []nodes.Node{&nodes.ResTarget{Val: &nodes.ColumnRef{Fields: &nodes.List{Items: []nodes.Node{&nodes.A_Star{}}}}}}
	}
	for _, item := range list {
		t := item.(*nodes.ResTarget)
		ref, _ := t.Val.(*nodes.ColumnRef)
		if ref == nil || lastName(ref.Fields) != nil {
			all = append(all, target{name: cmp.Or(t.Name, s.nameOf(t.Val)), node: t.Val})
			continue
		}
		table := new(string)
		if parts := items(ref.Fields); len(parts) > 1 {
			table = &parts[0].(*nodes.String).Str
		}
		fields := s.of(*table)
		if len(fields) == 0 {
			failAt(table, "there is no table %q here", *table)
		}
		for _, f := range fields {
			if !f.hidden || f.name != "value" {
				all = append(all, target{name: f.name, expr: relation.Of(f.column)})
			}
		}
	}
	if len(all) == 0 {
		failNear("select", "a SELECT needs some columns")
	}
	return all
}

const unnamed = "?column?"

func (s *selection) nameOf(n nodes.Node) string {
	switch n := n.(type) {
	case *nodes.ColumnRef:
		if found := named(s.fields, *lastName(n.Fields), func(f field) string { return f.name }); len(found) > 0 {
			return found[0].name
		}
		return *lastName(n.Fields)
	case *nodes.FuncCall:
		return *lastName(n.Funcname)
	case *nodes.TypeCast:
		return s.nameOf(n.Arg)
	case *nodes.CaseExpr:
		return "case"
	case *nodes.CoalesceExpr:
		return "coalesce"
	}
	return unnamed
}

// targetFor returns the place of the target that a number or a bare name stands for, or -1.
func (s *selection) targetFor(n nodes.Node, targets []target, inputsFirst bool) int {
	if number, ok := n.(*nodes.A_Const); ok {
		if place := s.integer(number, "a position"); place >= 1 && place <= int64(len(targets)) {
			return int(place - 1)
		}
		failNear(literal(number).String(), "the SELECT has no column %s", literal(number))
	}
	if ref, ok := n.(*nodes.ColumnRef); ok && len(items(ref.Fields)) == 1 && lastName(ref.Fields) != nil {
		if found := named(targets, *lastName(ref.Fields), func(t target) string { return t.name }); len(found) > 0 && (!inputsFirst || s.find("", lastName(ref.Fields)) == nil) {
			return slices.Index(targets, found[0])
		}
	}
	return -1
}

func (s *selection) valueOf(t *target) *expr {
	if t.expr == nil {
		t.expr = s.expr(t.node)
	}
	return t.expr
}

func (s *selection) term(n nodes.Node, targets []target, inputsFirst bool) *expr {
	if i := s.targetFor(n, targets, inputsFirst); i >= 0 {
		return s.valueOf(&targets[i])
	}
	return s.expr(n)
}

// finish applies all that follows WHERE.
func (s *selection) finish() bound {
	statement, targets := s.statement, s.targets()
	var keys, having, distinctOn, sorted []*expr
	s.clause = "GROUP BY"
	for _, n := range items(statement.GroupClause) {
		keys = append(keys, s.term(n, targets, true))
	}
	s.clause = ""
	for i := range targets {
		s.valueOf(&targets[i])
	}
	if statement.HavingClause != nil {
		having = conjuncts(s.condition(statement.HavingClause))
	}
	for _, n := range items(statement.DistinctClause) {
		if n != nil {
			distinctOn = append(distinctOn, s.term(n, targets, false))
		}
	}
	for _, n := range items(statement.SortClause) {
		sorted = append(sorted, s.term(n.(*nodes.SortBy).Node, targets, false))
	}

	grouped := s.grouped(keys, having != nil)
	for part, all := range s.later {
		for _, add := range all {
			add(grouped)
		}
		for i := 0; part == subqueries && i < len(having); i++ {
			s.relation = filtered(s.relation, grouped(having[i]))
		}
	}
	var result bound
	var columns []*column
	for _, t := range targets {
		e := grouped(t.expr)
		c := s.column(e)
		if e.Column == nil && t.name != unnamed || slices.ContainsFunc(s.aggregates, func(a relation.Aggregate) bool { return a.Result == c }) {
			c.Name = t.name
		}
		result.fields, columns = append(result.fields, field{name: t.name, column: c}), append(columns, c)
	}
	for i, e := range sorted {
		if sorted[i] = grouped(e); slices.ContainsFunc(targets, func(t target) bool { return t.expr.Same(e) }) {
			sorted[i] = relation.Of(columns[slices.IndexFunc(targets, func(t target) bool { return t.expr.Same(e) })])
		}
	}
	s.limit(columns, s.columns(distinctOn, grouped), s.order(statement.SortClause, sorted))
	result.node = s.relation
	return result
}

// column makes an expression one of the relation's.
func (s *selection) column(e *expr) (c *column) {
	if !e.Within(s.relation.columns()) {
		failNear(e.String(), "%s names a column of the query around it, which a subquery may do only in its WHERE", e)
	} else if steps, ok := s.relation.(*calc); ok && e.Column == nil {
		if i := slices.IndexFunc(steps.steps, func(earlier step) bool { return earlier.Column != nil && !earlier.Unnests && earlier.Expr.Same(e) }); i >= 0 {
			return steps.steps[i].Column
		}
	}
	s.relation, c = extended(s.relation, e)
	return c
}

func (s *selection) columns(exprs []*expr, grouped func(*expr) *expr) (columns []*column) {
	for _, e := range exprs {
		columns = relation.Of(s.column(grouped(e))).Columns(columns)
	}
	return columns
}

func (s *selection) order(clause *nodes.List, exprs []*expr) (order relation.Order) {
	for i, n := range items(clause) {
		order = append(order, termOf(n.(*nodes.SortBy), s.column(exprs[i])))
	}
	return order
}

func termOf(by *nodes.SortBy, c *column) relation.Term {
	descending := by.SortbyDir == nodes.SORTBY_DESC
	return relation.Term{Column: c, Descending: descending, NullsFirst: by.SortbyNulls == nodes.SORTBY_NULLS_FIRST || by.SortbyNulls == nodes.SORTBY_NULLS_DEFAULT && descending}
}

// limit applies DISTINCT, and then ORDER BY with LIMIT.
func (s *selection) limit(columns, distinctOn []*column, order relation.Order) {
	statement, number := s.statement, func(keys []*column, function string) *expr {
		result := newColumn(function, function+" by "+order.Meaning(), datum.Int)
		s.relation = &over{input: s.relation, keys: keys, order: order, calls: []relation.Call{{Function: function, Result: result}}}
		return relation.Of(result)
	}
	if one := constant(datum.OfInt(1)); distinctOn != nil {
		first := apply("<=", number(distinctOn, relation.RowNumber), one)
		s.relation = filtered(s.relation, first)
	} else if statement.DistinctClause != nil {
		if slices.ContainsFunc(order, func(t relation.Term) bool { return !slices.Contains(columns, t.Column) }) {
			failNear("order", "with DISTINCT, all that ORDER BY names must be selected")
		}
		s.relation = &group{input: s.relation, keys: unique(columns)}
	}
	if statement.LimitCount == nil {
		if statement.LimitOffset != nil || order != nil && distinctOn == nil {
			failNear(map[bool]string{true: "order", false: "offset"}[order != nil], "a stream's rows are in no order, so ORDER BY and OFFSET need a LIMIT; or sort where the rows are read")
		}
		return
	}
	count, offset := s.integer(statement.LimitCount, "LIMIT"), int64(0)
	if statement.LimitOffset != nil {
		offset = s.integer(statement.LimitOffset, "OFFSET")
	}
	if min(count, offset) < 0 || max(count, offset) > 1<<40 || offset > 0 && statement.LimitOption == nodes.LIMIT_OPTION_WITH_TIES {
		failNear("limit", "LIMIT and OFFSET must not be negative, and WITH TIES takes no OFFSET")
	}
	position := number(nil, map[bool]string{true: relation.Rank, false: relation.RowNumber}[statement.LimitOption == nodes.LIMIT_OPTION_WITH_TIES])
	if s.relation = filtered(s.relation, apply("<=", position, constant(datum.OfInt(offset+count)))); offset > 0 {
		s.relation = filtered(s.relation, apply(">", position, constant(datum.OfInt(offset))))
	}
}

func unique(columns []*column) (each []*column) {
	for _, c := range columns {
		each = relation.Of(c).Columns(each)
	}
	return each
}

// combined binds UNION, INTERSECT or EXCEPT. The last two count each row's copies on each side.
func (s *selection) combined() (all bound) {
	statement, u := s.statement, &union{}
	word := map[nodes.SetOperation]string{nodes.SETOP_UNION: "union", nodes.SETOP_INTERSECT: "intersect", nodes.SETOP_EXCEPT: "except"}[statement.Op]
	sides := [2]bound{s.query(statement.Larg, s.withOnly()), s.query(statement.Rarg, s.withOnly())}
	if len(sides[0].fields) != len(sides[1].fields) {
		failNear(word, "the sides of a %s must have as many columns, and these have %d and %d", word, len(sides[0].fields), len(sides[1].fields))
	} else if statement.All && word != "union" {
		failNear(word, "gale's SQL has %s without ALL only", word)
	}
	u.branches, u.sources = []node{sides[0].node, sides[1].node}, make([][]*expr, 2)
	add := func(name string, pair ...*expr) *column {
		c := newColumn(name, pair[0].Meaning()+" or "+pair[1].Meaning(), commonKind(pair))
		c.Untyped, u.results = c.Kind == datum.Null && slices.ContainsFunc(pair, isUntyped), append(u.results, c)
		for i, e := range pair {
			u.sources[i] = append(u.sources[i], widened(alike(e, pair), c.Kind))
		}
		return c
	}
	for i, f := range sides[0].fields {
		c := add(f.name, relation.Of(f.column), relation.Of(sides[1].fields[i].column))
		c.EventTime, all.fields = f.column.EventTime && sides[1].fields[i].column.EventTime, append(all.fields, field{name: f.name, column: c})
	}
	if all.node = u; statement.All {
		return all
	}
	g := &group{input: u, keys: slices.Clone(u.results)}
	if all.node = g; word == "union" {
		return all
	}
	for i, side := range []*column{add("left", truth, null), add("right", null, truth)} {
		copies := newColumn(side.Name+" rows", "count of "+side.Meaning, datum.Int)
		g.aggregates = append(g.aggregates, relation.Aggregate{Function: relation.Count, Of: side, Result: copies})
		all.node = filtered(all.node, negatedIf(i == 1 && word == "except", apply(">", relation.Of(copies), constant(datum.OfInt(0)))))
	}
	return all
}
