package window

import (
	"slices"

	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/scalar"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// byColumn is an assigner that needs less than the whole of some tuples. The engine reads their keys and times from the columns.
type byColumn[O any] interface {
	loop(fields []string, process func(topology.Tuple, *topology.Out[O]) error, out *topology.Out[O]) column.Loop
}

// Loop lets the bolt take an input by column.
func (b bolt[I, O]) Loop(fields []string, out *topology.Out[O]) column.Loop {
	return b.loopOf(b.take, fields, out)
}

// Loop lets the bolt take an input by column.
func (b earlyBolt[I, O]) Loop(fields []string, out *topology.Out[O]) column.Loop {
	return b.loopOf(b.take, fields, out)
}

func (b bolt[I, O]) loopOf(take func(I, *topology.Out[O]) error, fields []string, out *topology.Out[O]) column.Loop {
	kind, hasLoop := b.assigner.(byColumn[O])
	if take, takesTuples := any(take).(func(topology.Tuple, *topology.Out[O]) error); hasLoop && takesTuples {
		return kind.loop(fields, take, out)
	}
	return nil
}

// loop is that of each kind of window. A tuple that is kept must be whole.
func (a *Aggregate[I, A, O]) loop(fields []string, process func(topology.Tuple, *topology.Out[O]) error, out *topology.Out[O]) column.Loop {
	if a.fields == nil || a.keepsTuples || out.InputRevises() {
		return nil
	}
	return a.fields.loop(fields, func(in topology.Tuple) error { return process(in, out) })
}

// Loop lets the bolt take an input by column, unless it keeps its tuples.
func (a aggregator) Loop(fields []string, out *tupleOut) column.Loop {
	if a.keeps(out) {
		return nil
	}
	return a.fields.loop(fields, func(in topology.Tuple) error { return a.Process(in, out) })
}

// conditions is the verdicts of some compiled conditions on a batch.
type conditions struct {
	loops    []scalar.Loop
	verdicts []*tuple.Column
}

// add reports false for a condition that cannot be compiled.
func (c *conditions) add(condition Condition, fields []string) bool {
	if condition.Plan == nil {
		return false
	}
	c.loops = append(c.loops, scalar.Compile(*condition.Plan, fields))
	return true
}

func (c *conditions) begin(in *column.Batch) {
	c.verdicts = c.verdicts[:0]
	for _, loop := range c.loops {
		c.verdicts = append(c.verdicts, loop(in, in.Selection))
	}
}

// fieldsLoop processes, for each row, a tuple that has only what the aggregates read: some fields, and the verdicts of their conditions.
type fieldsLoop struct {
	conditions
	schema    tuple.Schema
	positions []int
	process   func(topology.Tuple) error
	columns   []*tuple.Column
	encoded   []byte
	arena     tuple.Arena
}

// loop leaves a row for which process fails, as for a late one, to the bolt's Process. That has the whole tuple.
func (l *fieldList) loop(fields []string, process func(topology.Tuple) error) column.Loop {
	loop := &fieldsLoop{process: process}
	names := &loop.schema.Fields
	for _, f := range l.all {
		for _, name := range []string{f.Of, f.timeField} {
			if name != "" && !slices.Contains(*names, name) {
				*names, loop.positions = append(*names, name), append(loop.positions, slices.Index(fields, name))
			}
		}
	}
	for _, f := range l.all {
		if f.Where.Holds == nil {
			continue
		} else if !loop.add(f.Where, fields) {
			return nil
		}
		*names = append(*names, f.verdictField)
	}
	return loop
}

func (l *fieldsLoop) Begin(in *column.Batch) column.Frame {
	l.begin(in)
	l.columns = l.columns[:0]
	for _, field := range l.positions {
		l.columns = append(l.columns, in.Vector(field).Read())
	}
	return column.Frame{}
}

func (l *fieldsLoop) Row(row int) column.Outcome {
	if in, decided := l.tupleOf(row); !decided || l.process(in) != nil {
		return column.Declined
	}
	return column.Done
}

func (l *fieldsLoop) tupleOf(row int) (_ topology.Tuple, decided bool) {
	l.encoded = l.encoded[:0]
	for _, c := range l.columns {
		l.encoded = c.Append(l.encoded, row)
	}
	for _, c := range l.verdicts {
		if !c.Cells[row].IsBool() {
			return topology.Tuple{}, false
		}
		l.encoded = c.Append(l.encoded, row)
	}
	return tuple.New(&l.schema, 0, l.arena.Keep(l.encoded)), true
}

// stepsLoop passes over the rows that fit no step of a sequence. The others are stored whole.
type stepsLoop struct {
	conditions
	out *tupleOut
}

func (m *matcher) loop(fields []string, _ func(topology.Tuple, *tupleOut) error, out *tupleOut) column.Loop {
	l := &stepsLoop{out: out}
	for _, step := range m.steps {
		if !l.add(step.Where, fields) {
			return nil
		}
	}
	return l
}

func (l *stepsLoop) Begin(in *column.Batch) column.Frame {
	l.begin(in)
	return column.Frame{}
}

func (l *stepsLoop) Row(row int) column.Outcome {
	for _, c := range l.verdicts {
		if c.Cells[row] != tuple.FalseCell {
			return column.Declined
		}
	}
	if _, err := l.out.Time(); err != nil {
		return column.Declined
	}
	return column.Done
}

// repeatsLoop drops repeats by their key and time alone. The other rows are stored whole.
type repeatsLoop struct {
	*deduper
	out *tupleOut
}

func (d *deduper) loop(_ []string, _ func(topology.Tuple, *tupleOut) error, out *tupleOut) column.Loop {
	return repeatsLoop{d, out}
}

func (repeatsLoop) Begin(*column.Batch) column.Frame { return column.Frame{} }

func (l repeatsLoop) Row(int) column.Outcome {
	if at, err := l.out.Time(); err == nil && l.repeats(at.UnixNano(), l.out) {
		return column.Done
	}
	return column.Declined
}

// sideLoop stores each row of one side of a join straight from its columns, with no tuple between.
type sideLoop struct {
	*join
	fields  []string
	out     *tupleOut
	columns []*tuple.Column
	// side is -1 until the first row.
	side int
}

func (j *join) loop(fields []string, _ func(topology.Tuple, *tupleOut) error, out *tupleOut) column.Loop {
	if out.InputRevises() {
		return nil
	}
	return &sideLoop{join: j, fields: fields, out: out, side: -1}
}

func (l *sideLoop) Begin(in *column.Batch) column.Frame {
	l.columns = l.columns[:0]
	for field := range l.fields {
		l.columns = append(l.columns, in.Vector(field).Read())
	}
	return column.Frame{}
}

func (l *sideLoop) Row(row int) column.Outcome {
	if l.side < 0 {
		side, err := l.sideOf(l.out.Source())
		if err != nil {
			return column.Declined
		}
		l.side = side
	}
	if at, err := l.out.Time(); err != nil || l.addRow(l.side, tuple.MapOfCells(l.fields, l.columns, row), at.UnixNano(), l.out) != nil {
		return column.Declined
	}
	return column.Done
}

// firstsLoop selects each key's first row.
type firstsLoop struct {
	firsts
	input   []string
	out     *tupleOut
	vectors []*column.Vector
}

// Loop lets the bolt take an input by column.
func (f firsts) Loop(fields []string, out *tupleOut) column.Loop {
	return &firstsLoop{firsts: f, input: fields, out: out}
}

func (l *firstsLoop) Begin(in *column.Batch) column.Frame {
	l.vectors = l.vectors[:0]
	for _, field := range l.fields {
		l.vectors = append(l.vectors, in.Vector(slices.Index(l.input, field)))
	}
	return column.Frame{Vectors: l.vectors, Sizes: in.Sizes}
}

func (l *firstsLoop) Row(int) column.Outcome {
	if l.isFirst(l.out) {
		return column.Selected
	}
	return column.Done
}
