package window

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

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

// session is a span of one or more steps. It is kept under its last.
type session[A any] struct {
	First, Last int64
	Value       A
	// Emitted has the start, the end and what was published of each session that it has taken in.
	Emitted string `gale:"e"`
	// Kept means that all its tuples are in keptInputs.
	Kept bool `gale:"k"`
}

// sessions cuts time into steps of one gap. Tuples in a step are always in one session, so a tuple costs the same
// whatever order it comes in. A gap after a step's last tuple, it either joins the next step or ends its session.
//
// The archive has each closed session under its last step, and an empty entry under each earlier one, which leads a straggler to it.
type sessions[I, A, O any] struct {
	gathering[I, A, O]
	gap   int64
	steps *spillingMap[session[A]]
}

func newSessions[I, A, O any](gap int64, g gathering[I, A, O]) *sessions[I, A, O] {
	return &sessions[I, A, O]{g, gap, newSpillingMap[session[A]]("sessions", piecesInMemory)}
}

func (w *sessions[I, A, O]) states() []topology.State {
	return []topology.State{w.steps.recent, w.steps.spilled, w.archive, w.reopened}
}

// archiveTime is after any timer of the step, and is shared by enough steps that a long session takes few reads.
func (w *sessions[I, A, O]) archiveTime(step int64) int64 {
	return ceilTo(step+2*w.gap, w.gap*min(16, int64(MaxSize)/w.gap))
}

func stepKey(step int64) topology.SortKey { return "s" + intsKey(step) }

func (w *sessions[I, A, O]) add(in I, at int64, out *topology.Out[O]) error {
	straggler, err := w.judge(out, at+1, at+1) // it could belong to a session that ends just after it
	if err != nil {
		return err
	}
	own := floorTo(at, w.gap)
	step, c := own, out.Change()
	if straggler = straggler || w.isReopened(out, own) || c.Kind != topology.Added; straggler {
		w.recall(own-w.gap, out)
		w.recall(own+w.gap, out)
		step = w.recall(own, out)
	}
	if c.Kind != topology.Added {
		return w.revise(step, own, in, at, &c, out)
	}
	added, err := addTo(w.steps, step, out, func(s *session[A], added bool) error {
		if err := w.Add(&s.Value, in); err != nil {
			return err
		} else if added {
			s.First, s.Last, s.Kept = at, at, true
		}
		s.First, s.Last, s.Kept = min(s.First, at), max(s.Last, at), s.Kept && w.keepsInputs(out)
		return nil
	})
	if added {
		w.await(at, straggler, out)
	}
	if err == nil && w.keepsInputs(out) {
		err = w.inputs.update(out, w.archiveTime(own), own, in, at, &c)
	}
	return err
}

// await sets the timer of a step that has a tuple of that time.
func (w *sessions[I, A, O]) await(at int64, reopened bool, out *topology.Out[O]) {
	if out.SetTimer(timeOf(at + w.gap)); reopened {
		w.reopen(out, at+w.gap)
	}
}

// recall returns the last step so far of the session that has a step, and opens that again if it has closed. With no such session it returns the step.
func (w *sessions[I, A, O]) recall(step int64, out *topology.Out[O]) (last int64) {
	for last = step; ; last += w.gap {
		if _, open := w.steps.Get(out, last); open {
			return last
		}
		entry, found := w.archive.Get(out, w.archiveTime(last), stepKey(last))
		if !found {
			return step
		} else if entry != "" {
			s, _ := w.steps.Edit(out, last)
			r := tuple.Reader{Rest: entry}
			*s = session[A]{First: r.Varint(), Last: r.Varint(), Kept: r.Uvarint() == 1, Emitted: r.Text()}
			w.decode(r.Rest, &s.Value)
			w.await(s.Last, true, out)
			return last
		}
	}
}

// revise makes each step of a session again from its tuples, since it may now be several sessions, or none.
func (w *sessions[I, A, O]) revise(last, own int64, in I, at int64, c *topology.Change, out *topology.Out[O]) error {
	s, found := w.steps.Get(out, last)
	if !found {
		s.First = at
	} else if !s.Kept || s.First < w.archive.Horizon(out) {
		return errLate
	}
	refusal := w.inputs.update(out, w.archiveTime(own), own, in, at, c)
	for step := floorTo(s.First, w.gap); step <= last; step += w.gap {
		w.archive.Delete(out, w.archiveTime(step), stepKey(step))
		w.steps.Delete(out, step)
		if whole, some := w.inputs.fold(out, w.archiveTime(step), step, *new(A)); some {
			made, _ := w.steps.Edit(out, step)
			*made, s.Emitted = session[A]{whole.First, whole.Last, whole.Value, s.Emitted, true}, ""
			w.await(whole.Last, true, out)
		}
	}
	return cmp.Or(w.publish(&s, true, out), refusal)
}

