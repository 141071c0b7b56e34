package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

const (
	// In each watchPeriod, a watched stream takes the long way for at most watchLooks tuples, and then its usual way again.
	watchPeriod = 100 * time.Millisecond
	watchLooks  = 2000
	// leastLooks are taken even when no watcher is due, since one may be long before the period ends.
	leastLooks = 100
	// watchQueue is how many events wait for a slow reader. More are dropped.
	watchQueue  = 4096
	maxWatchers = 16
	// traceDelay lets every worker hear of a trace before any samples a tree for it.
	traceDelay = 500 * time.Millisecond
)

// watchers holds the taps and traces that are on. An executor reads it once a batch, and a tuple never does.
type watchers struct {
	changing sync.Mutex
	current  atomic.Pointer[[]*watcher]
}

// watcher is one tap or trace in one worker. Executors never wait for it.
type watcher struct {
	conf.Watch
	events  chan conf.Event
	skipped atomic.Uint64
	// Each tuple that is taken moves due on by gap, and none is taken before it is due.
	gap time.Duration
	due atomic.Int64
}

// watching is an executor's side of them.
type watching struct {
	watchers  *[]*watcher
	nextWatch time.Duration
	// tracers are those of watchers that trace.
	tracers   []*watcher
	nextStuck time.Duration
}

// watched is a stream's side.
type watched struct {
	// taps is empty unless the next emit is to be looked at. Covering are all that are about the stream.
	taps, covering []*watcher
	looks          int
	// unseenFrom is the stream's total when it stopped looking.
	unseenFrom uint64
}

func (ws *watchers) change(change func([]*watcher) []*watcher) {
	ws.changing.Lock()
	defer ws.changing.Unlock()
	var all []*watcher
	if current := ws.current.Load(); current != nil {
		all = slices.Clone(*current)
	}
	if all = change(all); len(all) > 0 {
		ws.current.Store(&all)
	} else {
		ws.current.Store(nil)
	}
}

// Watch calls send with the events of a tap or a trace, until that fails or ctx ends. The first is empty, as is one each second.
func (e *Engine) Watch(ctx context.Context, watch conf.Watch, send func(conf.Event) error) error {
	if err := watch.Check(&e.Topology); err != nil {
		return err
	}
	w := &watcher{Watch: watch, events: make(chan conf.Event, watchQueue)}
	w.gap = time.Duration(min(float64(e.workersOf(&watch))/watch.Rate, time.Hour.Seconds()) * float64(time.Second))
	if w.due.Store(int64(e.now())); w.Trace {
		w.due.Add(int64(traceDelay))
	}
	if current := e.watchers.current.Load(); current != nil && len(*current) >= maxWatchers {
		return fmt.Errorf("it has %d taps and traces already", maxWatchers)
	}
	e.watchers.change(func(all []*watcher) []*watcher { return append(all, w) })
	defer e.watchers.change(func(all []*watcher) []*watcher {
		return slices.DeleteFunc(all, func(other *watcher) bool { return other == w })
	})
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for event := (conf.Event{}); ; {
		if err := send(event); err != nil {
			return err
		}
		select {
		case event = <-w.events:
		case <-ticker.C:
			if event = (conf.Event{Skipped: w.skipped.Swap(0)}); w.Trace {
				e.findStuck(w)
			}
		case <-ctx.Done():
			return nil
		case <-e.ctx.Done():
			return nil
		}
	}
}

// workersOf counts those among which a watch's rate is shared.
func (e *Engine) workersOf(watch *conf.Watch) (count int) {
	for _, w := range e.view.Load().assignment.Workers {
		if slices.ContainsFunc(w.Executors, func(x conf.Executor) bool {
			c := e.Topology.Component(x.Component)
			return slices.ContainsFunc(c.Streams, func(s conf.Stream) bool { return watch.Covers(c, &s) })
		}) {
			count++
		}
	}
	return max(count, 1)
}

func (w *watcher) tell(event conf.Event) {
	select {
	case w.events <- event:
	default:
		w.skipped.Add(1)
	}
}

