package multilang

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/exec/multilang/large"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// named is a name of a state with its value.
type named struct {
	name  string
	value tuple.Value
}

// size is what it counts towards mostLent.
func (n named) size() int { return len(n.name) + len(n.value.Encoded()) + 6 }

// namesInOrder returns none if they are larger than a size.
func (s scriptState) namesInOrder(out topology.Keyed, room int) (all []named, fit bool) {
	for name, value := range s.names.All(out) {
		all = append(all, named{name, value})
		if room -= all[len(all)-1].size(); room < 0 {
			return nil, false
		}
	}
	slices.SortFunc(all, func(a, b named) int {
		return cmp.Or(cmp.Compare(large.PlaceOf(a.value), large.PlaceOf(b.value)), strings.Compare(a.name, b.name))
	})
	return all, true
}

// placed is a name in a large map's index.
type placed struct {
	place int64
	name  string
}

// placesIn yields those in a range.
func (s scriptState) placesIn(out topology.Keyed, r large.Ref, from, to int64) iter.Seq[placed] {
	return func(yield func(placed) bool) {
		for k, name := range s.entries.Range(out, r.Place(from), r.Place(to)) {
			if !yield(placed{large.PlaceAt(k), name.String()}) {
				return
			}
		}
	}
}

// placesDownFrom yields a place and those before it. The store reads only forwards, so it takes windows, which widen over gaps.
func (s scriptState) placesDownFrom(out topology.Keyed, r large.Ref, last int64) iter.Seq[placed] {
	const most = 256
	return func(yield func(placed) bool) {
		for to, width := last+1, int64(most); to > 0; {
			var window []placed
			for p := range s.placesIn(out, r, max(to-width, 0), to) {
				if window = append(window, p); len(window) > most {
					break
				}
			}
			if len(window) > most {
				width /= 2
				continue
			}
			for _, p := range slices.Backward(window) {
				if !yield(p) {
					return
				}
			}
			if to -= width; len(window) < most/2 {
				width *= 2
			}
		}
	}
}

// entriesInOrder is entriesOf with a map's in their order of insertion.
func (s scriptState) entriesInOrder(out topology.Keyed, r large.Ref) iter.Seq2[tuple.SortKey, tuple.Value] {
	if r.List {
		return s.entriesOf(out, r)
	}
	return func(yield func(tuple.SortKey, tuple.Value) bool) {
		for p := range s.placesIn(out, r, 0, math.MaxInt64) {
			if value, found := s.entries.Get(out, r.Entry(p.name)); found && !yield(r.Entry(p.name), value) {
				return
			}
		}
	}
}

// placeInTurn places an entry of a map that was given back whole. Where the child's order says nothing of insertion, none is moved.
func (s scriptState) placeInTurn(order *large.Order, name string, old tuple.Value, had bool) int64 {
	if !s.ordered || s.sortsIndexes && isIndex(name) {
		return order.Keep(old, had)
	}
	return order.InTurn(name, old, had)
}

// isIndex reports whether JavaScript takes a name for an array's index.
func isIndex(name string) bool {
	if name == "" || name[0] > '9' {
		return false
	}
	n, err := strconv.ParseUint(name, 10, 32)
	return err == nil && n < math.MaxUint32 && (name[0] != '0' || len(name) == 1)
}
