package window

import "github.com/gale/gale/exec/topology"

// counted is windows of a key's latest tuples, in their order of arrival. Panes are by the number of their first tuple.
type counted[I, A, O any] struct {
	Aggregate[I, A, O]
	size, slide, pane int64
	panes             *topology.Map[int64, span[A]]
	seen              *topology.Value[int64]
}

func newCounted[I, A, O any](size, slide int64, aggregate Aggregate[I, A, O]) *counted[I, A, O] {
	return &counted[I, A, O]{aggregate, size, slide, gcd(size, slide), topology.NewMap[int64, span[A]]("panes"), topology.NewValue[int64]("seen")}
}

func (w *counted[I, A, O]) states() []topology.State { return []topology.State{w.panes, w.seen} }

func (w *counted[I, A, O]) add(in I, at int64, out *topology.Out[O]) error {
	seen, _ := w.seen.Get(out)
	_, err := addTo(w.panes, floorTo(seen, w.pane), out, func(s *span[A], added bool) error {
		err := w.Add(&s.Value, in)
		if err == nil {
			s.cover(at, added)
		}
		return err
	})
	if err != nil {
		return err
	}
	if w.seen.Set(out, seen+1); seen == 0 {
		out.SetTimer(topology.Never)
	}
	if (seen+1)%w.slide != 0 {
		return nil
	}
	if w.size == w.slide {
		w.seen.Delete(out)
		out.CancelTimer(topology.Never)
	}
	return w.emit(seen+1, out)
}

// fire gives, at the end of input, the window that the key's last tuples were waiting for.
func (w *counted[I, A, O]) fire(_ int64, out *topology.Out[O]) (err error) {
	if seen, _ := w.seen.Get(out); seen%w.slide != 0 {
		err = w.emit(floorTo(seen, w.slide)+w.slide, out)
	}
	w.panes.Clear(out)
	w.seen.Delete(out)
	return err
}

func (w *counted[I, A, O]) emit(end int64, out *topology.Out[O]) error {
	var whole span[A]
	for pane, first := max(end-w.size, 0), true; pane < end; pane += w.pane {
		s, ok := w.panes.Get(out, pane)
		if !ok {
			break
		}
		if w.size == w.slide {
			whole.Value = s.Value
		} else {
			w.Merge(&whole.Value, s.Value)
		}
		whole.cover(s.First, first)
		whole.cover(s.Last, false)
		if first = false; pane < end-w.size+w.slide {
			w.panes.Delete(out, pane)
		}
	}
	return w.Emit(Window{timeOf(whole.First), timeOf(whole.Last)}, whole.Value, out)
}