// take reports whether the rate allows one more tuple. A tap may catch up on the last second, so that it shows a burst whole.
func (w *watcher) take(now time.Duration) bool {
	due, earliest := w.due.Load(), now
	if !w.Trace {
		earliest -= time.Second
	}
	return now >= time.Duration(due) && w.due.CompareAndSwap(due, int64(max(time.Duration(due), earliest)+w.gap))
}

// attendWatchers costs one load while nothing is watched.
func (x *executor) attendWatchers() {
	if current := x.engine.watchers.current.Load(); current != x.watchers || current != nil && x.now >= x.nextWatch {
		x.followWatchers(current)
	}
}

func (x *executor) followWatchers(current *[]*watcher) {
	var all []*watcher
	if x.watchers, x.nextWatch = current, x.now+watchPeriod; current != nil {
		all = *current
	}
	x.tracers = slices.DeleteFunc(slices.Clone(all), func(w *watcher) bool { return !w.Trace })
	for _, t := range x.tasks {
		for i, s := range t.declared {
			s.countUnseen()
			s.covering = slices.DeleteFunc(slices.Clone(all), func(w *watcher) bool { return !w.Covers(t.component, &t.component.Streams[i]) })
			s.taps, s.looks = s.covering, watchLooks
		}
	}
	x.rewire()
}

func (s *Stream) total() uint64 {
	m := s.task.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.streams[s.index-1].emitted + s.emitted
}

func (s *Stream) countUnseen() {
	for _, w := range s.covering {
		if len(s.taps) == 0 && !w.Trace {
			w.skipped.Add(max(s.total(), s.unseenFrom) - s.unseenFrom)
		}
	}
}

// show follows each emit that takes the long way while anything is watched.
func (s *Stream) show(encoded []byte) {
	if len(s.taps) > 0 {
		s.offer(encoded)
	}
	if len(s.x.tracers) > 0 {
		s.traceEmit()
	}
}

// offerUnheard shows taps what would have been emitted on one of gale's own streams, had anything subscribed.
func (t *Task) offerUnheard(stream string, row func() ([]byte, error)) {
	if s := t.streams[stream]; s != nil && len(s.taps) > 0 && !s.heard() {
		if encoded, err := row(); err == nil {
			s.offer(encoded)
		}
	}
}

// offer shows an emit, which has been counted, to the stream's taps. Once they can take no more, the stream rests.
func (s *Stream) offer(encoded []byte) {
	hungry := false
	var emitted tuple.Tuple
	if slices.ContainsFunc(s.taps, func(w *watcher) bool { return !w.Trace }) {
		emitted = tuple.New(s.schema, s.task.id, string(encoded))
	}
	for _, w := range s.taps {
		switch {
		case w.Trace:
			hungry = hungry || s.x.engine.now() >= time.Duration(w.due.Load())
		case !w.passes(emitted):
			hungry = true
		case w.take(s.x.engine.now()):
			hungry = true
			w.tell(conf.Event{Tapped: s.tapped(emitted)})
		default:
			w.skipped.Add(1)
		}
	}
	if s.looks--; s.looks <= 0 || !hungry && s.looks < watchLooks-leastLooks {
		s.taps, s.unseenFrom = nil, s.total()
		s.x.rewire()
	}
}

func (s *Stream) tapped(t tuple.Tuple) *conf.Tapped {
	return &conf.Tapped{Time: time.Now().UTC(), Component: s.schema.Component, Task: s.task.id, Stream: s.schema.Stream, Tuple: shown(t)}
}

func (w *watcher) passes(t tuple.Tuple) bool {
	for _, where := range w.Where {
		value := t.Field(where.Field)
		text, isText := value.Text()
		if !isText {
			if text = string(value.AppendJSON(nil)); text[0] == '"' { // a time, or bytes
				text = text[1 : len(text)-1]
			}
		}
		if !where.Holds(text) {
			return false
		}
	}
	return true
}

// shown returns a tuple as JSON of a bounded size.
func shown(t tuple.Tuple) json.RawMessage {
	text := t.AppendJSON(nil)
	if len(text) > maxMessage {
		text, _ = json.Marshal(clipped(string(text))) // strings always encode
	}
	return text
}
