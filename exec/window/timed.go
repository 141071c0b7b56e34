package window

import (
	"cmp"
	"slices"
	"sync"

	"github.com/gale/gale/exec/topology"
)

// timed is tumbling and sliding windows. A tuple goes into one pane, and a window is a run of panes.
// A key has a timer for the first window of each pane, and each window that fires sets the next if that has any.
//
// A pane goes to the archive with the last of its windows. A straggler brings it back, and its windows fire again.
type timed[I, A, O any] struct {
	gathering[I, A, O]
	// Panes, sizes and ends are in the calendar's periods.
	calendar          *calendar
	size, slide, pane int64
	by                []string
	timeField         string
	// panes is by start.
	panes *spillingMap[A]
	// stale has the panes whose input has been revised: true until they are made again, and then false if nothing is left of them.
	stale *topology.Map[int64, bool]
	// stragglers is where 97d6fd0 kept parts of panes, by pane and first open end. Nothing is added to it.
	stragglers *topology.Map[[2]int64, A]
	spare      sync.Pool
}

func newTimed[I, A, O any](spec *Spec, g gathering[I, A, O]) *timed[I, A, O] {
	calendar, size, slide := calendarOf(spec)
	pane := gcd(size, slide)
	w := &timed[I, A, O]{gathering: g, calendar: calendar, size: size, slide: slide, pane: pane, by: spec.By, timeField: eventTimeField(spec), panes: newSpillingMap[A]("panes", piecesInMemory+2*int(size/pane)),
		stale: topology.NewMap[int64, bool]("stale"), stragglers: topology.NewMap[[2]int64, A]("stragglers")}
	w.spare.New = w.newFiring
	return w
}

// eventTimeField is "" by time of arrival.
func eventTimeField(spec *Spec) string {
	if spec.Time == Arrival {
		return ""
	}
	return spec.Time
}

func (w *timed[I, A, O]) states() []topology.State {
	states := []topology.State{w.panes.recent, w.panes.spilled, w.archive, w.reopened, w.stale}
	if w.size != w.slide {
		states = append(states, w.stragglers)
	}
	return states
}

// endAfter returns the first end of a window that is after a period.
func (w *timed[I, A, O]) endAfter(period int64) int64 {
	return floorTo(period-w.size, w.slide) + w.slide + w.size
}

// lastEnd returns that of a pane's last window.
func (w *timed[I, A, O]) lastEnd(pane int64) int64 { return floorTo(pane, w.slide) + w.size }

func (w *timed[I, A, O]) nanos(period int64) int64 { return w.calendar.start(period).UnixNano() }

func (w *timed[I, A, O]) add(in I, at int64, out *topology.Out[O]) (err error) {
	pane, straggler := floorTo(w.calendar.period(at), w.pane), false
	fired, partition := out.Clocks()
	if at < max(fired, partition) {
		if straggler, err = w.judge(out, w.nanos(w.endAfter(pane)), w.nanos(w.lastEnd(pane))); err != nil {
			return err
		}
	}
	a, added := w.panes.Edit(out, pane)
	exists := !added || (straggler || w.isReopened(out, w.nanos(w.endAfter(pane)))) && w.unarchive(pane, a, out)
	var changed bool
	if w.keepsInputs(out) {
		changed, err = w.addKept(in, at, pane, a, exists, out)
	} else {
		err = w.Add(a, in)
		changed = err == nil
	}
	if !changed && added {
		w.panes.Delete(out, pane)
	}
	if changed && (added || straggler) {
		out.SetTimer(w.calendar.start(w.endAfter(pane)))
	}
	if changed && straggler {
		w.reopen(out, w.nanos(min(w.lastEnd(pane), w.endAfter(w.calendar.period(fired))-w.slide)))
	}
	return err
}

