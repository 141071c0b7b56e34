package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/pgplex/pgparser/nodes"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/query/internal/relation"
)

var kinds = map[conf.Type]datum.Kind{conf.BoolType: datum.Bool, conf.IntType: datum.Int, conf.DecimalType: datum.Decimal, conf.FloatType: datum.Float, conf.TimeType: datum.Time}

func (s *selection) from(list []nodes.Node) (all bound) {
	if len(list) == 0 {
		failNear("select", "a SELECT needs a FROM, since its rows come from the bolt's inputs")
	}
	all = s.source(list[0])
	for _, n := range list[1:] {
		all = s.joined(all, &nodes.JoinExpr{Jointype: nodes.JOIN_INNER, Rarg: n})
	}
	return all
}

func (s *selection) source(n nodes.Node) bound {
	defer s.descend()()
	switch n := n.(type) {
	case *nodes.RangeVar:
		return aliased(s.table(n.Schemaname, &n.Relname), n.Alias)
	case *nodes.RangeSubselect:
		if n.Lateral {
			failNear("lateral", "gale's SQL has no LATERAL subquery; join on the condition, and take the first rows with row_number")
		}
		return aliased(s.query(n.Subquery.(*nodes.SelectStmt), s.withOnly()), cmp.Or(n.Alias, &nodes.Alias{}))
	case *nodes.JoinExpr:
		return aliased(s.joined(s.source(n.Larg), n), n.Alias)
	case *nodes.RangeFunction:
		if call := callOf(n); call != nil && windowFunctions[*lastName(call.Funcname)] != "" {
			return aliased(s.windows(call), n.Alias)
		} else if call != nil {
			failAt(lastName(call.Funcname), "a function that begins a FROM is tumble, hop or session; put unnest and its like after a table and a comma")
		}
	}
	failNear("from", "a FROM takes inputs, subqueries, joins, unnest, and tumble, hop and session")
	return bound{}
}

// withOnly returns a scope that has the WITH queries of this one, and no columns.
func (s *scope) withOnly() *scope {
	if s == nil {
		return nil
	}
	return &scope{outer: s.outer.withOnly(), with: s.with}
}

func callOf(n *nodes.RangeFunction) *nodes.FuncCall {
	call, _ := items(items(n.Functions)[0])[0].(*nodes.FuncCall)
	return call
}

func aliased(b bound, alias *nodes.Alias) bound {
	if alias == nil {
		return b
	}
	b.fields = (&scope{fields: b.fields}).of("")
	if len(items(alias.Colnames)) > len(b.fields) {
		failAt(&alias.Aliasname, "%s has only %d columns", alias.Aliasname, len(b.fields))
	}
	for i := range b.fields {
		if b.fields[i].table = alias.Aliasname; i < len(items(alias.Colnames)) {
			b.fields[i].name = items(alias.Colnames)[i].(*nodes.String).Str
		}
	}
	return b
}

// table finds a WITH query or an input. A stream other than the default one is written after its component and a dot.
func (s *selection) table(component string, name *string) (b bound) {
	var known []string
	for in := s.scope; in != nil && component == ""; in = in.outer {
		for i, with := range slices.Backward(in.with) {
			if known = append(known, with.Ctename); with.Ctename == *name {
				query, isSelect := with.Ctequery.(*nodes.SelectStmt)
				if !isSelect {
					failAt(&with.Ctename, "a WITH query must be a SELECT")
				}
				return aliased(s.query(query, &scope{outer: in.outer.withOnly(), with: in.with[:i]}), &nodes.Alias{Aliasname: *name, Colnames: with.Aliascolnames})
			}
		}
	}
	wanted := *name
	if component != "" {
		wanted = component + "." + wanted
	}
	found := named(s.Tables, wanted, func(t *Table) string { return t.Name })
	if len(found) == 0 {
		for _, t := range s.Tables {
			known = append(known, t.Name)
		}
		failAt(name, "there is no table %q: a table is a component with a stream to this bolt, in double quotes if its id has a hyphen; %s", wanted, conf.Suggest(wanted, known))
	}
	t, read := found[0], &scan{table: found[0]}
	for _, f := range t.Stream.FieldNames() {
		c := &column{Name: f, Meaning: t.Name + "." + f, Kind: kinds[t.Types[f]], Type: t.Types[f], EventTime: t.Time == f}
		read.fields, b.fields = append(read.fields, c), append(b.fields, field{table: *name, name: f, column: c})
	}
	s.spend(len(b.fields))
	b.node, t.used = read, true
	return b
}

