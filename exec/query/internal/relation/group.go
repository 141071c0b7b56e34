package relation

import (
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// totals is what is kept of a group.
type totals struct {
	// Key is as its first row spelled it.
	Key    string  `gale:"k"`
	Rows   int64   `gale:"n"`
	Totals []total `gale:"t"`
}

// grouping works out totals. Its results begin with the key and the aggregates.
type grouping struct {
	*program
	aggregates []Aggregate
	in         []datum.Datum
	keys       int
	places     []int
}

func newGrouping(s *Stage, aggregates []Aggregate, more ...*Column) *grouping {
	g, layout := &grouping{aggregates: aggregates, in: make([]datum.Datum, len(s.In)), keys: len(s.Key)}, slices.Clone(s.keys())
	for _, a := range aggregates {
		g.places, layout = append(g.places, slices.Index(s.In, a.Of)), append(layout, a.Result)
	}
	g.program = s.Then.compile(append(layout, more...))
	return g
}

func (g *grouping) count(t *totals, row string, sign int64) {
	decode(g.in, row)
	g.countDecoded(t, sign)
}

func (g *grouping) countDecoded(t *totals, sign int64) {
	if t.Rows == 0 {
		t.Key, t.Totals = encode(g.in[:g.keys]), make([]total, len(g.aggregates))
	}
	t.Rows += sign
}

func (g *grouping) load(t *totals) {
	decode(g.row[:g.keys], t.Key)
	for i, a := range g.aggregates {
		var sum total
		if i < len(t.Totals) {
			sum = t.Totals[i]
		}
		g.row[g.keys+i] = sum.result(a.Function)
	}
}

func groupMeaning(s *Stage, aggregates []Aggregate) string {
	var parts []string
	for _, a := range aggregates {
		parts = append(parts, a.Meaning())
	}
	return strings.Join(parts, ", ") + " by " + meaningOf(s.keys())
}

// AddGroup adds a bolt with a row for each key. With no key it has one row, even when its input has none.
func AddGroup(s Stage, aggregates []Aggregate) *Bolt {
	state := groupState{topology.NewValue[published]("groups"), topology.NewMap[seenValue, int64]("seen"), topology.NewSortedMap[candidate]("candidates")}
	newGroup := func() *group { return &group{grouping: newGrouping(&s, aggregates), groupState: state} }
	states := []topology.State{state.groups, state.seen, state.candidates}
	if len(s.Key) == 0 {
		return add(&s, func() wholeGroup { return wholeGroup{newGroup()} }, conf.Always, groupMeaning(&s, aggregates), states...)
	} else if len(aggregates) == 0 {
		return add(&s, newGroup, conf.AsInput, groupMeaning(&s, aggregates), states...)
	}
	return add(&s, newGroup, conf.Always, groupMeaning(&s, aggregates), states...)
}

type published struct {
	Group     totals             `gale:"g"`
	Published topology.Published `gale:"p"`
	// Stale means that a least or greatest value has been taken out.
	Stale bool `gale:"x" omit:"zero"`
	// Due, if set, means that the key has its timer.
	Due bool `gale:"-"`
}

type seenValue struct {
	Aggregate int
	// High and Low are the value's hash.
	High, Low uint64
}

type candidate struct {
	Value  string `gale:"v"`
	Copies int64  `gale:"n"`
}

type groupState struct {
	groups *topology.Value[published]
	// seen counts each value of the distinct aggregates. Candidates has those of min and max, best first, if the input revises, and those of Collect.
	seen       *topology.Map[seenValue, int64]
	candidates *topology.SortedMap[candidate]
}

type group struct {
	*grouping
	groupState
	value tuple.Row
}

func (g *group) Process(in topology.Tuple, out *out) error {
	p := g.groups.Edit(out)
	if len(g.aggregates) == 0 && g.keys > 0 && !out.InputRevises() {
		if g.count(&p.Group, in.Encoded(), 1); p.Group.Rows == 1 {
			g.load(&p.Group)
			emitAll(g.rows(out), out)
		}
		return nil
	}
	dueAfterInput(&p.Due, out)
	for row, sign := range changes(in, out.Change()) {
		if p.Group.Rows+sign < 0 { // it came before this bolt did
			continue
		}
		g.count(&p.Group, row, sign)
		for i := range g.aggregates {
			if err := g.add(p, i, sign, out); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *group) add(p *published, i int, sign int64, out *out) error {
	a, d := &g.aggregates[i], &g.in[g.places[i]]
	if d.Kind == datum.Null || a.Distinct && !g.changesSet(g.seenAs(i, d), sign, out) {
		return nil
	}
	var k tuple.SortKey
	var value string
	switch p.Stale = !p.Group.Totals[i].add(a.Function, d, sign) || p.Stale; {
	case a.Function == Collect:
		k, value = splitItem(d)
	case a.isExtreme() && out.InputRevises():
		k, value = bounded(datum.SortKey(*d, a.Function == Max, false)), d.Value().Encoded()
	default:
		return nil
	}
	k = tuple.SortKey("").WithInts(int64(i)) + k
	c, _ := g.candidates.Get(out, k)
	if c.Copies+sign <= 0 {
		g.candidates.Delete(out, k)
		return nil
	}
	return g.candidates.Set(out, k, candidate{value, c.Copies + sign})
}

func (g *group) seenAs(aggregate int, d *datum.Datum) seenValue {
	d.AppendTo(g.value.Reset())
	encoded, _ := g.value.Encoded() // only Row.Any can fail
	hash := xxh3.Hash128(encoded)
	if d.Kind != datum.Int {
		hash = xxh3.HashString128(tuple.FieldOf(encoded, 0).Canonical())
	}
	return seenValue{aggregate, hash.Hi, hash.Lo}
}

// groupLoop reads only the aggregates' columns, but for a key's first row.
type groupLoop struct {
	*group
	out             *out
	keys, arguments loader
}

// Loop lets the bolt take an input by column.
func (g *group) Loop(_ []string, out *out) column.Loop {
	if out.InputRevises() || len(g.aggregates) == 0 || slices.ContainsFunc(g.aggregates, func(a Aggregate) bool { return a.Function == Collect }) {
		return nil
	}
	l := &groupLoop{group: g, out: out, arguments: loader{places: slices.Compact(slices.Sorted(slices.Values(g.places)))}}
	for at := range g.keys {
		l.keys.places = append(l.keys.places, at)
	}
	return l
}

func (l *groupLoop) Begin(in *column.Batch) column.Frame {
	l.keys.begin(in)
	l.arguments.begin(in)
	return column.Frame{}
}

func (l *groupLoop) Row(row int) column.Outcome {
	p := l.groups.Edit(l.out)
	if dueAfterInput(&p.Due, l.out); p.Group.Rows == 0 {
		l.keys.load(l.in, row)
	}
	l.arguments.load(l.in, row)
	l.countDecoded(&p.Group, 1)
	for i := range l.aggregates {
		_ = l.add(p, i, 1, l.out) // it stores no candidate, so it cannot fail
	}
	return column.Done
}

// longestOrder is how much of a sort key is kept. Those that are the same that far are in the order of their hashes.
const longestOrder = 2048

func bounded(k tuple.SortKey) tuple.SortKey {
	if len(k) <= longestOrder {
		return k
	}
	hash := hashOf(string(k))
	return k[:longestOrder] + tuple.SortKey(hash[:])
}

// changesSet reports whether a value has come for the first time, or gone for the last.
func (g *group) changesSet(v seenValue, sign int64, out *out) bool {
	if sign > 0 && !out.InputRevises() { // a repeat then changes nothing that is stored
		if _, seen := g.seen.Get(out, v); seen {
			return false
		}
	}
	copies, added := g.seen.Edit(out, v)
	if *copies += sign; *copies <= 0 {
		g.seen.Delete(out, v)
		return !added
	}
	return added
}

func (g *group) Timer(_ time.Time, out *out) error {
	p := g.groups.Edit(out)
	if p.Group.Rows == 0 && g.keys > 0 {
		revoke(timeless, p.Published, out)
		g.groups.Delete(out)
		return nil
	}
	for i, a := range g.aggregates {
		if all := tuple.SortKey("").WithInts(int64(i)); p.Stale && a.isExtreme() {
			for _, best := range g.candidates.Range(out, all, all.End()) {
				p.Group.Totals[i].Chosen = best.Value
				break
			}
		}
	}
	g.load(&p.Group)
	p.Due, p.Stale = false, false
	for i, a := range g.aggregates {
		if a.Function != Collect {
			continue
		}
		var err error
		if g.row[g.keys+i], err = g.collected(i, out); err != nil {
			out.SetAside(g.String(), err)
			p.Published = revoke(timeless, p.Published, out)
			return nil
		}
	}
	p.Published = g.publish(timeless, p.Published, out)
	return nil
}

// wholeGroup emits its row also when all of a transaction's tuples were dropped on the way.
type wholeGroup struct{ *group }

func (w wholeGroup) Finish(_ topology.Transaction, out *out) (err error) {
	out.WithKey(topology.Key{}, func() {
		if _, begun := w.groups.Get(out); !begun {
			err = w.Timer(afterInput, out)
		}
	})
	return err
}
