// Package rpc answers requests from outside the cluster: by a task's own handler, or as functions, whose requests are tuple trees.
package rpc

import (
	"cmp"
	"slices"
	"sync"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
)

// Feature is a worker's.
type Feature struct {
	worker   *task.Worker
	signals  *dataflow.Messages[signal]
	services services
	tickets  tickets

	// mu comes after the acker's. Functions has the instances of their spouts, by source.
	mu        sync.Mutex
	functions map[uint64]*function
}

// New must precede the worker's first assignment.
func New(w *task.Worker) *Feature {
	f := &Feature{worker: w, functions: map[uint64]*function{}}
	if len(w.Functions()) == 0 {
		return f
	}
	w.Tracking, w.Acker.Requests = true, f
	f.signals = dataflow.NewMessages(w.Flow, func(to, _ int, s signal) {
		if t := w.Task(to); t != nil && t.Component.Kind == conf.Bolt {
			task.Part[Requests](t).mailbox.Put(t, s)
		}
	})
	f.tickets.answers = dataflow.NewMessages(w.Flow, f.tickets.take)
	return f
}

func (f *Feature) Attach(t *task.Task) {
	if t.Component.Kind == conf.Bolt {
		t.Extend(&Requests{task: t})
	} else if t.Component.Function != "" {
		t.Extend(&collector{})
	}
}

// Apply moves requests on, in the goroutine that brings their acks.
func (f *Feature) Apply(m *acker.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	with := func(tree task.Tag, do func(*function, *call)) {
		if acker.IsRequest(tree) && f.functions[tree.Unmarked()] != nil {
			f.functions[tree.Unmarked()].with(tree, do)
		}
	}
	for _, note := range m.Notes {
		with(note.Root, func(_ *function, c *call) { c.Take(note) })
	}
	for _, failed := range m.Failures {
		with(failed.Root, func(fn *function, c *call) { fn.end(c, callError(failed.Cause)) })
	}
	for _, ack := range m.Acks {
		with(ack.Root, func(fn *function, c *call) { fn.ack(c, ack.XOR) })
	}
}

// FailAll ends the open requests of some spouts.
func (f *Feature) FailAll(spouts []string, cause failure.Cause) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, fn := range f.functions {
		if slices.Contains(spouts, fn.task.Component.ID) {
			fn.failAll(cause)
		}
	}
}

// register adds an instance, and returns how to take it away.
func (f *Feature) register(fn *function) (retire func() error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.functions[fn.source] = fn
	return func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.functions, fn.source)
		return nil
	}
}

// stagesOf returns the bolts that are told when a spout's request is complete, each stage after those that feed it.
// The bolts of one cycle share a stage, which is cyclic.
func stagesOf(t *conf.Topology, spout string) (stages [][]string, cyclic []bool) {
	var bolts []string
	upstream, depth := map[string]map[string]bool{}, map[string]int{}
	for _, c := range t.Components {
		if !c.Completes {
			continue
		}
		if upstream[c.ID] = t.Upstream(c.ID); upstream[c.ID][spout] {
			if bolts, depth[c.ID] = append(bolts, c.ID), len(upstream[c.ID]); !upstream[c.ID][c.ID] {
				depth[c.ID]++
			}
		}
	}
	slices.SortStableFunc(bolts, func(a, b string) int { return cmp.Compare(depth[a], depth[b]) })
	for _, id := range bolts {
		i := slices.IndexFunc(stages, func(stage []string) bool { return upstream[id][stage[0]] && upstream[stage[0]][id] })
		if i < 0 {
			i, stages, cyclic = len(stages), append(stages, nil), append(cyclic, upstream[id][id])
		}
		stages[i] = append(stages[i], id)
	}
	return stages, cyclic
}
