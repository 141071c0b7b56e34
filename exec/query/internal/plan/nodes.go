package plan

import (
	"time"

	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/query/internal/relation"
)

type (
	column = relation.Column
	expr   = relation.Expr
	step   = relation.Step
)

// node is a relation.
type node interface {
	columns() []*column
	// build adds the bolts that emit what a calc makes of its rows.
	build(b *builder, then relation.Calc) []stream
}

type scan struct {
	table  *Table
	fields []*column
}

// calc has steps that add columns to its input's rows, or drop some rows.
type calc struct {
	input node
	steps []step
}

// union has each branch's rows, in its own columns.
type union struct {
	branches []node
	results  []*column
	// sources has, for each branch, what each result is.
	sources [][]*expr
}

type join struct {
	sides [2]node
	on    []*expr
	outer [2]bool
	mark  *column
}

type group struct {
	input      node
	keys       []*column
	aggregates []relation.Aggregate
	// windows, if set, makes each group one of a window of time too.
	windows *windows
}

// windows is a call of tumble, hop or session.
type windows struct {
	name             *string
	input            node
	time             *column
	size, slide, gap time.Duration
	keys             []*column
	bounds           [2]*column
}

// over adds the results of window functions that have the same partitions and order.
type over struct {
	input node
	keys  []*column
	order relation.Order
	calls []relation.Call
}

func (s *scan) columns() []*column    { return s.fields }
func (u *union) columns() []*column   { return u.results }
func (w *windows) columns() []*column { return append(w.bounds[:], w.input.columns()...) }

func (c *calc) columns() []*column {
	all := append([]*column(nil), c.input.columns()...)
	for _, s := range c.steps {
		if s.Column != nil {
			all = append(all, s.Column)
		}
	}
	return all
}

func (j *join) columns() []*column {
	left := append([]*column(nil), j.sides[0].columns()...)
	if j.mark != nil {
		return append(left, j.mark)
	}
	return append(left, j.sides[1].columns()...)
}

func (g *group) columns() []*column {
	all := append([]*column(nil), g.keys...)
	for _, a := range g.aggregates {
		all = append(all, a.Result)
	}
	return all
}

func (o *over) columns() []*column {
	all := append([]*column(nil), o.input.columns()...)
	for _, c := range o.calls {
		all = append(all, c.Result)
	}
	return all
}

func withSteps(n node, steps ...step) node {
	if c, ok := n.(*calc); ok {
		return &calc{c.input, append(c.steps[:len(c.steps):len(c.steps)], steps...)}
	}
	return &calc{n, steps}
}

func filtered(n node, conditions ...*expr) node {
	for _, condition := range conditions {
		for _, part := range conjuncts(condition) {
			n = withSteps(n, step{Expr: part})
		}
	}
	return n
}

func conjuncts(e *expr) (parts []*expr) {
	if e.Name != relation.And {
		return []*expr{e}
	}
	for _, arg := range e.Args {
		parts = append(parts, conjuncts(arg)...)
	}
	return parts
}

// extended returns a relation that has an expression as a column, and that column.
func extended(n node, e *expr) (node, *column) {
	if e.Column != nil {
		return n, e.Column
	}
	c := newColumn(e.String(), e.Meaning(), e.Kind)
	return withSteps(n, step{Column: c, Expr: e}), c
}

// newColumn shortens its texts, which would otherwise double with each subquery that uses a column twice.
func newColumn(name, meaning string, kind datum.Kind) *column {
	return &column{Name: shortened(name, 60), Meaning: shortened(meaning, 200), Kind: kind}
}
