package observe

import (
	"context"
	"encoding/json"
	"fmt"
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
	// Each tuple that is taken moves due on by gap, and none is taken before it is due.
	gap time.Duration
	due atomic.Int64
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
	w.gap = time.Duration(min(float64(f.workersOf(&watch))/watch.Rate, time.Hour.Seconds()) * float64(time.Second))
	if w.due.Store(int64(f.worker.Flow.Now())); w.Trace {
		w.due.Add(int64(traceDelay))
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

// take reports whether the rate allows one more tuple. A tap may catch up on the last second, so that it shows a burst whole.
func (w *watcher) take(now time.Duration) bool {
	due, earliest := w.due.Load(), now
	if !w.Trace {
		earliest -= time.Second
	}
	return now >= time.Duration(due) && w.due.CompareAndSwap(due, int64(max(time.Duration(due), earliest)+w.gap))
}

func (w *watcher) traces() bool { return w.Trace }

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
	text := t.AppendShownJSON(nil)
	if len(text) > task.MaxMessage {
		text, _ = json.Marshal(task.Clipped(string(text))) // strings always encode
	}
	return text
}
