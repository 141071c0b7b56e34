package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/query/internal/relation"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/window"
)

type stream = topology.Stream[topology.Tuple]

// Table is an input. Time is its field of event time, if it has one.
type Table struct {
	Name   string
	Stream stream
	Types  conf.Types
	Time   string
	used   bool
}

// Options are what a query is planned with.
type Options struct {
	Topology    *topology.Topology
	ID          string
	Parallelism int
	Tables      []*Table
	Functions   map[string]datum.Function
	// Lag is nil where no watermark may be used.
	Lag  *time.Duration
	Idle time.Duration
}

// Add adds a query's bolts, and returns them with the last, which has the id, at the end.
func Add(text string, options Options) (bolts []*relation.Bolt, err error) {
	statement, err := parse(text)
	if err != nil {
		return nil, err
	}
	defer func() {
		r := recover()
		if m, ok := r.(mistake); ok {
			bolts, err = nil, m.locate(text, statement)
		} else if r != nil {
			panic(r)
		}
	}()
	result, then := (&binder{Options: &options}).query(statement, nil), relation.Calc{}
	for i, f := range result.fields {
		if f.name == unnamed {
			f.name = fmt.Sprint("column", i+1)
		}
		if slices.Contains(then.Fields, f.name) {
			failNear(f.name, "two of the query's columns are named %s; give one another name with AS", f.name)
		}
		then.Out, then.Fields = append(then.Out, f.column), append(then.Fields, f.name)
	}
	for _, t := range options.Tables {
		if !t.used {
			failNear("from", "the query does not read its input %s", t.Name)
		}
	}
	b := &builder{Options: &options, named: map[string]int{}}
	if _, branches := bare(result.node).(*union); branches {
		b.scanOf(result.node, then)
	} else {
		result.build(b, then)
	}
	b.bolts[len(b.bolts)-1].Typed(func([]conf.Types) (conf.Types, error) { return then.Types(), nil })
	return b.bolts, nil
}

func bare(n node) node {
	switch n := n.(type) {
	case *calc:
		return bare(n.input)
	case *windows:
		return bare(n.input)
	}
	return n
}

type builder struct {
	*Options
	bolts []*relation.Bolt
	// named counts the ids of each kind.
	named map[string]int
}

// stage names the next bolt from the top. The first has the query's own id.
func (b *builder) stage(kind string, then relation.Calc, keyed bool) (_ relation.Stage, needs []*column) {
	s := relation.Stage{Topology: b.Topology, ID: b.ID, Parallelism: b.Parallelism}
	if b.named[""]++; b.named[""] > MaxOperators {
		failNear("", "the query needs more than the limit of %d bolts", MaxOperators)
	} else if b.named[""] > 1 {
		s.ID += "." + kind
		if b.named[kind]++; b.named[kind] > 1 {
			s.ID += fmt.Sprint("-", b.named[kind])
		}
	}
	if !keyed {
		s.Parallelism = 1
	}
	s.Then, needs = then.Pruned()
	return s, needs
}

// input builds a stage's input, which has the keys and then the other columns, and returns how those are grouped.
func (b *builder) input(s *relation.Stage, n node, keys, others []*column) (inputs []topology.Input[topology.Tuple]) {
	s.In = slices.Concat(keys, slices.DeleteFunc(unique(others), func(c *column) bool { return slices.Contains(keys, c) }))
	if len(s.In) == 0 { // a tuple has some field
		var one *column
		n, one = extended(n, truth)
		s.In = []*column{one}
	}
	fields := fieldsOf(s.In)
	s.Key = fields[:len(keys)]
	return groupedBy(n.build(b, relation.Calc{Out: s.In, Fields: fields}), s.Key)
}

func groupedBy(streams []stream, key []string) (inputs []topology.Input[topology.Tuple]) {
	for _, s := range streams {
		if len(key) == 0 {
			inputs = append(inputs, s.Global())
		} else {
			inputs = append(inputs, s.Fields(key...))
		}
	}
	return inputs
}

// fieldsOf gives columns names that differ, also from some that are taken.
func fieldsOf(columns []*column, taken ...string) (fields []string) {
	for _, c := range columns {
		name := strings.TrimLeft(c.Name, "_")
		for n := 2; name == "" || slices.Contains(fields, name) || slices.Contains(taken, name); n++ {
			name = fmt.Sprint(strings.TrimLeft(c.Name, "_"), "_", n)
		}
		fields = append(fields, name)
	}
	return fields
}

