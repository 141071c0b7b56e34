// Package engine runs one worker's share of a topology, on untyped batches.
//
// Each executor is one goroutine that owns its tasks and an outbox. The outbox has a lane for each executor
// downstream, where tuples gather into a batch. A sealed batch passes to the pair's edge, which counts credit
// and keeps the batch until the receiver has finished it. Acks go straight to the acker of the spout's worker.
package engine

import (
	"context"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/blackbox"
	"github.com/gale/gale/transport/link"
)

// closeLimit is how long tasks get to close and save their positions.
const closeLimit = 2*lastCallLimit + time.Second

// Config is all that an engine needs from outside.
type Config struct {
	Topology conf.Topology
	Program  Program
	Worker   int
	Node     string
	Host     control.Host
	Network  link.Network
	Log      *slog.Logger
	// Box is nil for a worker that is not restarted when its process dies.
	Box *blackbox.Box
}

// Engine is one worker. Apply, Stop and Report may be called from any goroutine.
type Engine struct {
	Config
	layout   *layout
	settings conf.Settings
	endpoint conf.Endpoint
	started  time.Time
	ctx      context.Context
	cancel   context.CancelFunc
	mesh     *link.Mesh
	acker    ackerTask
	hooks    workerHooks
	resender resender
	services services
	knobs    knobs
	cycles   []*cycle
	halts    halts
	meters   meters
	watchers watchers
	keeper   sync.WaitGroup
	changed  chan struct{}
	// transactional topologies have an attempt once they have orders. In traced ones, tuples say which partition they are from.
	transactional, traced bool
	attempt               atomic.Pointer[attempt]
	forcedWatermark       atomic.Uint64
	setbacks              setbacks

	// applying orders Apply, replace and Stop.
	applying sync.Mutex
	view     atomic.Pointer[view]
	active   atomic.Bool
	// resending means that input has not ended, whatever the spouts say.
	resending atomic.Bool
	// activity counts batches sent and received.
	activity atomic.Uint64
	_        [64]byte
	pulse    pulse
}

// New starts an engine with no executors. It owns the network.
func New(config Config) *Engine {
	e := &Engine{
		Config:   config,
		settings: config.Topology.Settings(),
		endpoint: conf.Endpoint{Address: config.Network.Address(), Boot: rand.Uint64()},
		started:  time.Now(),
		changed:  make(chan struct{}, 1),
	}
	e.hooks.turn, e.resender.engine = make(chan struct{}, 1), e
	if e.transactional = e.Topology.Transactional(); e.transactional {
		e.settings.Acking = false
		e.traced = slices.ContainsFunc(e.Topology.Components, func(c conf.Component) bool { return c.EventTime != nil })
	}
	e.layout = newLayout(&e.Topology)
	e.cycles = newCycles(e)
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.view.Store(newView(e.layout, conf.Assignment{}))
	e.mesh = link.NewMesh(config.Network, config.Worker, e.endpoint.Boot, sessions{e})
	if e.settings.TimeoutsOn {
		e.keeper.Go(e.keepTime)
	}
	return e
}

// now is the engine's monotonic clock. It is never 0.
func (e *Engine) now() time.Duration { return time.Since(e.started) + 1 }

func (e *Engine) sweepPeriod() time.Duration { return e.settings.Timeout / sweepsPerTimeout }

// Changed is signalled when the next Report would show a new state, as opposed to new figures.
func (e *Engine) Changed() <-chan struct{} { return e.changed }

// Apply carries out orders whose assignment includes this worker.
func (e *Engine) Apply(orders control.Orders) {
	e.applying.Lock()
	defer e.applying.Unlock()
	if e.ctx.Err() != nil || orders.Assignment.Generation < e.view.Load().assignment.Generation {
		return
	}
	e.knobs.set(orders.Knobs)
	e.resending.Store(orders.Resending)
	epoch, changed := orders.Assignment.Generation, orders.Assignment.Generation != e.view.Load().assignment.Generation
	if e.transactional {
		if orders.Endpoints[e.Worker] != e.endpoint {
			return // the attempt may be one that an earlier start of this worker took part in
		}
		epoch, changed = orders.Attempt.ID, e.attempt.Load() == nil || e.attempt.Load().id != orders.Attempt.ID
	}
	if e.active.Store(orders.Active); changed {
		e.reassign(orders)
	} else if a := e.attempt.Load(); a != nil && a.run != orders.Attempt.Run {
		a.rollBack("the cluster was recovered", 0)
	} else if a != nil {
		a.open(orders.Attempt)
	}
	if a := e.attempt.Load(); a == nil || a.terms.Load() != nil { // only an open attempt knows the form of keys
		e.resender.order(orders.Resend)
	}
	v := e.view.Load()
	endpoints := map[int]conf.Endpoint{}
	for id := range v.peers {
		endpoints[id] = orders.Endpoints[id]
	}
	e.mesh.Join(epoch, endpoints)
	for _, x := range v.executors {
		signal(x.wake)
	}
	signal(e.changed)
}

