package window

import (
	"strings"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

const (
	// Rows are paired a block with a block, so that decoding them costs little for each pair. These bound a block.
	blockRows, blockBytes = 128, 32 << 10
	// stepBytes is about how much one firing reads and emits. The window's timer is then set again, so that a transaction can end first.
	stepBytes = 1 << 20
	// deletedAtOnce is how many rows one firing deletes.
	deletedAtOnce = 256
)

// The passes over a window that has closed. The first two have the numbers of the sides that they go through.
const (
	pairing        = iota // each left with its rights, or alone
	unmatchedRight        // each right that has no left, if that side is outer
	deleting
)

// cursor is how far a window has been emitted.
type cursor struct {
	Pass int
	// Own is where the pass's block begins, and Other where that has come to in the other side. Each is "" at the start.
	Own, Other topology.SortKey
	// Matched means that the block has met a row of the other side.
	Matched bool
}

// step is one firing for a window.
type step struct {
	*join
	cursor
	out    *topology.Out[topology.Tuple]
	start  int64
	window topology.SortKey
	// nullKey means that nothing matches.
	nullKey bool
	bytes   int
	row     topology.Row
}

// block is some neighbouring rows of one side, which have one spelling.
type block struct {
	spelling spelling
	count    int
	// values has, row after row, those of the key and then the side's other fields.
	values []tuple.Value
	// next is where the side goes on, or "" if it does not.
	next topology.SortKey
}

func (b *block) at(row int) []tuple.Value {
	width := len(b.values) / b.count
	return b.values[row*width:][:width]
}

func (j *join) fire(end int64, out *topology.Out[topology.Tuple]) error {
	s := step{join: j, out: out, start: end - j.size, window: timeKey(end - j.size)}
	if _, err := j.migrate(s.start, out); err != nil {
		return err
	}
	for _, value := range out.KeyTuple().All() {
		s.nullKey = s.nullKey || value.Kind() == tuple.Nil
	}
	s.cursor, _ = j.cursors.Get(out, s.start)
	for s.Pass != deleting && s.bytes < stepBytes {
		s.advance()
	}
	if s.Pass == deleting {
		last := s.window.End()
		if s.Own = j.rows.DeleteRange(out, max(s.Own, s.window), last, deletedAtOnce); s.Own == last {
			j.cursors.Delete(out, s.start)
			j.counts.Delete(out, s.window)
			return nil
		}
	}
	j.cursors.Set(out, s.start, s.cursor)
	out.SetTimer(timeOf(end))
	return j.counts.Set(out, s.window, closing)
}

// advance takes the pass's next block through the other side, or as far as the step may go.
func (s *step) advance() {
	side := s.Pass
	own := s.read(side, s.Own, blockRows, nil)
	for more := own.count > 0 && !s.nullKey; more; {
		more = s.meet(&own)
		if more && s.bytes >= stepBytes {
			return
		}
	}
	if !s.Matched && s.sides[side].Outer {
		for row := range own.count {
			var pair [2][]tuple.Value
			pair[side] = own.at(row)
			s.emit(pair)
		}
	}
	switch {
	case own.next != "":
		s.cursor = cursor{Pass: s.Pass, Own: own.next}
	case s.Pass == pairing && s.sides[1].Outer:
		s.cursor = cursor{Pass: unmatchedRight}
	default:
		s.cursor = cursor{Pass: deleting}
	}
}

// meet brings a block together with the next of the other side, and reports whether it has more to meet.
func (s *step) meet(own *block) (more bool) {
	if s.Pass == unmatchedRight {
		left := s.read(0, s.Other, 1, own.spelling)
		s.Other, s.Matched = left.next, left.count > 0
		return s.Other != "" && !s.Matched
	}
	rights := s.read(1, s.Other, blockRows, own.spelling)
	for left := range own.count {
		for right := range rights.count {
			s.emit([2][]tuple.Value{own.at(left), rights.at(right)})
		}
	}
	s.Other, s.Matched = rights.next, s.Matched || rights.count > 0
	return s.Other != ""
}

// read returns a side's next block. If its spelling does not meet the one given, it has no rows, and next passes over all that are spelled so.
func (s *step) read(side int, from topology.SortKey, most int, meeting spelling) (b block) {
	all := s.window.WithInts(int64(side))
	var spelled topology.SortKey
	size := 0
	for at, in := range s.rows.Range(s.out, max(from, all), all.End()) {
		s.bytes += len(at) + len(in.Encoded())
		if b.count == 0 {
			b.spelling = s.spell(nil, in)
			if spelled = b.spelling.under(all); meeting != nil && !meeting.meets(b.spelling) {
				return block{next: spelled.End()}
			}
			b.values = make([]tuple.Value, 0, len(s.key)+len(s.fields[side]))
		}
		if b.count == most || size >= blockBytes || !strings.HasPrefix(string(at), string(spelled)) {
			b.next = at
			break
		}
		for _, fields := range [2][]string{s.key, s.fields[side]} {
			for _, field := range fields {
				b.values = append(b.values, in.Field(field))
			}
		}
		b.count, size = b.count+1, size+len(in.Encoded())
	}
	return b
}

// emit takes a row of each side, or nil for a side that has none.
func (s *step) emit(pair [2][]tuple.Value) {
	row, keyed := s.row.Reset().Time(timeOf(s.start)).Time(timeOf(s.start+s.size)), pair[0]
	if keyed == nil {
		keyed = pair[1]
	}
	for _, value := range keyed[:len(s.key)] {
		if at, ok := value.Time(); ok {
			row.Time(at.UTC())
		} else {
			row.Value(value)
		}
	}
	for side, values := range pair {
		for i := range s.fields[side] {
			if values == nil {
				row.Nil()
			} else {
				row.Value(values[len(s.key)+i])
			}
		}
	}
	encoded, _ := row.Encoded() // only Any can fail
	s.bytes += len(encoded)
	s.out.EmitRow(row)
}
