package relation

import (
	"slices"

	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/tuple"
)

// loader fills some places of a row from the same columns of a batch.
type loader struct {
	places  []int
	columns []*tuple.Column
}

func (l *loader) begin(in *column.Batch) {
	l.columns = l.columns[:0]
	for _, at := range l.places {
		l.columns = append(l.columns, in.Vector(at).Read())
	}
}

func (l *loader) load(into []datum.Datum, row int) {
	for i, at := range l.places {
		into[at].Load(l.columns[i], row)
	}
}

// scanLoop reads only the columns that some step needs, and passes on the others with no copy.
type scanLoop struct {
	*program
	loader loader
	// sources has, for each result, the input that it is, or -1 if it is worked out. Own has the results that are not an input's own vector.
	sources []int
	own     []column.Vector
	// computed has the columns of the results that are worked out, in the order of the program's places.
	computed []*tuple.Column
	frame    column.Frame
	into     tuple.Row
	selected bool
	at       int
}

// Loop lets the bolt take an input by column, unless a row may become several.
func (b *scan) Loop([]string, *out) column.Loop {
	l := &scanLoop{own: make([]column.Vector, len(b.then.Out))}
	var computed Calc
	for i, c := range b.then.Out {
		for _, s := range slices.Backward(b.then.Steps) {
			if s.Unnests {
				return nil
			} else if s.Column == c && s.Expr.Column != nil {
				c = s.Expr.Column
			}
		}
		if l.sources = append(l.sources, slices.Index(b.inputs, c)); l.sources[i] < 0 {
			computed.Out, l.computed = append(computed.Out, c), append(l.computed, &l.own[i].Column)
		}
	}
	computed, needs := computed.After(b.then.Steps...).Pruned()
	l.program, l.loader.places = computed.compile(b.inputs), placesOf(needs, b.inputs)
	l.last = l.store
	return l
}

func (l *scanLoop) Begin(in *column.Batch) column.Frame {
	l.loader.begin(in)
	l.frame.Vectors, l.frame.Sizes = l.frame.Vectors[:0], slices.Grow(l.frame.Sizes[:0], len(in.Sizes))[:len(in.Sizes)]
	clear(l.frame.Sizes)
	for i, source := range l.sources {
		v := &l.own[i]
		if v.Resize(len(in.Sizes)); source >= 0 {
			v = passed(in, in.Vector(source), v)
			for _, row := range in.Selection {
				l.frame.Sizes[row] += int32(v.Size(int(row)))
			}
		}
		l.frame.Vectors = append(l.frame.Vectors, v)
	}
	return l.frame
}

// passed returns an input's vector or, if that has empty cells, a copy in which those are null.
func passed(in *column.Batch, v, room *column.Vector) *column.Vector {
	c := v.Read()
	if !slices.ContainsFunc(in.Selection, func(row int32) bool { return c.Cells[row] >= tuple.UntypedCell && datum.IsEmptyCell(c, int(row)) }) {
		return v
	}
	for _, row := range in.Selection {
		if room.Copy(c, int(row)); datum.IsEmptyCell(c, int(row)) {
			room.Cells[row] = tuple.NullCell
		}
	}
	return room
}

func (l *scanLoop) Row(row int) column.Outcome {
	l.at, l.selected = row, false
	if datum.Try(l.evaluate) != nil {
		return column.Declined
	} else if l.selected {
		return column.Selected
	}
	return column.Done
}

func (l *scanLoop) evaluate() {
	l.loader.load(l.row, l.at)
	l.first()
}

func (l *scanLoop) store() {
	l.selected = true
	into := l.into.Into(l.computed, l.at)
	for i, at := range l.places {
		l.row[at].AppendTo(into)
		l.frame.Sizes[l.at] += int32(l.computed[i].Size(l.at))
	}
}
