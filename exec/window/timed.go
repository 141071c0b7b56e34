package window

import (
	"cmp"
	"slices"

	"github.com/gale/gale/exec/topology"
)

// timed is tumbling and sliding windows. A tuple goes into one pane, and a window is a run of panes.
// A key has a timer for the first window of each pane, and each window that fires sets the next if that has any.
type timed[I, A, O any] struct {
	Aggregate[I, A, O]
	// All times here are in the calendar's periods.
	calendar          *calendar
	size, slide, pane int64
	// panes is by start. Stragglers came after some of their windows had closed, and are by pane and first open end.
	panes      *spillingMap[int64, A]
	stragglers *topology.Map[[2]int64, A]
}

func newTimed[I, A, O any](spec *Spec, aggregate Aggregate[I, A, O]) *timed[I, A, O] {
	calendar, size, slide := calendarOf(spec)
	pane := gcd(size, slide)
	panes := newSpillingMap[int64, A]("panes", piecesInMemory+2*int(size/pane), timeKey)
	return &timed[I, A, O]{aggregate, calendar, size, slide, pane, panes, topology.NewMap[[2]int64, A]("stragglers")}
}

func (w *timed[I, A, O]) states() []topology.State {
	if w.size == w.slide {
		return []topology.State{w.panes.recent, w.panes.spilled}
	}
	return []topology.State{w.panes.recent, w.panes.spilled, w.stragglers}
}

// endAfter returns the first end of a window that is after a time.
func (w *timed[I, A, O]) endAfter(at int64) int64 {
	return floorTo(at-w.size, w.slide) + w.slide + w.size
}

func (w *timed[I, A, O]) add(in I, at int64, out *topology.Out[O]) (err error) {
	add := func(a *A, _ bool) error { return w.Add(a, in) }
	at = w.calendar.period(at)
	pane, watermark := floorTo(at, w.pane), w.calendar.period(out.Watermark().UnixNano())
	var added bool
	if at >= watermark || w.endAfter(at) > watermark {
		added, err = addTo(w.panes, pane, out, add)
	} else if end := w.endAfter(watermark); end-w.size <= at {
		added, err = addTo(w.stragglers, [2]int64{pane, end}, out, add)
	} else {
		return errLate
	}
	if added {
		out.SetTimer(w.calendar.start(w.endAfter(max(at, watermark))))
	}
	return err
}

type piece[A any] struct {
	key [2]int64
	a   A
}

func (w *timed[I, A, O]) fire(at int64, out *topology.Out[O]) error {
	return w.close(w.endAfter(w.calendar.period(at-1)), out)
}

func (w *timed[I, A, O]) close(end int64, out *topology.Out[O]) error {
	start := end - w.size
	window := Window{w.calendar.start(start), w.calendar.start(end)}
	if w.size == w.slide {
		return w.Emit(window, w.panes.Take(out, start), out)
	}
	var whole A
	var room [16]piece[A]
	pieces, more := w.pieces(room[:0], start, end, out), false
	for _, p := range pieces {
		switch w.Merge(&whole, p.a); {
		case p.key[0] >= start+w.slide:
			more = true
		case p.key[1] == onTime:
			w.panes.recent.Delete(out, p.key[0])
		default:
			w.stragglers.Delete(out, p.key)
		}
	}
	if err := w.Emit(window, whole, out); err != nil || !more {
		return err
	}
	next := w.calendar.start(end + w.slide)
	if next.Equal(window.End) { // the zone has skipped a whole period
		return w.close(end+w.slide, out)
	}
	out.SetTimer(next)
	return nil
}

const onTime = -1 << 63

// pieces appends a window's, in order of time. It goes through the window or through the key's panes, whichever is less.
func (w *timed[I, A, O]) pieces(pieces []piece[A], start, end int64, out *topology.Out[O]) []piece[A] {
	w.panes.recall(out, start, end)
	if int64(w.panes.recent.Len(out)) > 2*w.size/w.pane {
		for pane := start; pane < end; pane += w.pane {
			if a, ok := w.panes.recent.Get(out, pane); ok {
				pieces = append(pieces, piece[A]{[2]int64{pane, onTime}, a})
			}
		}
	} else {
		for pane, a := range w.panes.recent.All(out) {
			if pane >= start && pane < end {
				pieces = append(pieces, piece[A]{[2]int64{pane, onTime}, a})
			}
		}
	}
	for key, a := range w.stragglers.All(out) {
		if key[0] >= start && key[1] <= end {
			pieces = append(pieces, piece[A]{key, a})
		}
	}
	slices.SortFunc(pieces, func(a, b piece[A]) int {
		return cmp.Or(cmp.Compare(a.key[0], b.key[0]), cmp.Compare(a.key[1], b.key[1]))
	})
	return pieces
}
