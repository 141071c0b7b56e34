package observe

import (
	"encoding/json"
	"time"

	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/scalar"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/exec/tuple"
)

const (
	// A worker leaves its node at most this many tuples a second to decide. A trace must follow each of them, so it has fewer.
	undecidedTapped, undecidedTraced = 1000, 200
	// maxUndecided bounds the values that are sent with one, in bytes.
	maxUndecided = 64 << 10
)

// filter is a watcher's plan for one stream of one task. The nil filter passes everything.
type filter struct {
	fields []string
	loop   scalar.Loop
	reader *column.Reader
	row    dataflow.Encoded
}

func newFilter(plan *tracing.Plan, fields []string) *filter {
	if plan == nil {
		return nil
	}
	var e scalar.Expr
	if json.Unmarshal(plan.Expr, &e) != nil {
		e = scalar.Expr{} // which leaves every tuple to the node
	}
	return &filter{fields: plan.Fields, loop: scalar.Compile(e, fields), reader: column.NewReader(len(fields)), row: dataflow.Encoded{Items: make([]string, 1)}}
}

// verdict is true, false, or another cell for a tuple that only the node can decide.
func (f *filter) verdict(t tuple.Tuple) tuple.Cell {
	if f == nil {
		return tuple.TrueCell
	}
	f.row.Items[0] = t.Encoded()
	batch := f.reader.ReadUnsized(&f.row)
	return f.loop(batch, batch.Selection).Cells[0]
}

// choice is what a watcher makes of a tuple.
type choice int

const (
	filteredOut choice = iota
	overRate
	taken
)

// choose takes a tuple that passes, or that may, if the rate allows. For the latter it returns the values that the node needs.
func (w *watcher) choose(f *filter, t tuple.Tuple, now time.Duration) (_ choice, undecided *tracing.Undecided) {
	switch verdict := f.verdict(t); {
	case verdict == tuple.FalseCell:
		return filteredOut, nil
	case verdict == tuple.TrueCell && w.passed.take(now):
		return taken, nil
	case verdict == tuple.TrueCell || !w.undecided.takeFairly(now):
		return overRate, nil
	}
	var row tuple.Row
	for _, field := range f.fields {
		row.Value(t.Field(field))
	}
	values, err := row.Encoded()
	if err != nil || len(values) > maxUndecided {
		return overRate, nil
	}
	return taken, &tracing.Undecided{Values: values}
}
