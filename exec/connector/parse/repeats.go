package parse

import (
	"cmp"
	"slices"
	"time"
)

const (
	// disorder is how far a file's times may step back without meaning that the clocks did.
	disorder = 10 * time.Minute
	// straggle is how long after the clocks went back a record from before may still be written.
	straggle = time.Minute
)

// repeats tells the two passes of a repeated hour apart by the order of a file's records. It decides only where the file is in order,
// and shows the clocks going back: a lone 02:30 stays ambiguous.
type repeats struct {
	hours []*repeatedHour
	// previous is the last time that was not repeated, which alike records in a row have had.
	previous time.Time
	alike    int
}

// repeatedHour is a run of records that fall in one.
type repeatedHour struct {
	// start and end are the offsets of its first and last records.
	start, end int64
	opening    localTime
	latest     time.Time
	// turn is the offset of the first record of the second pass, or 0. Stragglers come after it, and belong to the first.
	turn       int64
	stragglers []int64
	// count is the number of records. While they all have one time, as hourly readings do, middle is the offset of the first of the second half.
	count  int
	even   bool
	middle int64

	disordered, over bool
}

func (r *repeats) open() *repeatedHour {
	if n := len(r.hours); n > 0 && !r.hours[n-1].over {
		return r.hours[n-1]
	}
	return nil
}

// add takes records in the file's order.
func (r *repeats) add(offset int64, t localTime) {
	h := r.open()
	if h != nil && t.first.Sub(h.opening.first).Abs() > 24*time.Hour && !t.second.IsZero() {
		h.over, h = true, nil
	}
	switch {
	case !t.second.IsZero() && h == nil:
		h = &repeatedHour{start: offset, opening: t, latest: r.previous, even: true}
		r.hours = append(r.hours, h)
		fallthrough
	case !t.second.IsZero():
		h.add(offset, t, r.alike)
	case h != nil && h.passes(t.first, r):
	case t.first.Equal(r.previous):
		r.alike++
	default:
		r.previous, r.alike = t.first, 1
	}
}

func (h *repeatedHour) add(offset int64, t localTime, alike int) {
	if h.count == alike {
		h.middle = offset
	}
	h.end, h.count, h.even = offset, h.count+1, h.even && t.first.Equal(h.opening.first)
	at := t.second
	switch behind := h.latest.Sub(t.first); {
	case h.turn == 0 && behind <= disorder:
		at = t.first
	case h.turn == 0:
		h.turn = offset
	case behind <= straggle:
		at, h.stragglers = t.first, append(h.stragglers, offset)
	}
	h.disordered = h.disordered || h.latest.Sub(at) > disorder
	if at.After(h.latest) {
		h.latest = at
	}
}

// passes takes a time outside the hour, and reports whether the hour may still go on.
func (h *repeatedHour) passes(at time.Time, r *repeats) bool {
	shift := h.opening.second.Sub(h.opening.first)
	if h.even && h.count == 2*r.alike && h.opening.first.Sub(r.previous) == shift && at.Sub(h.opening.second) == shift {
		h.turn = h.middle
	}
	h.disordered = h.disordered || h.latest.Sub(at) > disorder
	h.over = h.disordered || at.Sub(h.latest) > disorder
	return !h.over
}

// at returns the hour that has the record at an offset, or nil.
func (r *repeats) at(offset int64) *repeatedHour {
	i, _ := slices.BinarySearchFunc(r.hours, offset, func(h *repeatedHour, offset int64) int { return cmp.Compare(h.end, offset) })
	if i == len(r.hours) || r.hours[i].start > offset {
		return nil
	}
	return r.hours[i]
}

// instant returns the Unix time of the record at an offset, or 0 if the order does not tell.
func (r *repeats) instant(offset int64, t localTime) int64 {
	h := r.at(offset)
	if h == nil || h.disordered || h.turn == 0 {
		return 0
	}
	if _, straggles := slices.BinarySearch(h.stragglers, offset); straggles || offset < h.turn {
		return t.first.Unix()
	}
	return t.second.Unix()
}

// knows reports whether no later record can change what instant says of an offset.
func (r *repeats) knows(offset int64) bool {
	h := r.at(offset)
	return h != nil && h.over
}
