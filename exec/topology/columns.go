package topology

import (
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// columnar is a built-in that can also take its input by column.
type columnar[O any] interface {
	Bolt[Tuple, O]
	// Loop returns the way through an input with these fields, or nil if it has none.
	Loop(fields []string, out *Out[O]) column.Loop
}

// largeRow is the size beyond which a row is encoded, to learn whether it fits a tuple. It is far below the limit, since sizes are estimates.
const largeRow = 64 << 10

// columnLoop takes a built-in's Loop through the rows of one input.
type columnLoop[O any] struct {
	bolt   columnar[O]
	loop   column.Loop
	out    *Out[O]
	schema *tuple.Schema
	reader *column.Reader
	// in is the cursor's batch with that number. Staged selects from the Loop's frame, and is empty between batches.
	in     *column.Batch
	number uint64
	staged column.Batch
	buffer dataflow.Buffer
}

// columnProcessor returns a loop by column, or else the one by row. That also takes the inputs which an inspector wants, such as retries.
func columnProcessor[O any](schema *tuple.Schema, bolt Bolt[Tuple, O], out *Out[O], byRow func(*task.Cursor) error) func(*task.Cursor) error {
	l := &columnLoop[O]{out: out, schema: schema}
	if l.bolt, _ = bolt.(columnar[O]); l.bolt != nil {
		l.loop = l.bolt.Loop(schema.Fields, out)
	}
	if l.loop == nil {
		return byRow
	}
	l.reader = column.NewReader(len(schema.Fields) + 1) // a partial aggregate follows the fields
	l.buffer = dataflow.Buffer{Rows: &l.staged, Stream: out.stream.Stream}
	return func(c *task.Cursor) error {
		if c.Inspected() {
			return byRow(c)
		}
		return l.process(c)
	}
}

func (l *columnLoop[O]) process(c *task.Cursor) (err error) {
	if l.number != c.BatchNumber() {
		c.ForBatch(func() {
			l.in = l.reader.Read(c.Batch.Rows)
			l.staged.Frame, l.number = l.loop.Begin(l.in), c.BatchNumber()
		})
	}
	if loop, ok := l.loop.(column.Resumer); ok {
		loop.Resume()
	}
	for selection := l.in.Selection; ; {
		switch row := selection[c.At]; l.loop.Row(int(row)) {
		case column.Selected:
			if size := int(l.staged.Sizes[row]); size < largeRow && l.out.output.Extend(&l.buffer, size) {
				l.staged.Selection = append(l.staged.Selection, row)
			} else {
				l.startRun(row, size)
			}
		case column.Declined:
			err = l.bolt.Process(tuple.New(l.schema, int(c.Route.From), c.Encoded()), l.out)
		}
		if err != nil || !c.Step() && !c.Turn() {
			return err
		}
	}
}

func (l *columnLoop[O]) startRun(row int32, size int) {
	switch out := l.out; {
	case out.stream.Unheard():
		out.stream.Skip()
	case size < largeRow && out.stream.Typed():
		l.staged.Selection = append(l.staged.Selection, row)
		out.output.Add(&l.buffer, size)
	default:
		out.encoded = l.staged.Frame.Append(out.encoded[:0], int(row))
		out.stream.Emit(out.encoded, 0)
	}
}
