// Package observe shows what tasks do, and changes no tuple's fate: figures, a user's metrics and hooks, taps and traces.
package observe

import (
	"slices"
	"sync"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// Feature is a worker's.
type Feature struct {
	worker   *task.Worker
	watchers watchers

	// mu guards meters, which is by task. Each lasts as long as the worker, whatever becomes of its task, so no figure ever falls.
	mu     sync.Mutex
	meters map[int]*meter
}

// New returns one with nothing watched.
func New(w *task.Worker) *Feature { return &Feature{worker: w, meters: map[int]*meter{}} }

func (f *Feature) Attach(t *task.Task) {
	o := &observed{task: t}
	o.hooks, o.taps = &Hooks{observed: o}, newTaps(f, o)
	o.traces = &traces{observed: o}
	metering := newMetering(f, t)
	if t.Extend(metering); t.Component.Kind == conf.Spout {
		t.Extend(&lagging{task: t, meter: metering.meter})
	} else if sampler := newKeySampler(t, &metering.meter.keys); sampler != nil {
		t.Extend(sampler)
	}
	t.Extend(o.taps)
	t.Extend(o.traces)
	t.Extend(o.hooks)
}

// observed has those who may want to see a task's emits. While none does, its streams pay nothing.
type observed struct {
	task   *task.Task
	hooks  *Hooks
	taps   *taps
	traces *traces
}

// rewire has just those streams watched that need it. The task's output must be locked.
func (o *observed) rewire() {
	for _, s := range o.taps.streams {
		s.Watch, s.Sample, s.Offer = nil, nil, nil
		if len(o.hooks.all) > 0 || len(s.looking) > 0 || o.traces.open > 0 {
			s.Watch = s.watch
		}
		if len(s.looking) > 0 {
			if s.Offer = s.offerUnheard; slices.ContainsFunc(s.looking, (*watcher).traces) {
				s.Sample = s.sample
			}
		}
	}
}

func (s *stream) watch(encoded string, tags []task.Tag, to []int) {
	if len(s.looking) > 0 {
		s.offer(encoded)
	}
	s.traces.emitted(tags, to)
	if len(s.hooks.all) > 0 {
		info := EmitInfo{Task: s.task.ID, Tuple: tuple.New(s.Schema, s.task.ID, encoded), To: slices.Clone(to)}
		s.hooks.tell(func(h TaskHook) { h.Emit(info) })
	}
}
