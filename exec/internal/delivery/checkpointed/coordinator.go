package checkpointed

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/txn"
)

// coordinator calls and commits an attempt's transactions. It runs in the worker with the lowest id.
type coordinator struct {
	*attempt
	worker int
	wake   chan struct{}

	noticesMu sync.Mutex
	notices   []notice
}

func (c *coordinator) take(n notice) {
	c.noticesMu.Lock()
	defer c.noticesMu.Unlock()
	if last := len(c.notices) - 1; !n.Hurry || last < 0 || !c.notices[last].Hurry {
		c.notices = append(c.notices, n)
	}
	dataflow.Signal(c.wake)
}

func (c *coordinator) run() {
	w := c.delivery.worker
	if !c.awaitEveryone() || !c.awaitTuple() {
		return
	}
	rollbacks := max(c.delivery.history.count()+1-w.Settings.MaxAttempts, 0) // until then, the more tuples are tried the better
	plan := txn.NewCoordinator(c.terms.Load().Base, len(c.view.Peers)+1, rollbacks, c.flow.Now())
	timer := time.NewTimer(never)
	defer timer.Stop()
	committed, committing := make(chan time.Duration, 1), false
	for {
		c.noticesMu.Lock()
		notices := c.notices
		c.notices = nil
		c.noticesMu.Unlock()
		for _, n := range notices {
			if n.Hurry {
				plan.Hurry()
			} else {
				plan.Done(*n.Done)
			}
		}
		if now := c.flow.Now(); now >= plan.Due() {
			c.tellAll(notice{Call: plan.Call(now), Time: time.Now().UnixNano()})
		}
		if outcome, ready := plan.Ready(); ready && !committing {
			committing = true
			w.Background.Go(func() { c.commit(outcome, committed) })
		}
		timer.Reset(plan.Due() - c.flow.Now())
		select {
		case cost := <-committed:
			committing = false
			plan.Settle(cost)
		case <-c.wake:
		case <-timer.C:
		case <-c.ctx.Done():
			return
		}
	}
}

// awaitEveryone returns true once every worker is linked. Only an every-node spout may be left out:
// tuples for a bolt that is away would be lost, and its state is part of every commit.
func (c *coordinator) awaitEveryone() bool {
	layout := c.flow.Layout
	for id := 1; id <= layout.TaskCount(); id++ {
		if absent := layout.Component(layout.ComponentOf(id)); c.view.WorkerOf(id) == 0 && (absent.Kind != conf.Spout || !absent.On.EveryNode) {
			c.delivery.history.pause("begin", fmt.Sprintf("%s %q waits for a node", absent.Kind, absent.ID))
			defer c.delivery.history.pause("begin", "")
			<-c.ctx.Done()
			return false
		}
	}
	for _, p := range c.view.Peers {
		for !p.Linked() {
			select {
			case <-c.wake:
			case <-c.ctx.Done():
				return false
			}
		}
	}
	return true
}

func (c *coordinator) commit(outcome txn.Outcome, committed chan<- time.Duration) {
	began, stored := c.flow.Now(), c.stored.Load()
	if !outcome.Empty() {
		c.delivery.trial.commits.Add(1)
		defer c.delivery.trial.commits.Add(-1)
		if !c.persist("commit", func(ctx context.Context) error { return c.delivery.worker.Host.Commit(ctx, outcome.Commit) }) {
			return
		}
		stored = outcome.Number
		c.delivery.commits.Add(outcome.Cost + c.flow.Now() - began)
	}
	c.tellAll(notice{Settled: outcome.Number, Stored: stored, Awaited: outcome.Awaited})
	committed <- outcome.Cost + c.flow.Now() - began
}