// addKept keeps the tuple too. A pane that was begun before that was done has no marker, and cannot be revised.
func (w *timed[I, A, O]) addKept(in I, at, pane int64, a *A, exists bool, out *topology.Out[O]) (changed bool, err error) {
	c, archived := out.Change(), w.archiveTime(w.lastEnd(pane))
	if c.Kind == topology.Added {
		if err := w.Add(a, in); err != nil {
			return false, err
		}
	} else if _, marked := w.archive.Get(out, archived, inputsOf(pane)); exists && !marked {
		return false, errLate
	}
	if !exists {
		w.keep(out, archived, inputsOf(pane), "", true)
	}
	_, stale := w.stale.Get(out, pane)
	stale = stale || c.Kind != topology.Added && !w.inputs.amend(out, archived, pane, a, in, &c)
	if err = w.inputs.update(out, archived, pane, in, at, &c); stale || err != nil || c.Kind == topology.Revoked && w.inputs.isEmpty(out, archived, pane) {
		w.stale.Set(out, pane, true)
	}
	return true, err
}

type piece[A any] struct {
	pane int64
	a    A
	// An open one is in panes. An empty one has had all its tuples revoked.
	open, empty bool
}

func (w *timed[I, A, O]) fire(at int64, out *topology.Out[O]) error {
	end := w.endAfter(w.calendar.period(at - 1))
	more, err := w.publish(end, true, out)
	for ; more && err == nil && w.nanos(end+w.slide) == at; end += w.slide { // the zone has skipped a whole period
		more, err = w.publish(end+w.slide, true, out)
	}
	if w.fired(out, at); more {
		next := w.nanos(end + w.slide)
		if fired, _ := out.Clocks(); next <= fired {
			w.reopen(out, next)
		}
		out.SetTimer(timeOf(next))
	}
	return err
}

// fireEarly publishes the windows that are open.
func (w *timed[I, A, O]) fireEarly(out *topology.Out[O]) error {
	fired, _ := out.Clocks()
	end := w.endAfter(w.calendar.period(max(fired, -maxTime)))
	for _, pane := range w.panes.Keys(out) {
		for end = max(end, w.endAfter(pane)); end <= w.lastEnd(pane); end += w.slide {
			w.reopen(out, w.nanos(end))
			if _, err := w.publish(end, false, out); err != nil {
				return err
			}
		}
	}
	return nil
}

// publish emits a window, or how it has changed. If that closes it, the panes that no later window has are archived. It reports whether any others are open.
func (w *timed[I, A, O]) publish(end int64, closes bool, out *topology.Out[O]) (more bool, err error) {
	start := end - w.size
	window := Window{w.calendar.start(start), w.calendar.start(end)}
	result := topology.Result{Start: window.Start.UnixNano(), End: window.End.UnixNano(), Part: end}
	f := w.spare.Get().(*firingWindow[I, A, O])
	defer w.spare.Put(f)
	var published topology.Published
	pieces, reopened := w.openPieces(f.pieces[:0], start, end, out), w.isReopened(out, result.End)
	if reopened {
		pieces, published = w.withArchived(pieces, start, end, out)
	}
	slices.SortFunc(pieces, func(a, b piece[A]) int { return cmp.Compare(a.pane, b.pane) })
	f.out, f.window, f.whole, f.pieces, f.leaving = out, window, *new(A), pieces, f.leaving[:0]
	defer f.clear()
	var emit func() error
	for i := range pieces {
		p := &pieces[i]
		leaves := p.pane < start+w.slide
		if more = more || p.open && !leaves; leaves && closes && p.open {
			w.forget(p, out)
		}
		if p.empty {
			continue
		}
		if leaves && (closes || !p.open) && w.keepsClosed {
			if err := f.appendPane(p); err != nil {
				return false, err
			}
		}
		if emit = f.emit; w.size == w.slide {
			f.whole = p.a
		} else {
			w.Merge(&f.whole, p.a)
		}
	}
	if published, err = w.publishResult(result, published, emit, out); err != nil {
		return false, err
	}
	if archived, k := w.archiveTime(end), w.windowKey(end); w.keepsClosed || !closes {
		w.keep(out, archived, k, closedWindow(published, f.leaving), !reopened)
	} else if reopened {
		w.archive.Delete(out, archived, k)
	}
	return more, nil
}

