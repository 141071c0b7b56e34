package window

import (
	"slices"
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
	emittingPairs  = iota // each left with its rights, or alone
	unmatchedRight        // each right that has no left, if that side is outer
	deleting
)

// cursor is how far a window has been emitted.
type cursor struct {
	Pass int
	// Own is where the pass's block begins, and Other where that has come to in the other side. Each is "" at the start.
	Own, Other topology.SortKey
	// Matched means that the block has met a row of the other side, and Missed that it has passed one over.
	Matched, Missed bool
	// RightsMatched means that some block of the left has met all of the right.
	RightsMatched bool
}

// step is one firing for a window.
type step struct {
	*join
	cursor
	*buffers
	out    *topology.Out[topology.Tuple]
	start  int64
	window topology.SortKey
	bytes  int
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
	s := step{join: j, out: out, start: end - j.size, window: timeKey(end - j.size), buffers: spareBuffers.Get().(*buffers)}
	defer spareBuffers.Put(s.buffers)
	if _, err := j.migrate(s.start, out); err != nil {
		return err
	}
	var resumed bool
	s.cursor, resumed = j.cursors.Get(out, s.start)
	for s.Pass != deleting && s.bytes < stepBytes {
		s.advance()
	}
	if s.Pass == deleting {
		last := s.window.End()
		if s.Own = j.rows.DeleteRange(out, max(s.Own, s.window), last, deletedAtOnce); s.Own == last {
			if resumed {
				j.cursors.Delete(out, s.start)
				j.rows.Delete(out, s.window)
			}
			return nil
		}
	}
	j.cursors.Set(out, s.start, s.cursor)
	out.SetTimer(timeOf(end))
	return j.rows.Set(out, s.window, closing)
}

// advance takes the pass's next block through the other side, or as far as the step may go.
func (s *step) advance() {
	side := s.Pass
	own := s.read(side, s.Own, blockRows, nil)
	canMatch := own.count > 0 && !slices.ContainsFunc(own.values[:len(s.key)], func(v tuple.Value) bool { return v.Kind() == tuple.Nil })
	for more := canMatch; more; {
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
	switch rightsMatched := s.RightsMatched || canMatch && !s.Missed; {
	case own.next != "":
		s.cursor = cursor{Pass: s.Pass, Own: own.next, RightsMatched: rightsMatched}
	case s.Pass == emittingPairs && s.sides[1].Outer && !rightsMatched:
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
	s.Other, s.Matched, s.Missed = rights.next, s.Matched || rights.count > 0, s.Missed || rights.count == 0
	return s.Other != ""
}

// read returns a side's next block. If its spelling does not meet the one given, it has no rows, and next passes over all that are spelled so.
func (s *step) read(side int, from topology.SortKey, most int, meeting spelling) (b block) {
	all := s.window.WithInts(int64(side))
	var spelled topology.SortKey
	b.values = s.values[side][:0]
	limit := s.bytes + blockBytes
	for at, row := range s.rows.Range(s.out, max(from, all), all.End()) {
		if b.count == most || s.bytes >= limit || !strings.HasPrefix(string(at), string(spelled)) {
			b.next = at
			break
		}
		b.values = s.appendValues(b.values, side, row)
		encoded, _ := s.row.Reset().Value(row).Encoded()
		if s.bytes += len(at) + len(encoded); b.count == 0 {
			b.spelling = spell(nil, b.values[:len(s.key)])
			if spelled = b.spelling.under(all); meeting != nil && !meeting.meets(b.spelling) {
				return block{next: spelled.End()}
			}
		}
		b.count++
	}
	s.values[side] = b.values
	return b
}

// appendValues finds a row's values by name, since it may have been stored by a version with other fields.
func (j *join) appendValues(values []tuple.Value, side int, row tuple.Value) []tuple.Value {
	first := len(values)
	values = append(values, make([]tuple.Value, len(j.key)+len(j.fields[side]))...)
	for name, value := range row.Entries() {
		field, _ := name.Text()
		if i := slices.Index(j.fields[side], field); i >= 0 {
			values[first+len(j.key)+i] = value
			continue
		}
		for i := range j.key {
			if j.key[i] == field {
				values[first+i] = value
			}
		}
	}
	return values
}

// emit takes a row of each side, or nil for a side that has none.
func (s *step) emit(pair [2][]tuple.Value) {
	row := s.appendPair(s.row.Reset().Time(timeOf(s.start)).Time(timeOf(s.start+s.size)), pair)
	encoded, _ := row.Encoded() // only Any can fail
	s.bytes += len(encoded)
	s.out.EmitRow(row)
}
