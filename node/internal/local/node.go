package local

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/host"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/store"
)

// runID is the id under which the node's log has its one run.
const runID = "local"

// node stands in for a cluster's node: to package host it is the log, the shards and the supervisor of one run.
// It turns the controller into directions.
type node struct {
	records *records
	// memory is in MiB.
	memory   int
	state    *store.DB
	rejected *rejectedFile
	conceal  func(string) string
	warn     func(error)
	// record is nil for a run that nobody can look into.
	record func(*stats.Report)

	// committing orders commits and rollbacks, and comes before mu.
	committing sync.Mutex
	// writeAttempt is what writes to storage are staged under, or 0 if the next needs a new one.
	writeAttempt uint64
	swept        time.Time
	sweeping     sync.WaitGroup

	mu         sync.Mutex
	controller *controller
	resend     *resending
	// The maps and slices of run are replaced, never changed.
	run        fsm.Run
	directions host.Directions
	// nodesAttempt is the latest attempt that any real node has ordered.
	nodesAttempt uint64
	changed      chan struct{} // closed when anything in the workers' orders changes
}

func newNode(t conf.Topology, assignment conf.Assignment, records *records, rejected *rejectedFile, resend *resending, conceal func(string) string) *node {
	n := &node{
		records:    records,
		swept:      time.Now(),
		rejected:   rejected,
		conceal:    conceal,
		resend:     resend,
		controller: newController(len(assignment.Workers)),
		run:        fsm.Run{ID: runID, Topology: t, Phase: fsm.Active, Assignment: assignment, Endpoints: map[int]conf.Endpoint{}},
		directions: host.Directions{Paused: true, Resending: !resend.finished()},
		changed:    make(chan struct{}),
	}
	n.nextAttempt()
	return n
}

// host returns the host of one worker.
func (n *node) host(worker int) control.Host {
	storeRejected := func(_ context.Context, _ fsm.Kept, tuples []rejects.Record, _ int) error {
		return n.rejected.store(tuples)
	}
	transactionRun := func(fsm.Kept) string { return n.records.current().Run }
	hosts := &host.Node{Log: n, Shards: n, Supervisor: n, StoreRejected: storeRejected, TransactionRun: transactionRun}
	return hosts.Host(runID, worker)
}

func (n *node) Directions(*fsm.State, string, int) (host.Directions, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.directions, n.changed
}

func (n *node) Concealer(string) func(string) string { return n.conceal }

// HoldExit has nothing to hold, since the run outlasts its workers' calls.
func (*node) HoldExit(string, int) (release func()) { return func() {} }

func (n *node) Report(_ string, _ int, report stats.Report) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.run.Assignment.Worker(report.Worker) == nil {
		return fmt.Errorf("this run has no worker %d", report.Worker)
	}
	if known, ok := n.run.Endpoints[report.Worker]; !ok || known != report.Endpoint {
		n.run.Endpoints = maps.Clone(n.run.Endpoints)
		n.run.Endpoints[report.Worker] = report.Endpoint
		n.announce()
	}
	if n.record != nil {
		n.record(&report)
	}
	n.observe(report)
	n.follow()
	return nil
}

// observe needs mu. Resending starts once every worker is active, and a drain lets only the present chunk finish.
func (n *node) observe(report stats.Report) {
	n.controller.resending = !n.resend.finished()
	n.controller.observe(report)
	n.resend.note(report.Resent)
	if n.controller.phase == running && n.controller.all(func(r stats.Report) bool { return r.Active }) && n.resend.advance() {
		n.directions.Resend, n.directions.Resending = n.resend.chunk, !n.resend.finished()
		n.announce()
	}
}

func (n *node) changeKnobs(change func(map[string]string) map[string]string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	err := n.records.saveKnobs(change(n.records.current().Knobs))
	if err == nil {
		n.announce()
	}
	return err
}

// update lets change read or alter the controller, and returns the phase that results
// with a channel that is closed when that may have changed again.
func (n *node) update(change func(*controller)) (phase, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(n.controller)
	n.follow()
	return n.controller.phase, n.changed
}

func (n *node) follow() {
	paused, stop := n.controller.phase != running, n.controller.phase == stopping
	if n.directions.Paused != paused || n.directions.Stop != stop {
		n.directions.Paused, n.directions.Stop = paused, stop
		n.announce()
	}
}

func (n *node) announce() {
	close(n.changed)
	n.changed = make(chan struct{})
}
