package parse

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// textField returns the position of the field that textOf reads, or -1.
func textField(fields []string, field string) int {
	if field == "" {
		return 0
	}
	return slices.Index(fields, field)
}

// textIn is textOf for a cell, and reports whether that would succeed.
func textIn(c *tuple.Column, row int) (text, note string, ok bool) {
	if c.Cells[row].IsText() {
		return c.Text(row), "", true
	}
	return notedText(c.Value(row))
}

// Loop lets the bolt take an input by column, unless its format is a user's, which may need its row encoded.
func (p *parser) Loop(fields []string, _ *topology.Out[topology.Tuple]) column.Loop {
	_, isJSON := p.format.Format.(*jsonFormat)
	if _, typed := p.format.Format.(typedFormat); !typed && !isJSON || textField(fields, p.field) < 0 {
		return nil
	}
	l := &parserLoop{parser: p, fields: fields, targets: make([]*tuple.Column, len(p.format.Fields()))}
	_, isCSV := p.format.Format.(*csvFormat) // a header among bare rows changes what follows, so none can be parsed again
	for i := range l.targets {
		l.own = append(l.own, &column.Vector{Wanted: isCSV, Source: &l.source, Output: i})
	}
	l.source.Maker = &column.Maker{Make: p.maker(), Wanted: make([]atomic.Bool, len(l.own))}
	l.fillRest = l.parseAgain
	return l
}

// maker returns a way to parse texts again that any goroutine may call. Its inputs are the texts and their headers.
func (p *parser) maker() func(inputs, outputs []*tuple.Column, rows int) {
	spare := sync.Pool{New: func() any { return &parserLoop{parser: p.another()} }}
	return func(inputs, outputs []*tuple.Column, rows int) {
		l := spare.Get().(*parserLoop)
		defer spare.Put(l)
		l.texts, l.headers, l.targets = inputs[0], inputs[1], outputs
		for row := range rows {
			l.parseRow(row) // it has passed before
		}
	}
}

// parserLoop checks all of each text, but fills only the columns that have been read of earlier batches.
// If another is read, as for a tap or a tuple that is set aside, it parses the batch again.
type parserLoop struct {
	*parser
	fields         []string
	texts, headers *tuple.Column
	out            column.Frame
	// own has a vector for each of the format's fields, and targets the columns of those that are being filled.
	own      []*column.Vector
	targets  []*tuple.Column
	fillRest func()
	source   column.Source
	// parsed lists the rows of the batch that have been emitted.
	parsed []int32
	cells  tuple.Row
}

func (l *parserLoop) Begin(in *column.Batch) column.Frame {
	l.texts, l.headers = in.Vector(textField(l.fields, l.field)).Read(), in.Vector(slices.Index(l.fields, l.header)).Read()
	l.out, l.parsed = column.Frame{Vectors: append(l.out.Vectors[:0], l.own...), Sizes: in.Sizes}, l.parsed[:0]
	l.source.Inputs = append(l.source.Inputs[:0], l.texts, l.headers)
	for i, v := range l.own {
		v.Resize(len(in.Sizes))
		v.Fill, l.targets[i] = nil, &v.Column
		if !v.Wanted && !l.source.Maker.Wanted[i].Load() {
			v.Fill, l.targets[i] = l.fillRest, nil
		}
	}
	for _, name := range l.keep {
		l.out.Vectors = append(l.out.Vectors, in.Vector(slices.Index(l.fields, name)))
	}
	return l.out
}

func (l *parserLoop) Row(row int) column.Outcome {
	if !l.parseRow(row) {
		return column.Declined
	}
	l.parsed = append(l.parsed, int32(row))
	return column.Selected
}

func (l *parserLoop) parseRow(row int) (ok bool) {
	text, note, ok := textIn(l.texts, row)
	header := ""
	if l.headers.Cells[row] != tuple.NullCell {
		header, _, _ = textIn(l.headers, row)
	}
	if !ok || l.parse(text, note, header, l.cells.Into(l.targets, row)) != nil {
		return false
	}
	_, err := l.cells.Encoded()
	return err == nil
}

// parseAgain fills the other columns, in the rows so far and in those to come.
func (l *parserLoop) parseAgain() {
	for i, v := range l.own {
		if l.targets[i] = nil; v.Fill != nil {
			v.Fill, l.targets[i] = nil, &v.Column
			clear(v.Cells)
		}
	}
	for _, row := range l.parsed {
		l.parseRow(int(row)) // it has passed before
	}
	for i, v := range l.own {
		l.targets[i] = &v.Column
	}
}
