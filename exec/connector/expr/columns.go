package expr

import (
	"slices"

	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/scalar"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Loop lets the bolt take an input by column.
func (b *bolt) Loop(fields []string, _ *topology.Out[topology.Tuple]) column.Loop {
	l := &loop{bolt: b, fields: fields, used: positions(b.used, fields), kept: positions(b.kept, fields)}
	if b.where != nil {
		return &filterLoop{loop: l, where: scalar.Compile(b.where.plan, fields)}
	}
	m := &mapLoop{loop: l}
	for _, e := range b.computed {
		m.outputs = append(m.outputs, &output{expression: e, compiled: scalar.Compile(e.plan, fields)})
	}
	return m
}

func positions(names, fields []string) (found []int) {
	for _, name := range names {
		found = append(found, slices.Index(fields, name))
	}
	return found
}

// loop is what those of a filter and a map have in common. Compiled code goes first, and the interpreter has the rows that it leaves.
type loop struct {
	bolt       *bolt
	fields     []string
	used, kept []int
	in         *column.Batch
	out        column.Frame
}

func (l *loop) keep() {
	for _, field := range l.kept {
		l.out.Vectors = append(l.out.Vectors, l.in.Vector(field))
	}
}

// unpack gives the interpreter a row.
func (l *loop) unpack(row int) {
	for i, field := range l.used {
		var value any
		switch c := l.in.Vector(field).Read(); c.Cells[row] {
		case tuple.TextCell:
			value = c.Text(row)
		case tuple.IntCell:
			value = int(c.Int(row))
		default:
			value = unpacked(c.Value(row))
		}
		l.bolt.values[l.bolt.used[i]] = value
	}
}

type filterLoop struct {
	*loop
	where    scalar.Loop
	verdicts []tuple.Cell
}

func (f *filterLoop) Begin(in *column.Batch) column.Frame {
	f.in, f.out, f.verdicts = in, column.Frame{Vectors: f.out.Vectors[:0], Sizes: in.Sizes}, f.where(in, in.Selection).Cells
	f.keep()
	return f.out
}

func (f *filterLoop) Row(row int) column.Outcome {
	passes := f.verdicts[row] == tuple.TrueCell
	if !f.verdicts[row].IsBool() {
		var err error
		f.unpack(row)
		if passes, err = f.bolt.holds(); err != nil {
			return column.Declined
		}
	}
	if passes {
		return column.Selected
	}
	return column.Done
}

type mapLoop struct {
	*loop
	outputs []*output
	row     tuple.Row
}

// output is a field that a map names.
type output struct {
	*expression
	compiled scalar.Loop
	// vector shares the memory of the compiled loop's result, in which the interpreter sets the rows that are undecided.
	vector column.Vector
	into   [1]*tuple.Column
}

func (m *mapLoop) Begin(in *column.Batch) column.Frame {
	m.in, m.out = in, column.Frame{Vectors: m.out.Vectors[:0], Sizes: slices.Grow(m.out.Sizes[:0], len(in.Sizes))[:len(in.Sizes)]}
	for _, o := range m.outputs {
		o.vector.Column = *o.compiled(in, in.Selection)
		m.out.Vectors, o.into[0] = append(m.out.Vectors, &o.vector), &o.vector.Column
	}
	m.keep()
	return m.out
}

func (m *mapLoop) Row(row int) column.Outcome {
	size, ready := 0, false
	for _, o := range m.outputs {
		if o.vector.Cells[row] == tuple.NoCell {
			if !ready {
				m.unpack(row)
			}
			ready = true
			if !m.interpret(o, row) {
				return column.Declined
			}
		}
		size += o.vector.Size(row)
	}
	if len(m.kept) > 0 {
		size += int(m.in.Sizes[row])
	}
	m.out.Sizes[row] = int32(min(size, tuple.MaxSize))
	return column.Selected
}

// largestResult bounds what a batch keeps for each row. A larger result is left to Process, which sends it on at once.
const largestResult = 16 << 10

func (m *mapLoop) interpret(o *output, row int) (ok bool) {
	result, err := m.bolt.evaluate(o.expression)
	if err == nil {
		_, err = m.row.Into(o.into[:], row).Any(result).Encoded()
	}
	if err == nil && o.vector.Size(row) > largestResult {
		o.vector.SetText(row, tuple.TextCell, "")
		return false
	}
	return err == nil
}
