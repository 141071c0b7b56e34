package topologytest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/host"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
)

// origin names the first run of a test's cluster.
const origin = "test"

// controlPlane is what package host needs of a cluster, in memory: the real state machine with no Raft, and the stores.
type controlPlane struct {
	*fsm.Machine
	// mu orders the commands, and makes a commit and its changes to the shards one step.
	mu         sync.Mutex
	shards     memoryShards
	directions host.Directions
	redirected chan struct{}
	// rejectedIDs keeps the id of a tuple that has been resent, so that a late repeat does not bring it back.
	rejected    []rejects.Record
	rejectedIDs map[string]bool
	rollbacks   []string
	// refusal, unless nil, is the answer to workers' writes.
	refusal error
}

func newControlPlane() *controlPlane {
	return &controlPlane{Machine: fsm.NewMachine(), redirected: make(chan struct{}), rejectedIDs: map[string]bool{}}
}

// run returns the latest version.
func (cp *controlPlane) run() fsm.Run {
	state := cp.State()
	run, _ := state.Incumbent(origin)
	if next, swapping := state.Successor(run.ID); swapping {
		return next
	}
	return run
}

func (cp *controlPlane) kept() fsm.Kept {
	return cp.State().Kept[cp.run().Topology.Name]
}

func (cp *controlPlane) locked(do func()) {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	do()
}

// apply needs mu.
func (cp *controlPlane) apply(command fsm.Command) error {
	return cp.Apply(cp.State().Index+1, command)
}

// direct changes what every worker's supervisor tells it.
func (cp *controlPlane) direct(edit func(*host.Directions)) {
	cp.locked(func() {
		edit(&cp.directions)
		close(cp.redirected)
		cp.redirected = make(chan struct{})
	})
}

// propose applies a command of Nimbus's or of an operator's.
func (c *Cluster) propose(command fsm.Command) {
	c.t.Helper()
	var err error
	c.plane.locked(func() { err = c.plane.apply(command) })
	if err != nil {
		c.t.Fatal(err)
	}
}

// workerNode is the control plane as one start of one worker reaches it. Once that is dead, it can change nothing.
type workerNode struct {
	*controlPlane
	dead atomic.Bool
}

var errKilled = errors.New("the worker was killed")

func (n *workerNode) host(worker int) control.Host {
	node := &host.Node{Log: n, Shards: n, Supervisor: n, StoreRejected: n.storeRejected, TransactionRun: func(kept fsm.Kept) string { return kept.Store }}
	return node.Host(n.run().ID, worker)
}

// unlessDead calls edit with mu held.
func (n *workerNode) unlessDead(edit func() error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.dead.Load() {
		return errKilled
	}
	return edit()
}

// write is unlessDead for what RefuseWrites refuses.
func (n *workerNode) write(edit func() error) error {
	return n.unlessDead(func() error {
		if n.refusal != nil {
			return n.refusal
		}
		return edit()
	})
}

func (*workerNode) Current() bool { return true }

func (n *workerNode) Sync(context.Context) (*fsm.State, error) { return n.State(), nil }

func (n *workerNode) Propose(_ context.Context, command fsm.Command) error {
	switch c := command.(type) {
	case fsm.RollBack:
		return n.unlessDead(func() error {
			if c.Attempt == n.run().Attempt.ID {
				n.rollbacks = append(n.rollbacks, c.Cause)
			}
			return n.apply(c)
		})
	case fsm.Commit:
		return n.write(func() error {
			err := n.apply(c)
			if err == nil {
				n.shards.commit(c.Commit)
			}
			return err
		})
	}
	return n.write(func() error { return n.apply(command) })
}

func (n *workerNode) Stage(_ context.Context, _ *fsm.State, _ fsm.Kept, stage control.Stage) (receipt conf.Receipt, err error) {
	err = n.write(func() error {
		receipt = n.shards.stage(stage)
		return nil
	})
	return receipt, err
}

func (n *workerNode) Read(_ context.Context, _ *fsm.State, _ string, queries []control.Query) (answers []control.Answer, _ error) {
	n.locked(func() {
		for _, q := range queries {
			answers = append(answers, n.shards.answer(q))
		}
	})
	return answers, nil
}

func (n *workerNode) Write(_ context.Context, kept fsm.Kept, author fsm.Author, changes map[int]control.Entries) error {
	return n.write(func() error {
		if err := n.State().CheckAuthor(author); err != nil {
			return err
		}
		write := fsm.Write{Store: kept.Store, State: kept.Store, Number: n.kept().Ledger.Number + 1, Receipt: receiptFor(changes), Authors: []fsm.Author{author}}
		err := n.apply(write)
		if err == nil {
			n.shards.apply(changes)
		}
		return err
	})
}

func (n *workerNode) storeRejected(_ context.Context, _ fsm.Kept, tuples []rejects.Record, _ int) error {
	return n.write(func() error {
		for _, t := range tuples {
			if !n.rejectedIDs[t.ID] {
				n.rejected, n.rejectedIDs[t.ID] = append(n.rejected, t), true
			}
		}
		return nil
	})
}

func (n *workerNode) Directions(*fsm.State, string, int) (host.Directions, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.directions, n.redirected
}

// Report only announces a new endpoint, since a test asks the workers for their reports.
func (n *workerNode) Report(run string, worker int, report stats.Report) error {
	if n.run().Endpoints[worker] == report.Endpoint {
		return nil
	}
	return n.unlessDead(func() error { return n.apply(fsm.Announce{Run: run, Worker: worker, Endpoint: report.Endpoint}) })
}

// HoldExit has nothing to hold, since Stop waits for every worker.
func (*workerNode) HoldExit(string, int) (release func()) { return func() {} }

// Concealer takes nothing out, since a Go topology has no substituted values.
func (*workerNode) Concealer(string) func(string) string {
	return func(text string) string { return text }
}
