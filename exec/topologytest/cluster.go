// Package topologytest runs topologies inside `go test`, on the real engine, with simulated time.
//
// Tests run in a testing/synctest bubble: the clock, for gale and for the components alike, moves only when
// every goroutine waits. So a 30 s time-out takes milliseconds, and no test needs to sleep.
package topologytest

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/host"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/worker"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/scheduler"
	"github.com/gale/gale/transport/link"
)

// patience is how much simulated time a wait may take before it fails the test.
const patience = time.Hour

// Cluster is a topology running on workers in memory. Each worker has a node to itself.
type Cluster struct {
	t           testing.TB
	description conf.Topology
	program     task.Program
	nodes       []scheduler.Node
	plane       *controlPlane
	network     link.Memory
	workers     map[int]*process
	// engines has the latest start of each worker, for other goroutines.
	engines sync.Map
}

// process is one start of a worker.
type process struct {
	engine *worker.Worker
	node   *workerNode
	kill   context.CancelFunc
	done   chan struct{}
}

// Run starts the topology, on as many workers as topology.workers says, calls test, and stops it.
// Channels that components share with the test must be made inside the bubble: use synctest.Test and Start for that.
func Run(t *testing.T, topo *topology.Topology, test func(t *testing.T, c *Cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, Start(t, topo)) })
}

// Start starts the topology from within a synctest bubble, and returns once it is active. It stops with the test.
func Start(t testing.TB, topo *topology.Topology) *Cluster {
	t.Helper()
	description, program, err := topo.Build()
	if err != nil {
		t.Fatalf("the topology cannot be built:\n%v", err)
	}
	c := &Cluster{t: t, description: description, program: program, plane: newControlPlane(), workers: map[int]*process{}}
	c.propose(fsm.Submit{Run: fsm.Run{ID: origin, Topology: description}})
	c.layNodes()
	t.Cleanup(c.Stop)
	c.open(origin)
	return c
}

// open starts a run's workers, and activates it once they are ready.
func (c *Cluster) open(run string) {
	c.t.Helper()
	c.plan()
	c.WaitUntil("every task has opened", func() bool {
		for _, task := range c.Tasks("") {
			if task.State == stats.TaskCannotOpen {
				c.t.Fatalf("%s: %s", task.Component, task.LastError.Message)
			}
		}
		return !slices.ContainsFunc(c.reports(), func(r stats.Report) bool { return !r.Ready })
	})
	c.propose(fsm.Activate{Run: run})
}

func (c *Cluster) startWorker(w conf.Worker) {
	ctx, kill := context.WithCancel(context.Background())
	p := &process{node: &workerNode{controlPlane: c.plane}, kill: kill, done: make(chan struct{})}
	p.engine = worker.New(worker.Config{
		Topology: c.description, Program: c.program, Worker: w.ID, Node: w.Node, Host: p.node.host(w.ID),
		Network: c.network.Listen(), Log: slog.New(slog.NewTextHandler(c.t.Output(), nil)),
	})
	c.workers[w.ID] = p
	c.engines.Store(w.ID, p.engine)
	go func() {
		defer close(p.done)
		if err := worker.Run(ctx, p.engine, func(error) bool { return false }); err != nil {
			c.t.Errorf("worker %d: %v", w.ID, err)
		}
	}()
}

func (c *Cluster) reports() []stats.Report {
	var reports []stats.Report
	for _, w := range c.Workers() {
		reports = append(reports, c.workers[w.ID].engine.Report())
	}
	return reports
}

// Activate lets spouts emit.
func (c *Cluster) Activate() { c.setActive(true) }

// Deactivate stops calls of Next. Acks and bolts go on.
func (c *Cluster) Deactivate() { c.setActive(false) }

func (c *Cluster) setActive(active bool) {
	c.propose(fsm.SetActive{Origin: origin, Active: active, Seen: c.plane.State().Index})
}

// Stop closes every task without draining, as the end of a kill does.
func (c *Cluster) Stop() {
	c.plane.direct(func(d *host.Directions) { d.Stop = true })
	for _, p := range c.workers {
		<-p.done
	}
	// Timers that the engines left behind must run before the bubble ends.
	time.Sleep(time.Second)
}

// Advance lets simulated time pass, and returns once all that is due by then has happened.
func (c *Cluster) Advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// WaitUntil advances time until done returns true. It calls done only while all else stands still.
func (c *Cluster) WaitUntil(what string, done func() bool) {
	c.t.Helper()
	began := time.Now()
	for synctest.Wait(); !done(); c.Advance(max(time.Since(began)/64, time.Millisecond)) {
		if time.Since(began) > patience {
			c.t.Fatalf("after %s of simulated time, it is still not so that %s\n%s", patience, what, c.summary())
		}
	}
}

// Wait advances time until all that the spouts have to give is processed: nothing is queued, held,
// or awaiting its ack or its replay.
func (c *Cluster) Wait() {
	c.t.Helper()
	c.WaitUntil("all is processed", func() bool {
		return !slices.ContainsFunc(c.reports(), func(r stats.Report) bool { return !r.Idle })
	})
}

// WaitEnded is Wait for a topology whose spouts end: it also waits for every bolt's last Flush.
func (c *Cluster) WaitEnded() {
	c.t.Helper()
	c.WaitUntil("input has ended everywhere", func() bool {
		return !slices.ContainsFunc(c.reports(), func(r stats.Report) bool { return !r.Idle || !r.Ended })
	})
}
