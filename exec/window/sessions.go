package window

import "github.com/gale/gale/exec/topology"

// span is a piece of a window, with the times of its earliest and latest tuples.
type span[A any] struct {
	First, Last int64
	Value       A
}

func (s *span[A]) cover(at int64, first bool) {
	if first {
		s.First, s.Last = at, at
	}
	s.First, s.Last = min(s.First, at), max(s.Last, at)
}

// sessions cuts time into steps of one gap. Tuples in a step are always in one session, so a tuple costs the same
// whatever order it comes in. A gap after a step's last tuple, it either joins the next step or ends its session.
type sessions[I, A, O any] struct {
	Aggregate[I, A, O]
	gap   int64
	steps *spillingMap[int64, span[A]]
}

func newSessions[I, A, O any](gap int64, aggregate Aggregate[I, A, O]) *sessions[I, A, O] {
	return &sessions[I, A, O]{aggregate, gap, newSpillingMap[int64, span[A]]("sessions", piecesInMemory, timeKey)}
}

func (w *sessions[I, A, O]) states() []topology.State {
	return []topology.State{w.steps.recent, w.steps.spilled}
}

func (w *sessions[I, A, O]) add(in I, at int64, out *topology.Out[O]) error {
	if at < out.Watermark().UnixNano() {
		return errLate // it could belong to a session that has closed
	}
	added, err := addTo(w.steps, floorTo(at, w.gap), out, func(s *span[A], added bool) error {
		err := w.Add(&s.Value, in)
		if err == nil {
			s.cover(at, added)
		}
		return err
	})
	if added {
		out.SetTimer(timeOf(at + w.gap))
	}
	return err
}

func (w *sessions[I, A, O]) fire(at int64, out *topology.Out[O]) error {
	step := floorTo(at, w.gap) - w.gap
	s, _ := w.steps.Get(out, step)
	if s.Last+w.gap > at {
		out.SetTimer(timeOf(s.Last + w.gap))
		return nil
	}
	w.steps.Delete(out, step)
	if next, ok := w.steps.Get(out, step+w.gap); ok && next.First < at {
		w.Merge(&s.Value, next.Value)
		merged, _ := w.steps.Edit(out, step+w.gap)
		*merged = span[A]{s.First, next.Last, s.Value}
		return nil
	}
	return w.Emit(Window{timeOf(s.First), timeOf(at)}, s.Value, out)
}
