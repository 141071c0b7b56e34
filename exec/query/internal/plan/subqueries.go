package plan

import (
	"slices"

	"github.com/pgplex/pgparser/nodes"

	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/query/internal/relation"
)

// A subquery becomes a join, on those of its conditions that name the outer query's columns.

func (s *selection) subquery(n *nodes.SubLink) *expr {
	if s.plain {
		failNear("select", "%s can have no subquery; put it in the WHERE", s.clause)
	}
	switch nodes.SubLinkType(n.SubLinkType) {
	case nodes.EXISTS_SUBLINK:
		rows, _, on := s.rowsOf(n)
		return s.marked(rows, on)
	case nodes.ANY_SUBLINK, nodes.ALL_SUBLINK:
		return s.quantified(n, false)
	case nodes.EXPR_SUBLINK:
		return s.scalar(n)
	}
	failNear("array", "gale's SQL has no ARRAY(SELECT …)")
	return nil
}

// attach joins the relation with another: at once, or if the expression under way is of groups, once there are those.
func (s *selection) attach(j *join) {
	add := func(grouped func(*expr) *expr) {
		for i := range j.on {
			if j.on[i] = grouped(j.on[i]); !j.on[i].Within(slices.Concat(s.relation.columns(), j.sides[1].columns())) {
				failNear(j.on[i].String(), "%s names a column of a query further out than the next; join with that", j.on[i])
			}
		}
		j.sides[0], s.relation = s.relation, j
	}
	if s.clause != "" {
		add(unchanged)
	} else {
		s.later[subqueries] = append(s.later[subqueries], add)
	}
}

// marked is whether any of some rows meets the conditions.
func (s *selection) marked(rows node, on []*expr) *expr {
	mark := newColumn("exists", "exists "+and(on...).Meaning(), datum.Bool)
	right := rows.columns()
	used := slices.DeleteFunc(and(on...).Columns(nil), func(c *column) bool { return !slices.Contains(right, c) })
	if len(used) == 0 { // one row is then as good as many
		var one *column
		rows, one = extended(rows, truth)
		rows = &group{input: rows, keys: []*column{one}}
	}
	s.attach(&join{sides: [2]node{nil, rows}, on: slices.Clone(on), mark: mark})
	return relation.Of(mark)
}

// isSimple reports whether a subquery's conditions can be taken out of it.
func isSimple(statement *nodes.SelectStmt) bool {
	return statement.Op == nodes.SETOP_NONE && statement.GroupClause == nil && statement.HavingClause == nil && statement.LimitCount == nil &&
		statement.SortClause == nil && !slices.ContainsFunc(items(statement.DistinctClause), func(on nodes.Node) bool { return on != nil })
}

// opened binds a subquery as far as its first column, unless that has to be worked out as a whole. Its aggregates are left to be grouped.
func (s *selection) opened(n *nodes.SubLink) (sub *selection, value *expr, correlated []*expr) {
	statement := n.Subselect.(*nodes.SelectStmt)
	sub = s.newSelection(statement, s.scope)
	correlated = sub.begin()
	var count int
	if len(correlated) == 0 {
		whole := sub.finish()
		sub = &selection{binder: s.binder, relation: whole.node}
		value, count = relation.Of(whole.fields[0].column), len(whole.fields)
	} else {
		targets := sub.targets()
		sub.clause = ""
		value, count = sub.valueOf(&targets[0]), len(targets)
		if !isSimple(statement) || len(slices.Concat(sub.later[:]...)) > 0 {
			failNear("select", "a subquery with GROUP BY, LIMIT, a window function or a subquery among its columns cannot name a column of the query around it; join with it")
		}
	}
	if count != 1 && nodes.SubLinkType(n.SubLinkType) != nodes.EXISTS_SUBLINK {
		failNear("select", "a subquery that gives a value must have one column, and this has %d", count)
	}
	return sub, value, correlated
}

func (s *selection) rowsOf(n *nodes.SubLink) (rows node, value *expr, correlated []*expr) {
	sub, value, correlated := s.opened(n)
	if sub.aggregates != nil {
		failNear("select", "a subquery of EXISTS or IN cannot both aggregate and name a column of the query around it; compare with it as a value")
	}
	return sub.relation, value, correlated
}

