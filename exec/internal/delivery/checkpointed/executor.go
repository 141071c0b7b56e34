package checkpointed

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/rejects"
)

// executor is the part in transactions that executors of spouts and of bolts have in common.
type executor struct {
	*task.Executor
	delivery *Delivery
	attempt  *attempt
	parts    []*Part
	progress
	awaitsSettling atomic.Bool
}

// progress is how far an executor has come in one attempt.
type progress struct {
	// number is the transaction under way, and is 0 until the attempt is open. Emitted is the count of emits at its start.
	number, emitted uint64
	// since is when the transaction began. WorkingSince is when the executor last had no input or barrier waiting, less its stalls.
	since, workingSince time.Duration
	hurried             bool
	// writing is the time that its tasks have spent in Commit since then.
	writing time.Duration
	// unsettled is the last transaction in which it did anything, and endedAt the one in which its input ended.
	unsettled, endedAt uint64
	// spoiled is why the attempt must be rolled back, and rolledBack says that it has been asked for.
	spoiled    error
	rolledBack bool
}

func (x *executor) init(tasks *task.Executor, a *attempt) {
	x.Executor, x.delivery, x.attempt = tasks, a.delivery, a
	for _, t := range x.Tasks {
		x.parts = append(x.parts, newPart(x, t))
	}
}

func (x *executor) Attempt() uint64 { return x.attempt.id }

func (x *executor) Hurry() {
	if !x.hurried {
		x.hurried = true
		x.attempt.hurry()
	}
}

// Store makes the records part of the transaction's output.
func (x *executor) Store(t *task.Task, records []rejects.Record) bool {
	p := Of(t)
	if p.outputs.rejected = append(p.outputs.rejected, records...); len(p.outputs.rejected) >= 16*task.RejectBatch {
		x.Hurry()
	}
	return true
}

// begin waits for the attempt to open, and restores the tasks. It reports whether to go on.
func (x *executor) begin() bool {
	a := x.attempt
	for a.terms.Load() == nil {
		if x.Stopping() || x.delivery.attempt.Load() != a {
			return false
		}
		x.Publish(dataflow.Status{Idle: true})
		x.Park(never, dataflow.Idling)
	}
	x.number, x.since, x.workingSince = a.terms.Load().Base+1, x.Now, x.Now-x.Stalled
	for _, p := range x.parts {
		p.restore()
	}
	return !x.Stopping()
}

// settledUp reports whether all that the executor has done is committed and applied, and whether that includes the end of input.
// If not, it is woken by the next commit.
func (x *executor) settledUp() (idle, ended bool) {
	x.awaitsSettling.Store(true)
	settled := x.attempt.settled.Load()
	pending := func(p *Part) bool {
		if p.outputs.due(settled) && x.Now >= p.outputs.retryAt && !p.outputs.underWay {
			x.Wake()
		}
		return p.outputs.pending() || p.State.Scope.Dirty()
	}
	idle = !slices.ContainsFunc(x.parts, pending) && !x.Worked && x.emitted == x.Emitted() && x.unsettled <= settled &&
		x.spoiled == nil && !x.attempt.over()
	x.awaitsSettling.Store(!idle)
	return idle, idle && x.endedAt != 0
}

// called returns a barrier, if the coordinator has called for one. That is for an executor with no senders.
func (x *executor) called() *txn.Barrier {
	if a := x.attempt; a.called.Load() >= x.number {
		return &txn.Barrier{Attempt: a.id, Number: x.number, Time: a.calledAt.Load()}
	}
	return nil
}

// seal gathers what the tasks changed in the transaction.
func (x *executor) seal(b *txn.Barrier) (outcome txn.Outcome, changes *state.Changes) {
	outcome, changes = txn.Outcome{Commit: conf.Commit{Attempt: b.Attempt, Number: b.Number}}, new(state.Changes)
	began := x.Worker.Now()
	x.StoreRejects()
	for _, p := range x.parts {
		if x.spoiled == nil {
			p.seal(changes)
		}
		if len(p.outputs.stored)+len(p.outputs.rolls.held) > 0 || p.retries != nil && p.retries.waits() {
			outcome.Owing = append(outcome.Owing, p.Component.ID)
		}
	}
	outcome.Cost, outcome.Writing, x.writing = x.Worker.Now()-began, x.writing, 0
	return outcome, changes
}

// pass hands in what seal gave, and sends the barrier on. It reports whether it could.
func (x *executor) pass(b *txn.Barrier, outcome txn.Outcome, changes *state.Changes) bool {
	if x.spoiled != nil || x.Stopping() {
		return false
	}
	emitted, ended := x.Emitted(), !b.Has(txn.Unended|txn.Lagging)
	if emitted != x.emitted {
		b.Flags |= txn.Busy
	}
	if b.Has(txn.Busy|txn.Lagging) || x.Worked || changes.Bytes+len(outcome.Positions) > 0 || ended && x.endedAt == 0 {
		x.unsettled = b.Number
		x.Worker.NoteActivity()
	}
	if !ended {
		x.endedAt = 0
	} else if x.endedAt == 0 {
		x.endedAt = b.Number
	}
	if x.sendBarrier(b); x.Stopping() { // rows may have been dropped
		return false
	}
	x.attempt.handIn(outcome, changes)
	x.Look()
	x.number, x.since, x.emitted, x.Worked, x.hurried = b.Number+1, x.Now, emitted, false, false
	x.workingSince = x.Now - x.Stalled
	return true
}

func (x *executor) sendBarrier(b *txn.Barrier) {
	b.Latest, b.Open, b.Spread = nil, 0, 0
	stamped := map[string]*txn.Barrier{}
	x.SendMarks(x.delivery.barriers, func(consumer string) dataflow.Mark {
		if stamped[consumer] == nil {
			stamped[consumer] = new(*b)
			for _, p := range x.parts {
				for _, s := range p.stampers {
					s.Stamp(consumer, stamped[consumer])
				}
			}
		}
		return stamped[consumer]
	})
}

// spoil notes a failure that only a rollback can undo. No barrier crosses the executor from now on.
func (x *executor) spoil(t *task.Task, err error) {
	if x.spoiled == nil && !x.Stopping() {
		x.spoiled = fmt.Errorf("%s %q: %w", t.Component.Kind, t.Component.ID, err)
	}
}

// rollBack asks for the next attempt, after a pause that grows with their number.
func (x *executor) rollBack(atLeast time.Duration) {
	if x.rolledBack = true; !x.attempt.over() {
		x.attempt.rollBack(x.spoiled.Error(), max(atLeast, failure.Backoff(x.delivery.history.count()+2)))
	}
}