// reassign stops the executors that left, starts those that came, and points every edge at its receiver.
// No session is up meanwhile, so no frame is ever read under a different assignment than it was written.
// In transactions it is a rollback too: executors are made anew, and go on from the last commit.
func (e *Engine) reassign(orders control.Orders) {
	if a := e.attempt.Load(); a != nil {
		a.retire()
	}
	e.mesh.Leave()
	assignment := orders.Assignment
	old, next := e.view.Load(), newView(e.layout, assignment)
	for _, w := range assignment.Workers {
		if w.ID != e.Worker {
			if next.peers[w.ID] = old.peers[w.ID]; next.peers[w.ID] == nil {
				next.peers[w.ID] = &peer{}
			}
		}
	}
	var arrived, departed []*executor
	for _, place := range assignment.Worker(e.Worker).Executors {
		if place.Host != 0 {
			continue
		}
		if x := old.executors[place.First]; x != nil && (!e.transactional || x.lasts()) {
			next.executors[place.First] = x
		} else {
			in := newInbox(e)
			next.executors[place.First] = newExecutor(e, place, in, newEdges(e, place, in.wake))
			arrived = append(arrived, next.executors[place.First])
		}
	}
	var lost []string
	for id, x := range old.executors {
		if next.executors[id] != x {
			departed, lost = append(departed, x), append(lost, x.component.ID)
		}
	}
	e.stopExecutors(departed)
	var a *attempt
	if e.transactional {
		a = e.nextAttempt(orders.Attempt, old, next, arrived)
	}
	e.view.Store(next)
	for _, x := range next.executors {
		for _, edge := range x.edges {
			if edge.moveTo(next) {
				lost = append(lost, edge.to.Component)
			}
		}
	}
	if e.transactional {
		e.attempt.Store(a) // not before the edges have moved, which would drop what a lasting spout replays into it
		e.resender.rolledBack(orders.Attempt.Base)
		e.acker.failAll(e.layout.functions, acker.Cause{Reason: acker.Lost, Message: errRolledBack.Error()})
	} else {
		e.failUpstream(lost, acker.Cause{Reason: acker.Lost, Message: "a task moved to another worker"}, nil)
	}
	e.remindSubscribers()
	for _, x := range arrived {
		go x.run()
	}
}

func (e *Engine) nextAttempt(terms control.Attempt, old, next *view, arrived []*executor) *attempt {
	a := newAttempt(e, next, terms)
	for _, x := range arrived {
		x.attempt, x.senders = a, next.sendersTo(x.component.ID)
		if before := old.executors[x.First]; before != nil {
			x.carryFigures(before)
		}
	}
	a.open(terms)
	return a
}

// stopExecutors waits a bounded time. A task stuck in its own code is left behind, cut off from the rest.
func (e *Engine) stopExecutors(executors []*executor) {
	for _, x := range executors {
		x.stop()
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeLimit)
	defer cancel()
	for _, x := range executors {
		if x.abandoned.Load() {
			continue
		}
		select {
		case <-x.done:
		case <-ctx.Done():
			e.Log.Warn("a task did not close in time", "component", x.component.ID, "task", x.First)
		}
	}
	for _, x := range executors {
		for _, edge := range x.edges {
			edge.moveTo(nil)
		}
	}
}

// Stop closes every task without draining, saves positions and leaves the network.
func (e *Engine) Stop() error {
	e.applying.Lock()
	defer e.applying.Unlock()
	e.cancel()
	e.stopExecutors(slices.Collect(maps.Values(e.view.Load().executors)))
	e.keeper.Wait()
	e.shutDownHooks()
	return e.mesh.Close()
}

// Report returns the worker's state and figures. The caller sets PID and Sequence.
func (e *Engine) Report() conf.Report {
	v := e.view.Load()
	running := v.assignment.Generation > 0
	r := conf.Report{
		Worker: e.Worker, Endpoint: e.endpoint, Generation: v.assignment.Generation,
		Active: e.active.Load(), Ready: running, Idle: running, Ended: running,
	}
	before := e.activity.Load()
	for _, id := range slices.Sorted(maps.Keys(v.executors)) {
		v.executors[id].addTo(&r)
	}
	e.resender.addTo(&r)
	e.setbacks.addTo(&r)
	for _, p := range v.peers {
		r.Ready = r.Ready && p.linked()
	}
	// A batch can slip from an executor not yet read to one already read.
	r.Activity = e.activity.Load()
	r.Idle = r.Idle && r.Activity == before
	if w := v.assignment.Worker(e.Worker); w != nil && w.Acker != 0 {
		r.Tasks = append(r.Tasks, conf.TaskReport{Task: w.Acker, Component: conf.Acker, State: conf.TaskRunning, Counts: e.acker.figures()})
	}
	return r
}