func (s *selection) joined(left bound, n *nodes.JoinExpr) bound {
	if f, ok := n.Rarg.(*nodes.RangeFunction); ok && callOf(f) != nil && windowFunctions[*lastName(callOf(f).Funcname)] == "" {
		return s.unnested(left, f, n)
	}
	right := s.source(n.Rarg)
	j := &join{sides: [2]node{left.node, right.node}, outer: [2]bool{n.Jointype == nodes.JOIN_LEFT || n.Jointype == nodes.JOIN_FULL, n.Jointype == nodes.JOIN_RIGHT || n.Jointype == nodes.JOIN_FULL}}
	both := bound{j, slices.Concat(left.fields, right.fields)}
	if n.IsNatural {
		failNear("natural", "a NATURAL join would change with its inputs' fields; name them with USING")
	} else if n.Quals != nil {
		j.on = conjuncts(s.within(both.fields, "a join's condition").condition(n.Quals))
	}
	var shared []field
	for _, item := range items(n.UsingClause) {
		var pair [2]*expr
		for i, side := range []bound{left, right} {
			name := &item.(*nodes.String).Str
			f := (&scope{fields: side.fields}).find("", name)
			if f == nil {
				failAt(name, "both sides of the join must have the column %q", *name)
			}
			pair[i] = relation.Of(f.column)
			for k := range both.fields {
				both.fields[k].hidden = both.fields[k].hidden || both.fields[k] == *f
			}
		}
		either := field{name: item.(*nodes.String).Str, column: pair[0].Column}
		if j.on = append(j.on, apply("=", pair[0], pair[1])); j.outer[1] {
			both.node, either.column = extended(both.node, coalesce(pair[0], pair[1]))
		}
		shared = append(shared, either)
	}
	both.fields = append(shared, both.fields...)
	return both
}

func (s *selection) unnested(left bound, f *nodes.RangeFunction, n *nodes.JoinExpr) bound {
	name, in := lastName(callOf(f).Funcname), s.within(left.fields, "a FROM")
	if _, isSet := datum.Sets[*name]; !isSet {
		failAt(name, "%s gives no rows, so it cannot stand in a FROM; unnest, jsonb_array_elements and regexp_split_to_table do", *name)
	} else if f.Ordinality || n.Jointype != nodes.JOIN_INNER && n.Jointype != nodes.JOIN_LEFT || n.UsingClause != nil {
		failAt(name, "%s takes a comma, JOIN or LEFT JOIN … ON true, and no WITH ORDINALITY", *name)
	}
	each, alias := in.set(name, in.exprs(callOf(f).Args)), cmp.Or(f.Alias, &nodes.Alias{Aliasname: *name})
	item := aliased(bound{fields: []field{{name: alias.Aliasname, column: each.Column}}}, alias).fields
	if *name != "unnest" && alias.Colnames == nil { // what PostgreSQL's JSON functions call it
		item = append(item, field{table: alias.Aliasname, name: "value", column: each.Column, hidden: true})
	}
	each.Column.Name = item[0].name
	all := bound{fields: slices.Concat(left.fields, item)}
	on := truth
	if n.Quals != nil {
		on = s.within(all.fields, "a join's condition").condition(n.Quals)
	}
	if n.Jointype == nodes.JOIN_LEFT {
		if !on.Same(truth) {
			failAt(name, "a LEFT JOIN with %s must be ON true", *name)
		}
		each.Expr = cases(apply(">", apply("cardinality", each.Expr), constant(datum.OfInt(0))), each.Expr, apply("array", null))
	}
	all.node = filtered(withSteps(left.node, each), on)
	return all
}

// set returns the step of a function that gives rows.
func (s *selection) set(name *string, args []*expr) step {
	if datum.Sets[*name].With(len(args)) == nil {
		failAt(name, "%s does not take %d arguments", *name, len(args))
	}
	array := applyFunction(*name, datum.Sets[*name], args...)
	return step{Column: newColumn(*name, array.Meaning(), datum.Null), Expr: array, Unnests: true}
}

var windowFunctions = map[string]string{"tumble": "tumble(TABLE, TIME, SIZE)", "hop": "hop(TABLE, TIME, SLIDE, SIZE)", "session": "session(TABLE, TIME, GAP, KEY…)"}

func (s *selection) windows(call *nodes.FuncCall) bound {
	name, args := lastName(call.Funcname), items(call.Args)
	var table *nodes.ColumnRef
	if len(args) == 3 && *name == "tumble" || len(args) == 4 && *name == "hop" || len(args) >= 3 && *name == "session" {
		table, _ = args[0].(*nodes.ColumnRef)
	}
	if table == nil || lastName(table.Fields) == nil {
		failAt(name, "write it as %s, where TABLE is an input or a WITH query, and a length is such as interval '10 seconds'", windowFunctions[*name])
	}
	b := s.table("", lastName(table.Fields))
	values := s.within(b.fields, "a FROM").exprs(&nodes.List{Items: args[1:]})
	length := func(e *expr) (d time.Duration) {
		if err := datum.Try(func() { d = e.Constant.Duration() }); err != nil {
			failAt(name, "in %s: %v", *name, err)
		} else if d <= 0 {
			failAt(name, "%s is no length of time above 0, such as interval '10 seconds'", e)
		}
		return d
	}
	w := &windows{name: name}
	switch *name {
	case "session":
		w.gap = length(values[1])
		for _, key := range values[2:] {
			var c *column
			b.node, c = extended(b.node, key)
			w.keys = append(w.keys, c)
		}
	default:
		if w.slide, w.size = length(values[1]), length(values[len(values)-1]); w.size < w.slide || w.size/w.slide > mostHops {
			failAt(name, "the size comes after the slide, and must be from 1 to %d times as long", mostHops)
		}
	}
	w.input, w.time = extended(b.node, values[0])
	for i, edge := range []string{"window_start", "window_end"} {
		w.bounds[i] = newColumn(edge, edge+" of "+(&expr{Name: *name, Args: values}).Meaning(), datum.Time)
		w.bounds[i].Type = conf.TimeType
		b.fields = append(b.fields, field{table: b.fields[0].table, name: edge, column: w.bounds[i]})
	}
	return bound{w, b.fields}
}

// mostHops bounds the windows that one row is in.
const mostHops = 100_000
