package window

import (
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// paneLoop adds a timely row straight to its pane, if an earlier row has just been added to that. The pane then has its timer, and will be saved.
type paneLoop struct {
	*fieldsLoop
	list   *fieldList
	window openPanes
	// keyFields and timeField are positions among the input's.
	keyFields []int
	timeField int
	keys      []*tuple.Column
	times     *tuple.Column
	// operands has, for each aggregate, the places of its field and its condition among the columns and the verdicts, or -1. It is nil unless all only count or add.
	operands []operandPlaces

	key []byte
	// recent is by the hash of a key. Only those of the present turn are good.
	recent [256]recentPane
	turn   uint64
}

type operandPlaces struct{ column, verdict int }

type recentPane struct {
	key      []byte
	turn     uint64
	from, to int64
	// totals is nil until the key has come twice.
	totals *[]total
}

// openPanes is a task's windows, under the key of the row under way.
type openPanes struct {
	time   func() (int64, error)
	clocks func() (fired, partition int64)
	// find returns the pane that has a time, or nil if more rows could move it.
	find func(at int64) (totals *[]total, from, to int64)
}

func (w *timed[I, A, O]) loop(fields []string, process func(topology.Tuple, *topology.Out[O]) error, out *topology.Out[O]) column.Loop {
	byRow := w.Aggregate.loop(fields, process, out)
	if byRow == nil {
		return nil
	}
	l := &paneLoop{fieldsLoop: byRow.(*fieldsLoop), list: w.fields, timeField: slices.Index(fields, w.timeField), window: openPanes{clocks: out.Clocks}}
	for _, name := range w.by {
		l.keyFields = append(l.keyFields, slices.Index(fields, name))
	}
	l.window.time = func() (int64, error) {
		at, err := out.Time()
		return at.UnixNano(), err
	}
	l.window.find = func(at int64) (_ *[]total, from, to int64) {
		if w.panes.recent.Len(out) > w.panes.most/2 { // no batch has rows enough to spill fewer
			return nil, 0, 0
		}
		pane := floorTo(w.calendar.period(at), w.pane)
		totals, _ := w.panes.Edit(out, pane)
		return any(totals).(*[]total), w.nanos(pane), w.nanos(pane + w.pane)
	}
	l.planOperands()
	return l
}

func (l *paneLoop) planOperands() {
	verdicts := 0
	for _, f := range l.list.all {
		if f.function != "count" && f.function != "sum" && f.function != "mean" {
			l.operands = nil
			return
		}
		at := operandPlaces{slices.Index(l.schema.Fields, f.Of), -1}
		if f.Where.Holds != nil {
			at.verdict, verdicts = verdicts, verdicts+1
		}
		l.operands = append(l.operands, at)
	}
}

func (l *paneLoop) Begin(in *column.Batch) column.Frame {
	l.keys, l.times = l.keys[:0], in.Vector(l.timeField).Read()
	for _, field := range l.keyFields {
		l.keys = append(l.keys, in.Vector(field).Read())
	}
	return l.fieldsLoop.Begin(in)
}

// Resume forgets the panes, which anything may have changed.
func (l *paneLoop) Resume() { l.turn++ }

func (l *paneLoop) Row(row int) column.Outcome {
	l.key = l.key[:0]
	for _, c := range l.keys {
		l.key = c.Append(l.key, row)
	}
	p := &l.recent[xxh3.Hash(l.key)%uint64(len(l.recent))]
	if p.turn != l.turn || string(p.key) != string(l.key) {
		p.key, p.turn, p.totals = append(p.key[:0], l.key...), l.turn, nil
		return l.fieldsLoop.Row(row)
	}
	at, timely := l.timeOf(row)
	if timely && p.totals != nil && p.from <= at && at < p.to {
		return l.addTo(p.totals, row)
	}
	outcome := l.fieldsLoop.Row(row)
	if timely && outcome == column.Done {
		p.totals, p.from, p.to = l.window.find(at)
	}
	return outcome
}

func (l *paneLoop) timeOf(row int) (at int64, timely bool) {
	var err error
	if l.times.Cells[row] == tuple.EncodedCell {
		at, err = l.times.Value(row).EventTime()
	} else {
		at, err = l.window.time()
	}
	fired, partition := l.window.clocks()
	return at, err == nil && at >= max(fired, partition)
}

func (l *paneLoop) addTo(totals *[]total, row int) column.Outcome {
	if l.hasOnlyNumbers(row) {
		l.addNumbers(*totals, row)
	} else if in, decided := l.tupleOf(row); !decided || l.list.add(totals, in) != nil {
		return column.Declined
	}
	return column.Done
}

func (l *paneLoop) hasOnlyNumbers(row int) bool {
	for _, c := range l.columns {
		if cell := c.Cells[row]; cell != tuple.IntCell && cell != tuple.NullCell && (cell != tuple.FloatCell || math.IsNaN(c.Float(row))) {
			return false
		}
	}
	for _, c := range l.verdicts {
		if !c.Cells[row].IsBool() {
			return false
		}
	}
	return l.operands != nil
}

// addNumbers is fieldList.add for a row that hasOnlyNumbers.
func (l *paneLoop) addNumbers(totals []total, row int) {
	p := l.list.placing.Load()
	for _, i := range p.adding {
		t, at := &totals[p.positions[i]], l.operands[i]
		if t.Missed || at.verdict >= 0 && l.verdicts[at.verdict].Cells[row] == tuple.FalseCell || at.column >= 0 && l.columns[at.column].Cells[row] == tuple.NullCell {
			continue
		}
		if t.Count++; l.list.all[i].function == "count" {
			continue
		}
		if c := l.columns[at.column]; c.Cells[row] == tuple.IntCell {
			made(&t.Sum).AddInt(c.Int(row))
		} else {
			made(&t.Sum).Add(c.Float(row))
		}
	}
}
