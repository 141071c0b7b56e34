package combine

import (
	"slices"
	"time"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/delivery/checkpointed"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/tuple"
)

const (
	// A sender with that many groups, or bytes of keys, takes no more until it has sent them.
	maxGroups, maxKeyBytes = 1 << 15, 2 << 20
	// pauseRows go uncombined after a sender has filled up with keys that seldom came twice.
	pauseRows = 16 * maxGroups
)

// sender combines the rows of one outlet of one task. A rollback drops it with the task.
type sender struct {
	task     *task.Task
	combiner column.Combiner
	reader   *column.Reader
	// key has the positions of the key's fields, in ascending order, among that many.
	key   []int
	width int

	// A key with two spellings is two groups.
	groups
	rows, pause int
	// crossed means that the transaction's groups have been sent, and its barrier has not.
	crossed bool

	out      *dataflow.Output
	partials dataflow.Encoded
	buffer   dataflow.Buffer

	columns []*tuple.Column
	groupOf []int32
	scratch []byte
}

func newSender(t *task.Task, stream *dataflow.Stream, o *dataflow.Outlet, key []string, combiner column.Combiner) *sender {
	fields := stream.Schema.Fields
	s := &sender{task: t, combiner: combiner, reader: column.NewReader(len(fields)), width: len(fields), groups: groups{places: new([2 * maxGroups]uint16)}, out: t.Exec.NewOutput()}
	for i, field := range fields {
		if slices.Contains(key, field) {
			s.key = append(s.key, i)
		}
	}
	s.buffer = dataflow.Buffer{Rows: &s.partials, Stream: stream.Intercept(o, s.take)}
	return s
}

func (s *sender) full() bool { return len(s.keys) >= maxGroups || s.keyBytes >= maxKeyBytes }

// take leaves the rows of a trace or a request, which are followed one by one.
func (s *sender) take(rows dataflow.Rows, runs []dataflow.Staged) (taken bool) {
	followed := func(run dataflow.Staged) bool { return task.IsTrace(run.Tag) || acker.IsRequest(run.Tag) }
	if s.pause = max(s.pause-rows.Len(), 0); s.pause > 0 || s.crossed || s.full() || slices.ContainsFunc(runs, followed) {
		return false
	}
	in := s.reader.ReadUnsized(rows)
	s.columns, s.groupOf = s.columns[:0], slices.Grow(s.groupOf[:0], in.Len())[:in.Len()]
	for _, field := range s.key {
		s.columns = append(s.columns, in.Vector(field).Read())
	}
	for i, row := range in.Selection {
		if len(s.columns) == 1 && s.columns[0].Cells[row].IsText() {
			s.groupOf[i] = s.of(s.columns[0].Cells[row], s.columns[0].Text(int(row)))
		} else {
			s.groupOf[i] = s.groupOfEncoded(int(row))
		}
	}
	s.rows += len(s.groupOf)
	s.combiner.Add(in, s.groupOf, len(s.keys))
	return true
}

func (s *sender) groupOfEncoded(row int) int32 {
	s.scratch = s.scratch[:0]
	for _, c := range s.columns {
		s.scratch = c.Append(s.scratch, row)
	}
	return s.of(tuple.EncodedCell, view.String(s.scratch))
}

// send routes a tuple for each group.
func (s *sender) send() {
	var row tuple.Row
	for group := range s.keys {
		key := s.encoded(group, &row)
		row.Reset()
		for i, field := range s.key {
			for row.Len() < field {
				row.Nil()
			}
			row.Value(tuple.New(nil, 0, key).At(i))
		}
		for row.Len() < s.width {
			row.Nil()
		}
		s.combiner.Append(&row, group)
		encoded, _ := row.Encoded() // its values have travelled before
		s.partials.Items = append(s.partials.Items, s.out.Keep(encoded))
		s.out.Add(&s.buffer, len(encoded))
	}
	s.out.Flush()
	s.combiner.Reset()
	s.reset()
	s.rows = 0
}

func (s *sender) Attend() time.Duration {
	if s.full() {
		if s.rows < 2*len(s.keys) {
			s.pause = pauseRows
		}
		s.send()
	}
	return dataflow.Never
}

func (s *sender) Cross(_, _ *txn.Barrier) {
	s.task.FlushOutput()
	if s.crossed = true; len(s.keys) > 0 {
		s.send()
	}
}

func (s *sender) Stamp(string, *txn.Barrier) { s.crossed = false }
func (*sender) Restore(*checkpointed.Part)   {}
func (*sender) Seal(*state.Changes, bool)    {}
