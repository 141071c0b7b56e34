package checkpointed

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/stats"
)

// probeLimit bounds one probe of a server.
const probeLimit = 5 * time.Second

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

// Probe tries a committer's server, if its version has a trial to pass. That trial ends before its first write.
func Probe(ctx context.Context, t *task.Task, probe func(context.Context) error) {
	if p := Of(t); p == nil || !p.x.delivery.trial.on.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	err := probe(ctx)
	if err != nil {
		t.NoteError(err)
	}
	t.Amend(func(r *stats.TaskReport) { r.ProbeFailed = err != nil })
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
