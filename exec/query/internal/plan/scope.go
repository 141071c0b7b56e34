package plan

import (
	"slices"
	"strings"

	"github.com/pgplex/pgparser/nodes"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/query/internal/relation"
)

// field is a name for a column. One that is hidden needs its table's name, as each side of a USING does.
type field struct {
	table, name string
	column      *column
	hidden      bool
}

// bound is a relation with the names of its columns.
type bound struct {
	node
	fields []field
}

// scope is what a SELECT can name. Outer is that of the one around it.
type scope struct {
	outer  *scope
	fields []field
	with   []*nodes.CommonTableExpr
}

// binder is what all of a query's SELECTs share.
type binder struct {
	*Options
	depth, size int
}

// mostParts bounds a query once its WITH queries have been written out at each use.
const mostParts = 50_000

// descend counts a level, and returns what ends it.
func (b *binder) descend() func() {
	b.spend(1)
	if b.depth++; b.depth > MaxDepth {
		failNear("", "the query is nested more than the limit of %d levels deep", MaxDepth)
	}
	return func() { b.depth-- }
}

func (b *binder) spend(parts int) {
	if b.size += parts; b.size > mostParts {
		failNear("", "the query has more than the limit of %d parts, with each use of a WITH query counted", mostParts)
	}
}

// named prefers the very name. The parser has put unquoted ones in lower case, which a field such as dateTime is not in.
func named[T any](all []T, wanted string, nameOf func(T) string) []T {
	if exact := slices.DeleteFunc(slices.Clone(all), func(each T) bool { return nameOf(each) != wanted }); len(exact) > 0 {
		return exact
	}
	return slices.DeleteFunc(slices.Clone(all), func(each T) bool { return !strings.EqualFold(nameOf(each), wanted) })
}

func (s *scope) of(table string) []field {
	if table == "" {
		return slices.DeleteFunc(slices.Clone(s.fields), func(f field) bool { return f.hidden })
	}
	return named(s.fields, table, func(f field) string { return f.table })
}

// find returns nil if no scope has the field.
func (s *scope) find(table string, name *string) *field {
	for ; s != nil; s = s.outer {
		switch found := named(s.of(table), *name, func(f field) string { return f.name }); {
		case len(found) > 1 && found[0].column != found[1].column:
			failAt(name, "%s is in both %s and %s; put its table before it, as in %[2]s.%[1]s", *name, found[0].table, found[1].table)
		case len(found) > 0:
			return &found[0]
		}
	}
	return nil
}

func (s *scope) names(table string) (names []string) {
	for ; s != nil; s = s.outer {
		for _, f := range s.of(table) {
			names = append(names, f.name)
		}
	}
	return names
}

// reference takes what follows a column as the keys of its map.
func (s *selection) reference(n *nodes.ColumnRef) *expr {
	parts := items(n.Fields)
	first, isName := parts[0].(*nodes.String)
	if !isName {
		failNear("*", "* can stand only by itself in a SELECT, or in count(*)")
	}
	table, name, rest := "", &first.Str, parts[1:]
	if second, ok := parts[min(1, len(parts)-1)].(*nodes.String); ok && len(parts) > 1 && s.names(first.Str) != nil {
		table, name, rest = first.Str, &second.Str, parts[2:]
	}
	f := s.find(table, name)
	if f == nil && table == "" && len(rest) > 0 {
		failAt(name, "there is no table or column %q here; %s", *name, conf.Suggest(*name, s.tables()))
	} else if f == nil {
		failAt(name, "there is no column %q; %s", *name, conf.Suggest(*name, s.names(table)))
	}
	e := s.indirection(relation.Of(f.column), rest)
	if len(rest) > 0 {
		e = applyFunction("value", datum.Function{Takes: "j", Call: func(a []datum.Datum) datum.Datum { return datum.From(a[0].Value()) }}, e)
	}
	s.written[f.column] = name
	return e
}

func (s *scope) tables() (names []string) {
	for _, f := range s.fields {
		if f.table != "" && !slices.Contains(names, f.table) {
			names = append(names, f.table)
		}
	}
	return names
}