// added notes a bolt with what it does, and then what its calc does.
func (b *builder) added(bolt *relation.Bolt, s relation.Stage, does ...string) []stream {
	b.bolts = append(b.bolts, bolt.Does(slices.Concat(does, s.Then.Lines())...))
	return []stream{bolt.Stream}
}

func grows(what, cure string) string {
	return "keeps " + what + ", so its state grows without bound; " + cure
}

func namesOf(columns []*column) string { return strings.Join(fieldsOf(columns), ", ") }

func by(keys []*column) string {
	if len(keys) == 0 {
		return ""
	}
	return " by " + namesOf(keys)
}

func (c *calc) build(b *builder, then relation.Calc) []stream {
	return c.input.build(b, then.After(c.steps...))
}

func (n *scan) build(b *builder, then relation.Calc) []stream {
	if n.table.Stream.Records() {
		failNear(n.table.Name, "%s is a state spout, which can only be on the right of a JOIN or a LEFT JOIN, or in EXISTS or IN", n.table.Name)
	}
	s, _ := b.stage(n.table.Name, then, true)
	s.In = n.fields
	return b.added(relation.AddScan(s, forwarded(s)).From(n.table.Stream.None()), s)
}

// forwarded lists the fields that a scan emits as they came.
func forwarded(s relation.Stage) (fields []string) {
	for i, name := range fieldsOf(s.In) {
		if at := slices.Index(s.Then.Fields, name); at >= 0 && s.Then.Out[at] == s.In[i] {
			fields = append(fields, name)
		}
	}
	return fields
}

// scanOf gives a calc a bolt of its own, after a relation's.
func (b *builder) scanOf(n node, then relation.Calc) []stream {
	s, needs := b.stage("rows", then, true)
	s.In = needs
	inputs := n.build(b, relation.Calc{Out: needs, Fields: fieldsOf(needs)})
	bolt := relation.AddScan(s, forwarded(s))
	for _, in := range inputs {
		bolt.From(in.None())
	}
	return b.added(bolt, s)
}

func (u *union) build(b *builder, then relation.Calc) (streams []stream) {
	for i, branch := range u.branches {
		var steps []step
		for k, result := range u.results {
			steps = append(steps, step{Column: result, Expr: u.sources[i][k]})
		}
		streams = append(streams, branch.build(b, then.After(steps...))...)
	}
	return streams
}

// eventTime takes a number as a Unix time, as a window bolt does.
var eventTime = datum.Function{Takes: "?", Gives: datum.Time, Call: func(a []datum.Datum) datum.Datum {
	if at, err := a[0].Value().EventTime(); err == nil {
		return datum.OfTime(time.Unix(0, at))
	} else if t := a[0].AnyTime(); t.Kind != datum.Null {
		return t.To(datum.Time)
	}
	datum.Fail("it has no time, so it is in no window")
	return a[0]
}}

// build gives each row the bounds of each window that it is in.
func (w *windows) build(b *builder, then relation.Calc) []stream {
	if w.gap > 0 {
		failAt(w.name, "session needs the option lag, and a GROUP BY of window_start, window_end and just its keys, with no aggregate that is DISTINCT or keeps every value; filter its rows in a WITH query")
	}
	starts := applyFunction(*w.name, datum.Function{Takes: "*", Call: func(a []datum.Datum) datum.Datum {
		last := datum.Binned(a[0], w.slide, 0)
		if w.size == w.slide {
			return last
		}
		var all []time.Time
		for start := last.Time(); a[0].Time().Sub(start) < w.size; start = start.Add(-w.slide) {
			all = append(all, start)
		}
		return datum.OfAny(all)
	}}, applyFunction("time", eventTime, relation.Of(w.time)))
	end := apply("+", relation.Of(w.bounds[0]), widened(constant(datum.OfText(fmt.Sprint(w.size.Microseconds(), " us"))), datum.Interval))
	return w.input.build(b, then.After(step{Column: w.bounds[0], Expr: starts, Unnests: w.size != w.slide}, step{Column: w.bounds[1], Expr: end}))
}

