package plan

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/query/internal/relation"
	"github.com/gale/gale/exec/window"
)

// pushedDown returns the join with each condition as near the inputs as it can be, and what is left of the calc.
func (j *join) pushedDown(then relation.Calc) (*join, relation.Calc) {
	pushed, steps := &join{sides: j.sides, outer: j.outer, mark: j.mark}, then.Steps
	columns, isInner := [2][]*column{j.sides[0].columns(), j.sides[1].columns()}, j.outer == [2]bool{} && j.mark == nil
	// onto filters the first side that allows it, and has all that the condition reads.
	onto := func(e *expr, allowed [2]bool) bool {
		for i := range allowed {
			if allowed[i] && e.Within(columns[i]) {
				pushed.sides[i] = filtered(pushed.sides[i], e)
				return true
			}
		}
		return false
	}
	for _, e := range j.on {
		if !onto(e, [2]bool{!j.outer[0] && j.mark == nil, !j.outer[1]}) {
			pushed.on = append(pushed.on, e)
		}
	}
	then.Steps = nil
	for _, s := range steps {
		switch {
		case s.Column == nil && onto(s.Expr, [2]bool{!j.outer[1], !j.outer[0] && j.mark == nil}):
		case s.Column == nil && isInner && s.Expr.Within(slices.Concat(columns[:]...)):
			pushed.on = append(pushed.on, s.Expr)
		default:
			then.Steps = append(then.Steps, s)
		}
	}
	return pushed, then
}

// sided returns the two arguments of a comparison with the left's first, if each reads just one side.
func (j *join) sided(e *expr) (args [2]*expr, flipped, ok bool) {
	for first := 0; first < 2 && len(e.Args) == 2; first++ {
		if l, r := e.Args[first], e.Args[1-first]; !l.IsConstant() && !r.IsConstant() && l.Within(j.sides[0].columns()) && r.Within(j.sides[1].columns()) {
			return [2]*expr{l, r}, first == 1, true
		}
	}
	return args, false, false
}

// shifted returns the column of event time that an expression is, give or take an interval, or nil.
func shifted(e *expr) (c *column, by time.Duration) {
	if sign := map[string]time.Duration{"+": 1, "-": -1}[e.Name]; sign != 0 && len(e.Args) == 2 && e.Args[1].Constant.Kind == datum.Interval &&
		datum.Try(func() { by = sign * e.Args[1].Constant.Duration() }) == nil {
		e = e.Args[0]
	}
	if e.Column != nil && e.Column.EventTime {
		return e.Column, by
	}
	return nil, 0
}

// padded reports whether an outer join may have made a column null. A join by time could not keep such a row.
func padded(n node, c *column) bool {
	switch n := n.(type) {
	case *calc:
		return padded(n.input, c)
	case *group:
		return padded(n.input, c)
	case *over:
		return padded(n.input, c)
	case *windows:
		return padded(n.input, c)
	case *union:
		at := slices.Index(n.results, c)
		for i, branch := range n.branches {
			if at >= 0 && padded(branch, n.sources[i][at].Column) {
				return true
			}
		}
	case *join:
		for i, side := range n.sides {
			if slices.Contains(side.columns(), c) {
				return n.outer[1-i] || padded(side, c)
			}
		}
	}
	return false
}

// nearness says how far the right's time may be after the left's. Used has the conditions that say so.
type nearness struct {
	times    [2]*column
	from, to time.Duration
	used     []*expr
}

// nearness returns nil unless the conditions bound some pair of event times on both sides.
func (j *join) nearness() *nearness {
	var all []*nearness
	for _, e := range j.on {
		args, flipped, ok := j.sided(e)
		if !ok || !slices.Contains([]string{"=", "<", "<=", ">", ">="}, e.Name) {
			continue
		}
		left, leftShift := shifted(args[0])
		right, rightShift := shifted(args[1])
		if left == nil || right == nil || j.outer[0] && padded(j.sides[0], left) || j.outer[1] && padded(j.sides[1], right) {
			continue
		}
		i := slices.IndexFunc(all, func(n *nearness) bool { return n.times == [2]*column{left, right} })
		if i < 0 {
			i, all = len(all), append(all, &nearness{times: [2]*column{left, right}, from: math.MinInt64, to: math.MaxInt64})
		}
		n, edge, strict := all[i], leftShift-rightShift, time.Duration(0)
		if e.Name == "<" || e.Name == ">" {
			strict = time.Microsecond
		}
		if e.Name == "=" || e.Name[0] == '<' != flipped {
			n.from = max(n.from, edge+strict)
		}
		if e.Name == "=" || e.Name[0] == '>' != flipped {
			n.to = min(n.to, edge-strict)
		}
		n.used = append(n.used, e)
	}
	for _, n := range slices.Backward(all) { // window_end mostly comes last, and its watermark follows at once
		if n.from <= n.to && n.from > -window.MaxSize/2 && n.to < window.MaxSize/2 {
			return n
		}
	}
	return nil
}

// keys makes columns of the two sides of each equality, and returns the other conditions.
func (j *join) keys(skipped []*expr) (keys [2][]*column, rest []*expr) {
	for _, e := range j.on {
		args, _, ok := j.sided(e)
		if slices.Contains(skipped, e) {
			continue
		} else if !ok || e.Name != "=" {
			rest = append(rest, e)
			continue
		}
		for i, arg := range args { // a key is a column of its own, since one column may be in two equalities
			key := newColumn(fmt.Sprint("key", len(keys[i])+1), arg.Meaning(), arg.Kind)
			j.sides[i], keys[i] = withSteps(j.sides[i], step{Column: key, Expr: arg}), append(keys[i], key)
		}
	}
	return keys, rest
}

