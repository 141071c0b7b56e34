package observe

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/exec/tuple"
)

// taps is a task's side of the worker's watchers. What a stream's emit touches of it needs the task's output locked.
type taps struct {
	*observed
	feature *Feature
	streams []*stream
	known   *[]*watcher
	next    time.Duration
	// tracers are those of the watchers that trace.
	tracers []*watcher
}

// stream is one of the task's.
type stream struct {
	*task.Stream
	*observed
	// looking is empty unless the next emit is to be looked at. Covering are all the watchers that are about the stream.
	looking, covering []*watcher
	looks             int
	// filters has one for each of covering.
	filters map[*watcher]*filter
	// unseenFrom is the stream's count when it stopped looking.
	unseenFrom uint64
}

func newTaps(f *Feature, o *observed) *taps {
	ts := &taps{observed: o, feature: f}
	for _, s := range o.task.Streams {
		ts.streams = append(ts.streams, &stream{Stream: s, observed: o})
	}
	return ts
}

// Attend costs one load while nothing is watched.
func (ts *taps) Attend() time.Duration {
	x := ts.task.Exec
	if current := ts.feature.watchers.current.Load(); current != ts.known || current != nil && x.Now >= ts.next {
		x.WithOutput(func() { ts.follow(current) })
	}
	return dataflow.Never
}

func (ts *taps) Stalling() (resumed func()) {
	ts.Attend()
	return func() {}
}

func (ts *taps) follow(current *[]*watcher) {
	var all []*watcher
	if ts.known, ts.next = current, ts.task.Exec.Now+watchPeriod; current != nil {
		all = *current
	}
	ts.tracers = slices.DeleteFunc(slices.Clone(all), func(w *watcher) bool { return !w.Trace })
	c := ts.task.Component
	for i, s := range ts.streams {
		s.countUnseen()
		s.covering = slices.DeleteFunc(slices.Clone(all), func(w *watcher) bool { return !w.Covers(c, &c.Streams[i]) })
		s.looking, s.looks = s.covering, watchLooks
		s.followFilters()
	}
	ts.rewire()
}

func (s *stream) followFilters() {
	known := s.filters
	s.filters = map[*watcher]*filter{}
	for _, w := range s.covering {
		if s.filters[w] = known[w]; known[w] == nil {
			s.filters[w] = newFilter(w.PlanOf(s.Schema.Component, s.Schema.Stream), s.Schema.Fields)
		}
	}
}

func (s *stream) countUnseen() {
	for _, w := range s.covering {
		if len(s.looking) == 0 && !w.Trace {
			w.skipped.Add(max(s.Total(), s.unseenFrom) - s.unseenFrom)
		}
	}
}

func (s *stream) offerUnheard(encoded string) {
	s.task.Exec.WithOutput(func() { s.offer(encoded) })
}

// offer shows an emit, which has been counted, to the stream's taps. Once they can take no more, the stream is left alone.
func (s *stream) offer(encoded string) {
	hungry, now, emitted := false, s.task.Now(), tuple.New(s.Schema, s.task.ID, encoded)
	for _, w := range s.looking {
		if w.Trace {
			hungry = hungry || w.passed.isDue(now)
			continue
		}
		choice, undecided := w.choose(s.filters[w], emitted, now)
		if choice == overRate {
			w.skipped.Add(1)
			continue
		} else if choice == taken {
			w.tell(tracing.Event{Tapped: s.tapped(emitted), Undecided: undecided})
		}
		hungry = true
	}
	if s.looks--; s.looks <= 0 || !hungry && s.looks < watchLooks-leastLooks {
		s.looking, s.unseenFrom = nil, s.Emitted.Load()
		s.rewire()
	}
}

func (s *stream) tapped(t tuple.Tuple) *tracing.Tapped {
	return &tracing.Tapped{Time: time.Now().UTC(), Component: s.Schema.Component, Task: s.task.ID, Stream: s.Schema.Stream, Tuple: shown(t)}
}

// sample may start the trace of a spout's tuple. Its tree then has one more tag, which is inherited wherever anchors are.
func (s *stream) sample(encoded string) (_ task.Tag, sampled bool) {
	now := s.task.Now()
	for _, w := range s.looking {
		if !w.Trace || !w.passed.isDue(now) {
			continue
		}
		root := tuple.New(s.Schema, s.task.ID, encoded)
		if choice, undecided := w.choose(s.filters[w], root, now); choice == taken {
			tree := rand.Uint64()>>12 | 1 // a browser's numbers hold it
			w.tell(tracing.Event{Sent: &tracing.Sent{Tree: tree, From: s.task.ID, Root: s.tapped(root)}, Undecided: undecided})
			s.looks = max(s.looks, watchLooks) // so that its emit is seen
			return task.Tag{Source: task.TraceSource, Sequence: tree}, true
		}
	}
	return task.Tag{}, false
}
