package column

import (
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/tuple"
)

// Times reads event times from rows of any form. Of a Batch it reads only the one column.
type Times struct {
	arena   dataflow.Arena
	scratch []byte
}

// At returns the time in a row's field, in Unix nanoseconds.
func (t *Times) At(rows dataflow.Rows, row, field int) (int64, error) {
	if structs, ok := rows.(dataflow.Structs); ok {
		if at, isTime := structs.Time(row, field); isTime && tuple.IsEventTime(at) {
			return at.UnixNano(), nil
		}
	}
	b, isColumns := rows.(*Batch)
	if !isColumns {
		return tuple.New(nil, 0, t.arena.View(rows, row)).At(field).EventTime()
	}
	c, at := b.Vector(field).Read(), int(b.Selection[row])
	if c.Cells[at] == tuple.EncodedCell {
		return c.Value(at).EventTime()
	}
	t.scratch = c.Append(t.scratch[:0], at)
	return tuple.New(nil, 0, t.arena.Keep(t.scratch)).At(0).EventTime()
}