func (j *join) String() string {
	kind := map[[2]bool]string{{}: "join", {true, false}: "left join", {false, true}: "right join", {true, true}: "full join"}[j.outer]
	if j.mark != nil {
		kind = "whether a row exists"
	}
	return kind + " on " + and(j.on...).String()
}

// used returns those of some columns that each side has.
func (j *join) used(needs []*column) (columns [2][]*column) {
	for i, side := range j.sides {
		has := side.columns()
		columns[i] = slices.DeleteFunc(slices.Clone(needs), func(c *column) bool { return !slices.Contains(has, c) })
	}
	return columns
}

func (j *join) build(b *builder, then relation.Calc) []stream {
	j, then = j.pushedDown(then)
	table, _ := bare(j.sides[1]).(*scan)
	isLookup := table != nil && table.table.Stream.Records() && !j.outer[1]
	if near := j.nearness(); near != nil && b.Lag != nil && j.mark == nil && !isLookup {
		timed := *j
		if keys, rest := timed.keys(near.used); len(rest) == 0 || j.outer == [2]bool{} {
			return timed.buildTimed(b, then, near, keys, rest)
		}
	}
	keys, _ := j.keys(nil)
	s, needs := b.stage("join", then, len(keys[0]) > 0 || isLookup)
	spec, used := relation.Join{On: and(j.on...), Outer: j.outer, Mark: j.mark}, j.used(and(j.on...).Columns(needs))
	var streams [2][]stream
	var columns [2][]*column
	var rows relation.Calc
	for i, side := range j.sides {
		if columns[i] = slices.Concat(keys[i], used[i]); len(columns[i]) == 0 { // a tuple has some field
			columns[i] = make([]*column, 1)
			side, columns[i][0] = extended(side, truth)
		}
		if rows = (relation.Calc{Out: columns[i], Fields: fieldsOf(columns[i])}); i == 0 || !isLookup {
			streams[i] = side.build(b, rows)
		} else if c, ok := side.(*calc); ok {
			rows = rows.After(c.steps...)
		}
	}
	s.In, s.Key, spec.Right = columns[0], fieldsOf(keys[0]), columns[1]
	if isLookup {
		bolt := relation.AddLookup(s, spec, relation.Table{Spout: table.table.Stream.Source().Component, Fields: table.fields, Rows: rows}).Subscribes(table.table.Stream.All())
		for _, in := range streams[0] {
			bolt.From(in.None())
		}
		return b.added(bolt, s, j.String()+", with "+table.table.Name+" as it is when each row comes")
	}
	for _, left := range streams[0] {
		spec.FromLeft = append(spec.FromLeft, left.Source().Component)
	}
	return b.added(relation.AddJoin(s, spec).From(groupedBy(slices.Concat(streams[:]...), s.Key)...), s, j.String(),
		grows("every row of both sides", "bound one side's time by the other's with BETWEEN, and give the options time and lag"))
}

// buildTimed uses the interval join of package window. That emits the key, and then each side's other fields, of which the first is its time.
func (j *join) buildTimed(b *builder, then relation.Calc, near *nearness, keys [2][]*column, rest []*expr) []stream {
	for _, e := range slices.Backward(rest) {
		then = then.After(step{Expr: e})
	}
	after, needs := b.stage("pairs", then, true)
	s, _ := b.stage("join", relation.Calc{}, len(keys[0]) > 0)
	used := j.used(needs)
	var sides [2]window.Side
	var streams []stream
	for i, side := range j.sides {
		if len(keys[i]) == 0 {
			keys[i] = []*column{newColumn("key1", "true", datum.Bool)}
			side = withSteps(side, step{Column: keys[i][0], Expr: truth})
		}
		if !j.outer[i] { // it could match nothing
			side = filtered(side, not(isNull(relation.Of(near.times[i]))))
		}
		at := near.times[i]
		if at.Kind != datum.Time {
			side, at = extended(side, applyFunction("time", eventTime, relation.Of(at)))
		}
		s.Key = fieldsOf(keys[i])
		rows := relation.Calc{Out: slices.Concat(keys[i], []*column{at}, used[i]), Fields: slices.Concat(s.Key, []string{"time"})}
		for _, name := range fieldsOf(used[i]) {
			rows.Fields = append(rows.Fields, []string{"left ", "right "}[i]+name)
		}
		var built []stream
		if _, branches := bare(side).(*union); branches {
			built = b.scanOf(side, rows)
		} else {
			built = side.build(b, rows)
		}
		sides[i], streams = window.SideOf(built[0], j.outer[i]), append(streams, built[0])
		after.In = slices.Concat(after.In, []*column{{Name: "time"}}, used[i])
	}
	after.In = slices.Concat(keys[0], after.In)
	interval := window.Interval{Key: s.Key, From: near.from, To: near.to, Time: "time", Lag: *b.Lag, Idle: b.Idle}
	bolt, err := window.AddIntervalJoin(b.Topology, s.ID, s.Parallelism, interval, sides[0], sides[1], groupedBy(streams, s.Key)...)
	if err != nil {
		failNear("join", "%v", err)
	}
	b.added(bolt, s, j.String())
	return b.added(relation.AddScan(after, nil).From(bolt.None()), after)
}
