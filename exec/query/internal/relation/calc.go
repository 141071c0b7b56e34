package relation

import (
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/tuple"
)

// Step adds a column to each row or, with none, drops the rows for which its expression is not true.
type Step struct {
	Column *Column
	Expr   *Expr
	// Unnests means that the expression is an array, and that there is a row for each item.
	Unnests bool
}

// Calc is what is done to each row alone: some steps, and then a choice of columns, which are emitted as these fields.
type Calc struct {
	Steps  []Step
	Out    []*Column
	Fields []string
}

// After returns the calc with more steps before its own.
func (c Calc) After(steps ...Step) Calc {
	c.Steps = slices.Concat(steps, c.Steps)
	return c
}

// Pruned returns it without the steps whose columns nothing uses, and the columns that it needs of its input.
func (c Calc) Pruned() (_ Calc, needs []*Column) {
	for _, column := range c.Out {
		needs = Of(column).Columns(needs)
	}
	var steps []Step
	for _, s := range slices.Backward(c.Steps) {
		if s.Column == nil || s.Unnests || slices.Contains(needs, s.Column) {
			steps, needs = append(steps, s), s.Expr.Columns(slices.DeleteFunc(needs, func(c *Column) bool { return c == s.Column }))
		}
	}
	slices.Reverse(steps)
	c.Steps = steps
	return c, needs
}

// Types returns those of its fields that are known.
func (c Calc) Types() conf.Types {
	types := conf.Types{}
	for i, column := range c.Out {
		if column.Type != "" {
			types[c.Fields[i]] = column.Type
		}
	}
	return types
}

// Lines describes its steps.
func (c Calc) Lines() (lines []string) {
	for _, s := range c.Steps {
		switch {
		case s.Column == nil:
			lines = append(lines, "where "+s.Expr.String())
		case s.Column.Name == s.Expr.String():
		case s.Unnests:
			lines = append(lines, "a row for each "+s.Column.Name+" in "+s.Expr.String())
		default:
			lines = append(lines, s.Column.Name+" is "+s.Expr.String())
		}
	}
	return lines
}

func (c Calc) meaning() string {
	parts := []string{meaningOf(c.Out)}
	for _, s := range c.Steps {
		if s.Column == nil || s.Unnests {
			parts = append(parts, s.Expr.Meaning())
		}
	}
	return strings.Join(parts, " where ")
}

func meaningOf(columns []*Column) string {
	var parts []string
	for _, c := range columns {
		parts = append(parts, c.Meaning)
	}
	return strings.Join(parts, ", ")
}

// mostRows bounds what one input may become, in bytes, since its rows are all worked out before the first is emitted.
const mostRows = 4 * tuple.MaxSize

// program is a task's Calc. Its caller fills the start of row.
type program struct {
	compiler
	row    []datum.Datum
	inputs []*Column
	// first takes the row through the steps, and last is called for each result, whose columns are at places.
	first, last func()
	places      []int
	results     []tuple.Row
	size        int
}

func (c Calc) compile(inputs []*Column) *program {
	p := &program{compiler: compiler{layout: slices.Clone(inputs)}, inputs: inputs}
	for _, s := range c.Steps {
		if p.count(s.Expr); s.Column != nil {
			p.layout = append(p.layout, s.Column)
		}
	}
	p.row, p.places, p.last = make([]datum.Datum, len(p.layout)), placesOf(c.Out, p.layout), p.addResult
	steps := func() { p.last() }
	for _, s := range slices.Backward(c.Steps) {
		steps = p.step(s, p.compile(s.Expr), slices.Index(p.layout, s.Column), steps)
	}
	p.first = func() {
		p.turn++
		steps()
	}
	return p
}

func (p *program) addResult() {
	p.results = slices.Grow(p.results, 1)[:len(p.results)+1]
	result := p.results[len(p.results)-1].Reset()
	for _, at := range p.places {
		p.row[at].AppendTo(result)
	}
	encoded, _ := result.Encoded() // an emit reports that
	if p.size += len(encoded) + 16; p.size > mostRows {
		datum.Fail("it gives rows of more than %d MiB in all", mostRows>>20)
	}
}

func placesOf(columns, layout []*Column) (places []int) {
	for _, c := range columns {
		places = append(places, slices.Index(layout, c))
	}
	return places
}

func (p *program) step(s Step, evaluate Evaluator, at int, next func()) func() {
	switch {
	case s.Column == nil:
		return func() {
			if holds(evaluate, p.row) {
				next()
			}
		}
	case s.Unnests:
		return func() {
			for _, p.row[at] = range evaluate(p.row).Items() {
				p.turn++
				next()
			}
		}
	}
	return func() {
		p.row[at] = *evaluate(p.row)
		next()
	}
}

// run returns the row's results, which are good until the next run. With an error there are none.
func (p *program) run() ([]tuple.Row, error) {
	p.results, p.size = p.results[:0], 0
	if err := datum.Try(p.first); err != nil {
		return nil, err
	}
	return p.results, nil
}

// decode fills a row from an encoded tuple. It leaves null what that lacks.
func decode(row []datum.Datum, encoded string) {
	for i := range row {
		var v tuple.Value
		v, encoded = tuple.Cut(encoded)
		row[i].Read(v)
	}
}

func encode(row []datum.Datum) string {
	var built tuple.Row
	for i := range row {
		row[i].AppendTo(&built)
	}
	encoded, _ := built.Encoded() // only Row.Any can fail
	return string(encoded)
}