func (g *group) build(b *builder, then relation.Calc) []stream {
	keys := g.keys
	if g.windows != nil {
		keys = slices.DeleteFunc(slices.Clone(keys), func(c *column) bool { return slices.Contains(g.windows.bounds[:], c) })
	}
	s, needs := b.stage("group", then, len(keys) > 0)
	aggregates := slices.DeleteFunc(slices.Clone(g.aggregates), func(a relation.Aggregate) bool { return !slices.Contains(needs, a.Result) })
	var arguments []*column
	var calls []string
	for _, a := range aggregates {
		arguments, calls = append(arguments, a.Of), append(calls, a.String())
	}
	does := []string{strings.Join(calls, ", ") + by(keys)}
	if len(calls) == 0 {
		does[0] = "one row" + by(keys)
	}
	if w := g.windows; w != nil {
		input, at := extended(g.input, applyFunction("time", eventTime, relation.Of(w.time)))
		if at.Name = w.time.Name; w.time.Kind == datum.Time {
			at = w.time
		}
		inputs := b.input(&s, input, keys, append(arguments, at))
		spec := window.Spec{Size: w.size, Slide: w.slide, Gap: w.gap, Time: fieldsOf(s.In)[slices.Index(s.In, at)], Lag: *b.Lag, Idle: b.Idle}
		bolt, err := relation.AddWindows(s, spec, aggregates, w.bounds)
		if err != nil {
			failAt(w.name, "%v", err)
		}
		end := ""
		if i := slices.Index(s.Then.Out, w.bounds[1]); i >= 0 {
			end = s.Then.Fields[i]
		}
		return b.added(bolt.TimerField(end).From(inputs...), s, does[0]+", in windows of "+spec.String())
	}
	inputs := b.input(&s, g.input, keys, arguments)
	if slices.ContainsFunc(aggregates, func(a relation.Aggregate) bool { return a.Function == relation.Collect }) {
		does = append(does, grows("every value, and reads a group's again whenever it changes", "a `window` bolt has percentiles of a bounded size"))
	} else if slices.ContainsFunc(aggregates, relation.Aggregate.KeepsValues) {
		does = append(does, grows("each distinct value", "group by a window and the value in a subquery, and count its rows"))
	} else if len(keys) > 0 {
		does = append(does, grows("a row for each key", "if keys do not repeat, group by a tumble, hop or session too, and give the option lag"))
	}
	return b.added(relation.AddGroup(s, aggregates).From(inputs...), s, does...)
}

func (o *over) build(b *builder, then relation.Calc) []stream {
	_, needs := then.Pruned()
	calls := slices.DeleteFunc(slices.Clone(o.calls), func(c relation.Call) bool { return !slices.Contains(needs, c.Result) })
	n, isTop := int64(0), false
	if len(calls) == 1 && calls[0].Of == nil {
		n, then.Steps, isTop = highest(calls[0].Result, then.Steps)
	}
	s, needs := b.stage(map[bool]string{true: "top", false: "over"}[isTop], then, len(o.keys) > 0)
	var names []string
	for _, c := range calls {
		needs, names = append(slices.DeleteFunc(needs, func(each *column) bool { return each == c.Result }), c.Of, c.Otherwise), append(names, c.Function)
	}
	for _, t := range o.order {
		needs = append(needs, t.Column)
	}
	inputs, order := b.input(&s, o.input, o.keys, slices.DeleteFunc(needs, func(c *column) bool { return c == nil })), ""
	if o.order != nil {
		order = ", in the order of " + o.order.String()
	}
	if !isTop {
		return b.added(relation.AddOver(s, o.order, calls).From(inputs...), s, strings.Join(names, ", ")+by(o.keys)+order,
			grows("every row", fmt.Sprint("only a ranking that is cut at up to ", relation.MaxTop, " rows keeps fewer")))
	}
	does := []string{fmt.Sprint("the first ", n, " by ", names[0], ", for each", by(o.keys), order)}
	does[0] = strings.NewReplacer(", for each by ", " for each ", ", for each,", ",").Replace(does[0])
	if len(o.keys) > 0 {
		does = append(does, grows("those rows for each key, and all rows if its input revises", "`dedupe` forgets a key after a time"))
	}
	return b.added(relation.AddTop(s, o.order, names[0], n, calls[0].Result).From(inputs...), s, does...)
}

// highest returns the greatest number that some step lets through, and the steps that rows up to that number still need.
func highest(number *column, steps []step) (n int64, rest []step, found bool) {
	for i, s := range steps {
		if e := s.Expr; s.Column == nil && len(e.Args) == 2 && e.Args[0].Column == number && e.Args[1].Constant.Kind == datum.Int {
			less, bounds := map[string]int64{"<=": 0, "=": 0, "<": 1}[e.Name]
			if n = e.Args[1].Constant.Int() - less; !bounds || n > relation.MaxTop {
				continue
			} else if e.Name == "=" && n > 1 {
				return n, steps, true
			}
			return n, slices.Concat(steps[:i], steps[i+1:]), true
		}
	}
	return 0, steps, false
}