// quantified binds IN, ANY or ALL. With onlyTruth, null need not be told from false.
func (s *selection) quantified(n *nodes.SubLink, onlyTruth bool) *expr {
	operator, all := new("="), nodes.SubLinkType(n.SubLinkType) == nodes.ALL_SUBLINK
	if n.OperName != nil {
		operator = lastName(n.OperName)
	}
	s.comparison(operator)
	needle := s.expr(n.Testexpr)
	exists := func(condition func(value *expr) *expr) *expr {
		rows, value, correlated := s.rowsOf(n)
		own, on := rows.columns(), correlated
		if e := condition(value); e.Within(own) {
			rows = filtered(rows, e)
		} else {
			on = append(on, e)
		}
		return s.marked(rows, on)
	}
	decided := exists(func(value *expr) *expr {
		if all && *operator == "<>" {
			return apply("=", needle, value)
		}
		return negatedIf(all, apply(*operator, needle, value))
	})
	if onlyTruth {
		return decided
	}
	unknown := or(exists(isNull), and(isNull(needle), exists(func(*expr) *expr { return truth })))
	return cases(decided, negatedIf(all, truth), unknown, null, negatedIf(!all, truth))
}

var onlyRow = datum.Function{Takes: "??", Call: func(a []datum.Datum) datum.Datum {
	if a[0].Int() > 1 {
		datum.Fail("more than one row returned by a subquery used as an expression")
	}
	return a[1]
}}

// scalar groups the subquery by what it is compared with, so that each outer row meets one row at most.
func (s *selection) scalar(n *nodes.SubLink) *expr {
	sub, value, correlated := s.opened(n)
	if g := groupOf(sub.relation); len(correlated) == 0 && g != nil && len(g.keys) == 0 {
		s.attach(&join{sides: [2]node{nil, sub.relation}, outer: [2]bool{true}})
		return value
	} else if sub.aggregates == nil {
		kind, rows := value.Kind, relation.Of(sub.aggregate(relation.Count, truth, false))
		if correlated != nil && sub.statement.DistinctClause != nil {
			failNear("distinct", "a subquery that gives a value cannot both have DISTINCT and name a column of the query around it; use min or max")
		}
		value = applyFunction("only", onlyRow, rows, relation.Of(sub.aggregate(relation.Min, value, false)))
		value.Kind = kind
	}
	var keys []*column
	j, own := &join{outer: [2]bool{true}}, sub.relation.columns()
	for _, e := range correlated {
		inner := slices.IndexFunc(e.Args, func(arg *expr) bool { return arg.Within(own) })
		if !reads(e, own) {
			j.on = append(j.on, e)
			continue
		} else if e.Name != "=" || inner < 0 || reads(e.Args[1-inner], own) {
			failNear(e.Name, "a subquery that gives a value can be tied to the query around it only by =, and %s is not; join and group instead", e)
		}
		key := sub.column(e.Args[inner])
		keys, j.on = append(keys, key), append(j.on, apply("=", e.Args[1-inner], relation.Of(key)))
	}
	j.sides[1] = &group{input: sub.relation, keys: unique(keys), aggregates: sub.aggregates}
	s.attach(j)
	return rewritten(value, func(part *expr) *expr {
		if slices.Contains(own, part.Column) {
			failAt(sub.written[part.Column], "the column %s must be within an aggregate", part.Column.Name)
		} else if slices.ContainsFunc(sub.aggregates, func(a relation.Aggregate) bool { return a.Result == part.Column && a.Function == relation.Count }) {
			return coalesce(part, constant(datum.OfInt(0)))
		}
		return nil
	})
}

// groupOf returns the group that a relation has a row for each row of, at most, or nil.
func groupOf(n node) *group {
	if c, ok := n.(*calc); ok && !slices.ContainsFunc(c.steps, func(s step) bool { return s.Unnests }) {
		n = c.input
	}
	g, _ := n.(*group)
	return g
}
