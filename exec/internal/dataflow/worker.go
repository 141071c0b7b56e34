package dataflow

import (
	"context"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/transport/link"
)

// CloseLimit is how long executors get to stop.
const CloseLimit = 5 * time.Second

// Worker is one process's share of a graph. Reassign, Replace, Join and Stop must not overlap.
type Worker struct {
	ID       int
	Layout   *Layout
	Endpoint conf.Endpoint
	Log      *slog.Logger
	// Throttle, if set before the first assignment, gives that of the edges between two components.
	Throttle func(from, to string) Throttle

	started     time.Time
	ctx         context.Context
	cancel      context.CancelFunc
	mesh        *link.Mesh
	channels    []func(from *Peer, frame string) error
	listeners   []LinkListener
	markReaders []func(frame string) (Mark, error)
	view        atomic.Pointer[View]
	changed     chan struct{}
	// activity counts batches sent and received, and whatever else shows that the worker is not at rest.
	activity atomic.Uint64
	Pulse    Pulse
}

// NewWorker returns one with no executors. It owns the network.
func NewWorker(t *conf.Topology, id int, network link.Network, log *slog.Logger) *Worker {
	w := &Worker{ID: id, Layout: NewLayout(t), Log: log, started: time.Now(), changed: make(chan struct{}, 1),
		Endpoint: conf.Endpoint{Address: network.Address(), Boot: rand.Uint64()}}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.view.Store(newView(w.Layout, conf.Assignment{}))
	w.mesh = link.NewMesh(network, id, w.Endpoint.Boot, sessions{w})
	return w
}

// Now is the worker's monotonic clock. It is never 0.
func (w *Worker) Now() time.Duration { return time.Since(w.started) + 1 }

// Context ends when the worker starts to stop.
func (w *Worker) Context() context.Context { return w.ctx }

// View returns the current assignment.
func (w *Worker) View() *View { return w.view.Load() }

// Changed is signalled when the next report would show a new state, as opposed to new figures.
func (w *Worker) Changed() <-chan struct{} { return w.changed }

// NoteChange signals Changed.
func (w *Worker) NoteChange() { Signal(w.changed) }

// NoteActivity shows that the worker was not at rest.
func (w *Worker) NoteActivity() { w.activity.Add(1) }

// Change says how to go from one assignment to the next.
type Change struct {
	// Keeps reports whether an executor that stays in the worker goes on as it is.
	Keeps func(*Executor) bool
	// Build gives a new executor its operator. Before is the one that had its tasks here, if any, which has been stopped.
	Build func(next *View, x, before *Executor)
	// Moved is called once every edge points at its receiver, and before new executors start. Lost has the components that may have lost rows.
	Moved func(lost []string)
}

// Reassign stops the executors that left, starts those that came, and points every edge at its receiver.
// No session is up from then until Join, so no frame is ever read under another assignment than it was written.
func (w *Worker) Reassign(assignment conf.Assignment, change Change) {
	w.mesh.Leave()
	old, next := w.View(), newView(w.Layout, assignment)
	for _, other := range assignment.Workers {
		if other.ID == w.ID {
			continue
		} else if next.Peers[other.ID] = old.Peers[other.ID]; next.Peers[other.ID] == nil {
			next.Peers[other.ID] = &Peer{ID: other.ID}
		}
	}
	var arrived, departed []*Executor
	for _, place := range assignment.Worker(w.ID).Executors {
		if x := old.Executors[place.First]; x != nil && change.Keeps(x) {
			next.Executors[place.First] = x
		} else if place.Host == 0 {
			in := newInbox(w)
			next.Executors[place.First] = newExecutor(w, place, in, newEdges(w, place, in.wake))
			arrived = append(arrived, next.Executors[place.First])
		}
	}
	var lost []string
	for id, x := range old.Executors {
		if next.Executors[id] != x {
			departed, lost = append(departed, x), append(lost, x.Component)
		}
	}
	w.stopAll(departed)
	for _, x := range arrived {
		change.Build(next, x, old.Executors[x.First])
	}
	w.view.Store(next)
	for _, x := range next.Executors {
		for _, edge := range x.edges {
			if edge.moveTo(next) {
				lost = append(lost, edge.to.Component)
			}
		}
	}
	change.Moved(lost)
	for _, x := range arrived {
		go x.run()
	}
}

// Join links the worker with its peers. Only those with the same epoch connect.
func (w *Worker) Join(epoch uint64, endpoints map[int]conf.Endpoint) {
	v, peers := w.View(), map[int]conf.Endpoint{}
	for id := range v.Peers {
		peers[id] = endpoints[id]
	}
	w.mesh.Join(epoch, peers)
	v.WakeAll()
	w.NoteChange()
}

// Replace starts a successor on a hung executor's inbox and edges, and leaves the hung goroutine behind with all else.
// Build gives the successor its operator and, if a batch was under way, returns the first run of that to go on with.
func (w *Worker) Replace(hung *Executor, build func(x *Executor, current *Batch) (firstRun int)) {
	next := *w.View()
	if next.Executors[hung.First] != hung {
		return
	}
	hung.stop()
	x := newExecutor(w, hung.Executor, hung.inbox, hung.edges)
	x.mu.Lock()
	hung.Abandon()
	e := x.current
	x.current = envelope{}
	x.mu.Unlock()
	if firstRun := build(x, e.batch); e.batch != nil {
		x.mu.Lock()
		e.batch.FirstRun = firstRun
		x.forward.pushFront(e)
		x.mu.Unlock()
	}
	next.Executors = maps.Clone(next.Executors)
	next.Executors[x.First] = x
	w.view.Store(&next)
	go x.run()
}

// stopAll waits a bounded time. An executor that is stuck in its operator is left behind, cut off from the rest.
func (w *Worker) stopAll(executors []*Executor) {
	for _, x := range executors {
		x.stop()
	}
	ctx, cancel := context.WithTimeout(context.Background(), CloseLimit)
	defer cancel()
	for _, x := range executors {
		if x.abandoned.Load() {
			continue
		}
		select {
		case <-x.done:
		case <-ctx.Done():
			w.Log.Warn("a task did not close in time", "component", x.Component, "task", x.First)
		}
	}
	for _, x := range executors {
		for _, edge := range x.edges {
			edge.moveTo(nil)
		}
	}
}

// Stop stops every executor without draining.
func (w *Worker) Stop() {
	w.cancel()
	w.stopAll(slices.Collect(maps.Values(w.View().Executors)))
}

// Close leaves the network.
func (w *Worker) Close() error { return w.mesh.Close() }

// Report returns the worker's state. Add is called for each executor, in order, and then once with nil.
func (w *Worker) Report(add func(*stats.Report, *Executor)) stats.Report {
	v := w.View()
	running := v.Assignment.Generation > 0
	r := stats.Report{Worker: w.ID, Endpoint: w.Endpoint, Generation: v.Assignment.Generation, Ready: running, Idle: running, Ended: running}
	before := w.activity.Load()
	for _, id := range slices.Sorted(maps.Keys(v.Executors)) {
		v.Executors[id].AddTo(&r)
		add(&r, v.Executors[id])
	}
	add(&r, nil)
	for _, p := range v.Peers {
		r.Ready = r.Ready && p.Linked()
	}
	// A batch can slip from an executor not yet read to one already read.
	r.Activity = w.activity.Load()
	r.Idle = r.Idle && r.Activity == before
	return r
}