// firingWindow is the memory of one call of publish. It is lent, since a bolt's tasks share all else.
type firingWindow[I, A, O any] struct {
	*timed[I, A, O]
	out    *topology.Out[O]
	window Window
	whole  A
	pieces []piece[A]
	// leaving has the panes that go to the archive.
	leaving, encoded []byte
	emit             func() error
}

func (w *timed[I, A, O]) newFiring() any {
	f := &firingWindow[I, A, O]{timed: w}
	f.emit = func() error { return w.Emit(f.window, w.exacted(f.whole, f.pieces, f.out), f.out) }
	return f
}

func (f *firingWindow[I, A, O]) clear() {
	clear(f.pieces)
	f.out, f.whole = nil, *new(A)
}

// exacted makes an approximate window again from its tuples, if it should be exact and has them all.
func (w *timed[I, A, O]) exacted(whole A, pieces []piece[A], out *topology.Out[O]) A {
	exact, wanted := w.exactly(whole)
	if !wanted {
		return whole
	}
	for i := range pieces {
		pane := pieces[i].pane
		archived := w.archiveTime(w.lastEnd(pane))
		if _, marked := w.archive.Get(out, archived, inputsOf(pane)); !marked {
			return whole
		}
		more, _ := w.inputs.fold(out, archived, pane, exact)
		exact = more.Value
	}
	return exact
}

func (w *timed[I, A, O]) forget(p *piece[A], out *topology.Out[O]) {
	if w.panes.recent.Delete(out, p.pane); p.empty {
		w.stale.Delete(out, p.pane)
	}
}

// openPieces appends those of a window. It goes through the window or through the key's panes, whichever is less.
func (w *timed[I, A, O]) openPieces(pieces []piece[A], start, end int64, out *topology.Out[O]) []piece[A] {
	w.migrate(out)
	w.panes.recall(out, start, end)
	if w.size == w.slide || int64(w.panes.recent.Len(out)) > 2*w.size/w.pane {
		for pane := start; pane < end; pane += w.pane {
			if a, ok := w.panes.recent.Get(out, pane); ok {
				pieces = append(pieces, piece[A]{pane: pane, a: a, open: true})
			}
		}
	} else {
		for pane, a := range w.panes.recent.All(out) {
			if pane >= start && pane < end {
				pieces = append(pieces, piece[A]{pane: pane, a: a, open: true})
			}
		}
	}
	if w.stale.Len(out) > 0 {
		for i := range pieces {
			w.refresh(&pieces[i], out)
		}
	}
	return pieces
}

// refresh makes a stale pane again from its tuples.
func (w *timed[I, A, O]) refresh(p *piece[A], out *topology.Out[O]) {
	stale, found := w.stale.Get(out, p.pane)
	if p.empty = found; !stale {
		return
	}
	whole, some := w.inputs.fold(out, w.archiveTime(w.lastEnd(p.pane)), p.pane, *new(A))
	w.panes.recent.Set(out, p.pane, whole.Value)
	if p.a, p.empty = whole.Value, !some; some {
		w.stale.Delete(out, p.pane)
	} else {
		w.stale.Set(out, p.pane, false)
	}
}

// migrate makes the stragglers part of their panes.
func (w *timed[I, A, O]) migrate(out *topology.Out[O]) {
	if w.size == w.slide || w.stragglers.Len(out) == 0 {
		return
	}
	for key, a := range w.stragglers.All(out) {
		into, _ := w.panes.Edit(out, key[0])
		w.Merge(into, a)
	}
	w.stragglers.Clear(out)
}
