package observe

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/exec/tuple"
)

const (
	// In each watchPeriod, a watched stream is looked at for at most watchLooks tuples.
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

// watchers holds the taps and traces that are on. A task reads it once a pulse, and a tuple never does.
type watchers struct {
	changing sync.Mutex
	current  atomic.Pointer[[]*watcher]
}

// watcher is one tap or trace in one worker. Executors never wait for it.
type watcher struct {
	tracing.Watch
	events  chan tracing.Event
	skipped atomic.Uint64
	// passed paces the tuples that pass the filter, and undecided those that are left to the node.
	passed, undecided pacer
}

// pacer holds tuples to a rate. Each that is taken moves due on by gap, and none is taken before it is due.
type pacer struct {
	// burst is how far it may catch up.
	gap, burst time.Duration
	due        atomic.Int64
}

func (p *pacer) start(at time.Duration, rate float64, burst time.Duration) {
	p.gap, p.burst = time.Duration(min(1/rate, time.Hour.Seconds())*float64(time.Second)), burst
	p.due.Store(int64(at))
}

func (p *pacer) isDue(now time.Duration) bool { return now >= time.Duration(p.due.Load()) }

// takeFairly gives the second half of a burst's room to tuples at random. Otherwise it would take only the first of each batch, which are often alike.
func (p *pacer) takeFairly(now time.Duration) bool {
	return (p.isDue(now-p.burst/2) || rand.IntN(16) == 0) && p.take(now)
}

func (p *pacer) take(now time.Duration) bool {
	due := p.due.Load()
	return now >= time.Duration(due) && p.due.CompareAndSwap(due, int64(max(time.Duration(due), now-p.burst)+p.gap))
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
func (f *Feature) Watch(ctx context.Context, watch tracing.Watch, send func(tracing.Event) error) error {
	if err := watch.Check(f.worker.Topology); err != nil {
		return err
	}
	w := &watcher{Watch: watch, events: make(chan tracing.Event, watchQueue)}
	if now, rate := f.worker.Flow.Now(), watch.Rate/float64(f.workersOf(&watch)); w.Trace {
		w.passed.start(now+traceDelay, rate, 0)
		w.undecided.start(now+traceDelay, max(rate, undecidedTraced), watchPeriod)
	} else { // a tap may catch up on the last second, so that it shows a burst whole
		w.passed.start(now, rate, time.Second)
		w.undecided.start(now-time.Second, undecidedTapped, time.Second)
	}
	if current := f.watchers.current.Load(); current != nil && len(*current) >= maxWatchers {
		return fmt.Errorf("it has %d taps and traces already", maxWatchers)
	}
	f.watchers.change(func(all []*watcher) []*watcher { return append(all, w) })
	f.worker.Flow.View().WakeAll()
	defer f.watchers.change(func(all []*watcher) []*watcher {
		return slices.DeleteFunc(all, func(other *watcher) bool { return other == w })
	})
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for event := (tracing.Event{}); ; {
		if err := send(event); err != nil {
			return err
		}
		select {
		case event = <-w.events:
		case <-ticker.C:
			if event = (tracing.Event{Skipped: w.skipped.Swap(0)}); w.Trace {
				f.findStuck(w)
			}
		case <-ctx.Done():
			return nil
		case <-f.worker.Flow.Context().Done():
			return nil
		}
	}
}

// workersOf counts those among which a watch's rate is shared.
func (f *Feature) workersOf(watch *tracing.Watch) (count int) {
	for _, w := range f.worker.Flow.View().Assignment.Workers {
		if slices.ContainsFunc(w.Executors, func(x conf.Executor) bool {
			c := f.worker.Topology.Component(x.Component)
			return slices.ContainsFunc(c.Streams, func(s conf.Stream) bool { return watch.Covers(c, &s) })
		}) {
			count++
		}
	}
	return max(count, 1)
}

func (w *watcher) tell(event tracing.Event) {
	select {
	case w.events <- event:
	default:
		w.skipped.Add(1)
	}
}

func (w *watcher) traces() bool { return w.Trace }

// shown returns a tuple as JSON of a bounded size.
func shown(t tuple.Tuple) json.RawMessage {
	text := t.AppendShownJSON(nil)
	if len(text) > task.MaxMessage {
		text, _ = json.Marshal(task.Clipped(string(text))) // strings always encode
	}
	return text
}