func (w *sessions[I, A, O]) fire(at int64, out *topology.Out[O]) (err error) {
	step := floorTo(at, w.gap) - w.gap
	s, open := w.steps.Get(out, step)
	reopened := w.isReopened(out, step+w.gap)
	if open && s.Last+w.gap > at {
		w.await(s.Last, reopened, out)
		return nil
	}
	if !open {
		w.fired(out, at)
		return nil
	}
	var entry []byte
	next := step + w.gap
	if reopened {
		next = w.recall(next, out)
	}
	w.steps.Delete(out, step)
	if later, ok := w.steps.Get(out, next); ok && later.First < s.Last+w.gap {
		merged, _ := w.steps.Edit(out, next)
		*merged = w.joined(s, later)
	} else if entry, err = w.close(&s, out); err != nil {
		return err
	}
	if w.keepsClosed {
		w.keep(out, w.archiveTime(step), stepKey(step), string(entry), !reopened)
	}
	w.fired(out, at)
	return nil
}

// joined takes a later session into one, whose value it changes.
func (w *sessions[I, A, O]) joined(s, later session[A]) session[A] {
	w.Merge(&s.Value, later.Value)
	return session[A]{s.First, later.Last, s.Value, s.Emitted + later.Emitted, s.Kept && later.Kept}
}

// close emits a session, and returns its entry for the archive.
func (w *sessions[I, A, O]) close(s *session[A], out *topology.Out[O]) (entry []byte, _ error) {
	value, err := w.codec.Append(nil, &s.Value)
	if err != nil {
		return nil, fmt.Errorf("store a closed session: %w", err)
	} else if err := w.publish(s, false, out); err != nil {
		return nil, err
	}
	if entry = append(binary.AppendVarint(binary.AppendVarint(nil, s.First), s.Last), 0); s.Kept {
		entry[len(entry)-1] = 1
	}
	return append(tuple.AppendText(entry, s.Emitted), value...), nil
}

// exacted makes an approximate session again from its tuples, if it should be exact and has them all.
func (w *sessions[I, A, O]) exacted(s *session[A], out *topology.Out[O]) A {
	exact, wanted := w.exactly(s.Value)
	if !wanted || !s.Kept || s.First < w.archive.Horizon(out) {
		return s.Value
	}
	for step := floorTo(s.First, w.gap); step <= s.Last; step += w.gap {
		more, _ := w.inputs.fold(out, w.archiveTime(step), step, exact)
		exact = more.Value
	}
	return exact
}

// publish emits a session, unless it is gone, and revokes those with other bounds that it has taken in.
func (w *sessions[I, A, O]) publish(s *session[A], gone bool, out *topology.Out[O]) (err error) {
	now := topology.Result{Start: s.First, End: s.Last + w.gap}
	var published topology.Published
	for r := (tuple.Reader{Rest: s.Emitted}); r.Rest != "" && r.Err() == nil; {
		was, rows := topology.Result{Start: r.Varint(), End: r.Varint()}, topology.Published(r.Text())
		if was.Start == now.Start && was.End == now.End && !gone {
			published = rows
			continue
		}
		now.Supersedes = true
		_, _ = out.Publish(was, rows, nil) // only an emit can fail
	}
	if !gone {
		published, err = w.publishResult(now, published, func() error { return w.Emit(Window{timeOf(now.Start), timeOf(now.End)}, w.exacted(s, out), out) }, out)
	}
	if s.Emitted = ""; published != "" {
		s.Emitted = string(tuple.AppendText(binary.AppendVarint(binary.AppendVarint(nil, now.Start), now.End), string(published)))
	}
	return err
}

// fireEarly publishes the sessions that are open. What was published moves to the last step of each.
func (w *sessions[I, A, O]) fireEarly(out *topology.Out[O]) error {
	for steps := w.steps.Keys(out); len(steps) > 0; {
		var whole session[A]
		var last *session[A]
		for ; len(steps) > 0; steps = steps[1:] {
			if s, _ := w.steps.Get(out, steps[0]); last == nil {
				whole.First = s.First
			} else if s.First >= whole.Last+w.gap {
				break
			}
			last, _ = w.steps.Edit(out, steps[0])
			whole, last.Emitted = w.joined(whole, *last), ""
		}
		if err := w.publish(&whole, false, out); err != nil {
			return err
		}
		last.Emitted = whole.Emitted
	}
	return nil
}
