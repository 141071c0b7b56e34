package local

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/store"
)

// nextAttempt needs committing and mu. Ids are random, so that nothing which an earlier process staged is taken for this one's.
func (n *node) nextAttempt() {
	ledger := n.records.current().Ledger
	n.run.Attempt = fsm.Attempt{ID: rand.Uint64()>>12 | 1, Base: ledger.Number, Owing: ledger.Owing, Numbered: ledger.Numbered}
}

// Watch does not signal commits or positions. They are in the state before Propose returns, so nobody waits for them.
func (n *node) Watch() (*fsm.State, <-chan struct{}) {
	n.mu.Lock()
	run, changed := n.run, n.changed
	n.mu.Unlock()
	stored := n.records.current()
	kept := fsm.Kept{Store: localStore, Positions: stored.Positions, Ledger: stored.Ledger, Knobs: stored.Knobs}
	nodes := map[string]fsm.Node{control.LocalNode: {Capacity: conf.Resources{Memory: n.memory}}}
	return &fsm.State{Nodes: nodes, Runs: map[string]fsm.Run{run.ID: run}, Kept: map[string]fsm.Kept{run.Topology.Name: kept}}, changed
}

// Current is always true, since this log has no leader to lag behind.
func (*node) Current() bool { return true }

func (n *node) Sync(context.Context) (*fsm.State, error) {
	state, _ := n.Watch()
	return state, nil
}

// Propose applies a command to the data folder.
func (n *node) Propose(_ context.Context, command fsm.Command) error {
	switch c := command.(type) {
	case fsm.SavePositions:
		return n.records.save(c.Component, c.Positions)
	case fsm.Commit:
		return n.commit(c.Commit)
	case fsm.RollBack:
		n.rollBack(c.Attempt)
		return nil
	}
	return fmt.Errorf("a local run cannot apply a %T", command)
}

func (n *node) commit(commit conf.Commit) error {
	n.committing.Lock()
	defer n.committing.Unlock()
	if commit.Attempt != n.run.Attempt.ID { // it changes only under committing
		return fsm.ErrAttemptOver
	}
	return n.settle(commit)
}

// settle makes what was staged count. It needs committing.
func (n *node) settle(commit conf.Commit) error {
	if err := n.records.commit(commit); err != nil {
		return err
	}
	ledger := n.records.current().Ledger
	for shard := range commit.Receipt {
		if _, err := n.state.Advance(store.Copy{Store: localStore, Shard: shard}, ledger); err != nil {
			return err
		}
	}
	if time.Since(n.swept) < store.SweepPeriod(ledger) {
		return nil
	}
	n.swept = time.Now()
	n.sweeping.Go(func() {
		for shard := range ledger.Shards {
			err := n.state.Sweep(store.Copy{Store: localStore, Shard: shard}, ledger, time.Now())
			if err != nil && !errors.Is(err, store.ErrClosed) {
				n.warn(fmt.Errorf("cannot free the room of expired state for now: %w", err))
				return
			}
		}
	})
	return nil
}

func (n *node) rollBack(attempt uint64) {
	n.rollBackIf(func() bool {
		current := attempt == n.run.Attempt.ID && n.controller.phase != stopping
		if current {
			n.controller.rollBacks++
		}
		return current
	})
}

// rollBackIf calls due with mu held.
func (n *node) rollBackIf(due func() bool) {
	n.committing.Lock()
	defer n.committing.Unlock()
	n.mu.Lock()
	defer n.mu.Unlock()
	if due() {
		n.nextAttempt()
		n.announce()
	}
}
