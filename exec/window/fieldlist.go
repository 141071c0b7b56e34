package window

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
)

// fieldList is the aggregates of one bolt. Its totals are nil until it has taken a tuple.
//
// Each aggregate keeps its place among the totals from version to version, and a new one goes last. So totals that are too few were begun without it.
type fieldList struct {
	all []Field
	// running means that a new aggregate goes on from nothing in such totals. Otherwise it is null there.
	running bool
	// placing is the same for all tasks, and each sets it when it opens its state.
	placing atomic.Pointer[placing]
}

// placing has the position of each aggregate among that many totals, and those of the aggregates that have been removed.
type placing struct {
	positions, unused []int
	length            int
	// adding lists one aggregate for each position in use, since several may share one.
	adding []int
}

// newFieldList returns the list, and the names of the bolt's fields, which begin with some others. First and last go by a time field, or for "" by arrival.
func newFieldList(others []string, fields []Field, timeField string) (_ *fieldList, names []string, _ error) {
	list := new(fieldList)
	names = slices.Clone(others)
	for _, f := range fields {
		if f.byOrder() {
			f.timeField = timeField
		}
		f.verdictField = "\x00" + f.Name
		if slices.Contains(names, f.Name) {
			return nil, nil, &conf.Problem{Key: "fields", Message: fmt.Sprintf("the result already has a field %q", f.Name)}
		}
		list.all, names = append(list.all, f), append(names, f.Name)
	}
	return list, names, nil
}

// keepIn says which state has the totals.
func (l *fieldList) keepIn(s topology.State) {
	var aggregates []conf.Aggregate
	var meanings []string
	for _, f := range l.all {
		meaning := fmt.Sprintf("%s(%s)%s", f.function, f.Of, f.Where.Text)
		aggregates, meanings = append(aggregates, conf.Aggregate{Name: f.Name, Meaning: meaning}), append(meanings, meaning)
	}
	if meanings != nil || l.running {
		topology.Meaning(s, conf.AggregatesPart, strings.Join(meanings, " "))
	}
	uncovered := "is null in the windows that already have tuples"
	if l.running {
		uncovered = "leaves out the tuples so far, unless the bolt has kept them"
	}
	topology.Aggregates(s, aggregates, uncovered, l.place)
	if !slices.ContainsFunc(l.all, func(f Field) bool { return f.keepsValue() }) {
		topology.Unshared(s)
	}
}

func (l *fieldList) place(positions []int, length int) {
	p := &placing{positions: positions, length: length}
	for at := range length {
		if i := slices.Index(positions, at); i < 0 {
			p.unused = append(p.unused, at)
		} else {
			p.adding = append(p.adding, i)
		}
	}
	l.placing.Store(p)
}

func (l *fieldList) mayApproximate() bool {
	return slices.ContainsFunc(l.all, func(f Field) bool { return f.function == "distinct" || f.function == "percentile" })
}

// lacksSome reports whether totals were begun before an aggregate was added.
func (l *fieldList) lacksSome(totals []total) bool {
	return len(totals) > 0 && len(totals) < l.placing.Load().length
}

// at returns a total, which an earlier version may not have kept.
func (l *fieldList) at(totals []total, position int) total {
	if position < len(totals) {
		return totals[position]
	}
	return total{Missed: !l.running}
}

// made gives totals a place for each aggregate.
func (l *fieldList) made(totals *[]total) *placing {
	p := l.placing.Load()
	if len(*totals) == 0 {
		*totals = make([]total, p.length)
	}
	for len(*totals) < p.length {
		*totals = append(*totals, total{Missed: !l.running})
	}
	for _, at := range p.unused {
		(*totals)[at] = total{}
	}
	return p
}

func (l *fieldList) add(into *[]total, in topology.Tuple) error {
	var room [8]operand
	values := room[:0]
	for i := range l.all {
		value, err := l.all[i].read(in)
		if err != nil {
			return err
		}
		values = append(values, value)
	}
	p := l.made(into)
	for _, i := range p.adding {
		if t := &(*into)[p.positions[i]]; !t.Missed {
			l.all[i].add(t, values[i])
		}
	}
	return nil
}

// check returns the error that add would.
func (l *fieldList) check(in topology.Tuple) error {
	for i := range l.all {
		if _, err := l.all[i].read(in); err != nil {
			return err
		}
	}
	return nil
}

func (l *fieldList) remove(from *[]total, in topology.Tuple) bool {
	p := l.made(from)
	for _, i := range p.adding {
		t := &(*from)[p.positions[i]]
		if t.Missed {
			continue
		}
		if value, err := l.all[i].read(in); err != nil || !l.all[i].remove(t, value) {
			return false
		}
	}
	return true
}

func (l *fieldList) merge(into *[]total, later []total) {
	p := l.made(into)
	for _, i := range p.adding {
		if t, more := &(*into)[p.positions[i]], l.at(later, p.positions[i]); t.Missed || more.Missed {
			*t = total{Missed: true}
		} else {
			l.all[i].merge(t, more)
		}
	}
}

func (l *fieldList) exactly(totals []total) (empty []total, approximate bool) {
	p := l.placing.Load()
	if !slices.ContainsFunc(p.positions, func(at int) bool { return at < len(totals) && totals[at].approximate() }) {
		return nil, false
	}
	for range p.length {
		empty = append(empty, total{Distinct: &Distinct{unbounded: true}, Percentiles: &Percentiles{unbounded: true}})
	}
	return empty, true
}

// emit adds the key and the results to what a row has.
func (l *fieldList) emit(row *topology.Row, totals []total, out *tupleOut) {
	for _, value := range out.KeyTuple().All() {
		row.Value(value)
	}
	for i, at := range l.placing.Load().positions {
		t := l.at(totals, at)
		if l.all[i].put(row, t); t.approximate() {
			out.SetNote(fmt.Sprintf("%q has had too many values to be exact, and is within about 1%%; `exact: true` keeps it exact", l.all[i].Name))
		}
	}
	out.EmitRow(row)
}
