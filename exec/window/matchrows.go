package window

import (
	"encoding/binary"
	"iter"

	"github.com/gale/gale/exec/topology"
)

// position orders a key's tuples. It begins with the time.
type position = topology.SortKey

func positionOf(at int64) position {
	return position(binary.BigEndian.AppendUint64(nil, uint64(at)^1<<63))
}

func timeAt(p position) int64 { return int64(binary.BigEndian.Uint64([]byte(p[:8])) ^ 1<<63) }

// under returns the sort key of a position in one step's list. The list after the last step's has the matches, by their first tuples.
func under(list int, p position) topology.SortKey { return topology.SortKey(rune(list)) + p }

const matches = MaxSteps

// matchEntry is a tuple, or else a match that has been published and that used up the positions before Used.
type matchEntry struct {
	Tuple     topology.Tuple     `gale:"t"`
	Used      position           `gale:"u"`
	End       int64              `gale:"e"`
	Published topology.Published `gale:"p"`
}

// archiveTime is after any straggler that could change what became of a tuple.
func (m *matcher) archiveTime(p position) int64 { return ceilTo(timeAt(p)+2*m.within+2, m.within) }

// archived yields what the archive has of a list between two positions.
func (m *matcher) archived(list int, from, to position, out *tupleOut) iter.Seq2[position, matchEntry] {
	return func(yield func(position, matchEntry) bool) {
		for at := m.archiveTime(from); from < to && at <= m.archiveTime(to); at += m.within {
			for k, e := range m.archive.Range(out, at, under(list, from), under(list, to)) {
				if !yield(k[1:], e) {
					return
				}
			}
		}
	}
}

// tuples yields a step's, in order. Those before the cursor's Resume may be in the archive.
func (s *search) tuples(step int, from, to position) iter.Seq2[position, topology.Tuple] {
	return func(yield func(position, topology.Tuple) bool) {
		recent := func(before position) bool {
			for k, e := range s.rows.Range(s.out, under(step, from), under(step, max(from, before))) {
				if !yield(k[1:], e.Tuple) {
					return false
				}
			}
			return true
		}
		if from < s.Resume {
			for p, e := range s.archived(step, from, min(to, s.Resume), s.out) {
				if !recent(p) || !yield(p, e.Tuple) {
					return
				}
				from = p
			}
		}
		recent(to)
	}
}

// archiveUsed moves the tuples before the cursor to the archive, and reports whether that was all of them.
func (s *search) archiveUsed() (all bool) {
	for step := range s.steps {
		for k, e := range s.rows.Range(s.out, under(step, ""), under(step, s.Used)) {
			if s.allowed--; s.allowed < 0 {
				return false
			}
			if s.rows.Delete(s.out, k); s.keepsClosed {
				s.keep(s.out, s.archiveTime(k[1:]), k, e, true)
			}
		}
	}
	return true
}
