package checkpointed

import (
	"sync/atomic"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/dataflow"
)

// trial is a worker's side of a new version's trial, during which its first commit waits.
// Few transactions can be open behind that one, so none is spent until a spout has emitted.
type trial struct {
	on atomic.Bool
	// commits counts the calls of Commit under way.
	commits atomic.Int32
}

// follow takes the latest orders. The current attempt may be nil.
func (t *trial) follow(terms control.Attempt, current *attempt) {
	if t.on.Swap(terms.OnTrial) && !terms.OnTrial && current != nil {
		dataflow.Signal(current.coordinator.wake)
	}
}

// followTrial starts a spout's patience at its first emit of each transaction, and tells the coordinator of the very first.
func (x *spouts) followTrial() {
	switch {
	case !x.delivery.trial.on.Load():
	case x.emitted == x.Emitted():
		x.since = x.Now
	case !x.attempt.fed.Swap(true):
		x.attempt.send(x.attempt.coordinator.worker, notice{Fed: true})
	}
}

// awaitTuple returns true once a spout has emitted, or the trial is over.
func (c *coordinator) awaitTuple() bool {
	for c.delivery.trial.on.Load() && !c.fed.Load() {
		select {
		case <-c.wake:
		case <-c.ctx.Done():
			return false
		}
	}
	return true
}
