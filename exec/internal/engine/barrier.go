package engine

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/txn"
)

// hurryBytes of input for a committer end a transaction early, since its output waits in memory.
const hurryBytes = 8 << 20

// transacting is an executor's part in transactions. All of it is zero in a topology that has none.
type transacting struct {
	attempt *attempt
	// senders counts the executors whose barriers it waits for. With none, it follows the coordinator's calls.
	senders int
	// number is the transaction under way, and is 0 until the attempt is open.
	number uint64
	since  time.Duration
	// worked means that it has had input in this transaction, inBytes of it. Emitted is the count at its start.
	worked, hurried bool
	inBytes         int
	emitted         uint64
	// unsettled is the last transaction in which it did anything, and endedAt the one in which its input ended.
	unsettled, endedAt uint64
	awaitsSettling     atomic.Bool

	suspects map[string]txn.Suspects
	spoiled  error
	// metSuspect is the last transaction that had one of them.
	metSuspect uint64
	// accused means that its findings of this attempt have been noted.
	accused bool
	// underWay needs mu.
	underWay underWay
}

// begin waits for the attempt to open, and restores the tasks. It reports whether to go on.
func (x *executor) begin() bool {
	a := x.attempt
	for a.terms.Load() == nil {
		if x.stopping() || x.engine.attempt.Load() != a {
			return false
		}
		x.publishState(true, false, false)
		x.parkAsPublished(never)
	}
	x.number, x.since, x.suspects = a.terms.Load().Base+1, x.now, a.suspects
	for _, t := range x.tasks {
		t.restore()
	}
	return !x.stopping()
}

func (x *executor) emittedSoFar() (emitted uint64) {
	for _, t := range x.tasks {
		emitted += t.counts.Emitted
	}
	return emitted
}

// attendTransaction applies what has committed, and asks for a barrier if memory needs one.
func (x *executor) attendTransaction() {
	settled := x.attempt.settled.Load()
	x.forgetSuspects()
	for _, t := range x.tasks {
		if t.scope.Settled = settled; len(t.component.States) > 0 {
			t.scope.Now = time.Now()
		}
		if t.applyOutputs(settled); t.scope.Full() || t.instance.Commit != nil && x.inBytes > hurryBytes {
			x.hurry()
		}
	}
	x.rollBackIfSpoiled(false)
}

func (x *executor) hurry() {
	if !x.hurried {
		x.hurried = true
		x.attempt.hurry()
	}
}

// settledUp reports whether all that the executor has done is committed and applied, and whether that includes the end of input.
// If not, it is woken by the next commit.
func (x *executor) settledUp() (idle, ended bool) {
	x.awaitsSettling.Store(true)
	settled := x.attempt.settled.Load()
	pending := func(t *Task) bool {
		if len(t.outputs) > 0 && t.outputs[0].Number <= settled {
			signal(x.wake)
		}
		return len(t.outputs)+len(t.applied)+len(t.rejected) > 0 || t.scope.Dirty()
	}
	idle = !slices.ContainsFunc(x.tasks, pending) && !x.worked && x.emitted == x.emittedSoFar() && x.unsettled <= settled &&
		x.spoiled == nil && !x.attempt.over()
	x.awaitsSettling.Store(!idle)
	return idle, idle && x.endedAt != 0
}

// called returns a barrier for an executor with no senders, if the coordinator has called for one.
func (x *executor) called() *txn.Barrier {
	if a := x.attempt; x.senders == 0 && a.called.Load() >= x.number {
		return &txn.Barrier{Attempt: a.id, Number: x.number, Time: a.calledAt.Load()}
	}
	return nil
}

// cross finishes a transaction in each bolt, producers first, once its barrier has come from every sender.
func (x *executor) cross(b *txn.Barrier) {
	x.look()
	x.attendTransaction()
	busy := b.Has(txn.Busy) || x.worked
	for _, t := range x.tasks {
		t.finishInput()
		if x.spoiled != nil {
			break
		}
		t.fireTimers(b)
		if busy = busy || x.emitted != x.emittedSoFar(); busy && t.instance.Finish != nil {
			_ = t.callBolt(func() error { return t.instance.Finish(t.transaction(x.number)) })
		}
		if t.instance.Commit != nil && !b.Has(txn.Unended) && (busy || len(t.outputs) > 0) {
			b.Flags |= txn.Unended // for a committer, input has ended once all of it is written
			x.attempt.hurry()
		}
		if !b.Has(txn.Unended|txn.Lagging) && (x.endedAt == 0 || busy) {
			t.flushAtEnd()
		}
		t.prepareOutput()
	}
	if x.component.EventTime != nil {
		if b.Behind = nil; !x.tasks[0].watermark.Idle() {
			b.Behind = []uint64{txn.Partition(x.component.ID, "")}
		}
	}
	if x.pass(b, nil) {
		x.realign()
		x.awaitRoom()
	}
}

// flushAtEnd tells a bolt that input has ended. An error that changed nothing leaves the run unfinished,
// since a rollback would only meet it again.
func (t *Task) flushAtEnd() {
	x, effects, spoiled := t.x, t.effects(), t.x.spoiled
	err := t.flushBolt(FlushEnded)
	if err != nil && t.effects() == effects && !is[*panicError](err) {
		x.spoiled = spoiled
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.published.tasks[t.index].Unfinished = err != nil
}

// finishInput flushes a bolt, and waits for what it holds. Ticks and wakes go on, and a hold can time out.
func (t *Task) finishInput() {
	x := t.x
	if t.fedAt != 0 || t.holds.count() > 0 {
		_ = t.flushBolt(FlushBarrier)
	}
	for t.holds.count() > 0 && x.spoiled == nil && !x.stopping() {
		if x.sweep(true); t.woken.Swap(false) {
			_ = t.flushBolt(FlushBarrier)
		} else if x.now >= t.nextTick {
			t.tick()
		} else if t.holds.count() > 0 {
			x.flush()
			x.park(min(t.nextTick, x.nextSweep))
		}
	}
}

// pass hands in what the executor did in a transaction, and sends the barrier on. It reports whether it could.
func (x *executor) pass(b *txn.Barrier, positions conf.Positions) bool {
	began := x.engine.now()
	outcome := txn.Outcome{Commit: conf.Commit{Attempt: b.Attempt, Number: b.Number}}
	if len(positions) > 0 {
		outcome.Positions = map[string]conf.Positions{x.component.ID: positions}
	}
	var changes state.Changes
	x.storeRejects()
	for _, t := range x.tasks {
		if x.spoiled == nil {
			t.seal(&changes)
		}
		if len(t.outputs) > 0 {
			outcome.Owing = append(outcome.Owing, t.component.ID)
		}
	}
	if x.rollBackIfSpoiled(true); x.spoiled != nil || x.stopping() {
		return false
	}
	emitted, ended := x.emittedSoFar(), !b.Has(txn.Unended|txn.Lagging)
	if emitted != x.emitted {
		b.Flags |= txn.Busy
	}
	if b.Has(txn.Busy|txn.Lagging) || x.worked || changes.Bytes+len(positions) > 0 || ended && x.endedAt == 0 {
		x.unsettled = b.Number
		x.engine.activity.Add(1)
	}
	if !ended {
		x.endedAt = 0
	} else if x.endedAt == 0 {
		x.endedAt = b.Number
	}
	x.sendBarrier(b)
	outcome.Cost = x.engine.now() - began
	x.attempt.handIn(outcome, &changes)
	x.look()
	x.number, x.since, x.emitted, x.worked, x.hurried, x.inBytes = b.Number+1, x.now, emitted, false, false, 0
	return true
}

func (x *executor) sendBarrier(b *txn.Barrier) {
	x.outboxMu.Lock()
	defer x.outboxMu.Unlock()
	x.flush()
	b.Latest = nil
	stamped := map[string]*txn.Barrier{}
	for _, c := range x.clocks {
		if stamped[c.consumer] == nil {
			stamped[c.consumer] = new(*b)
		}
		c.Stamp(stamped[c.consumer])
	}
	for _, e := range x.edges {
		if own := stamped[e.to.Component]; own != nil {
			e.sendBarrier(own)
		} else if !e.back {
			e.sendBarrier(b)
		}
	}
}

// awaitRoom holds back an executor whose uncommitted changes fill its cache. They wait only for barriers that it has sent.
func (x *executor) awaitRoom() {
	for _, t := range x.tasks {
		for t.scope.Overdrawn() {
			x.awaitsSettling.Store(true)
			if t.scope.Settled = x.attempt.settled.Load(); t.scope.Overdrawn() && !x.holdBack(never) {
				return
			}
		}
	}
}

// Transaction names one transaction of one task.
type Transaction struct {
	// Run is random, and new whenever numbers could repeat.
	Run string
	// Part is the index of the task among those of its component.
	Part int
	// Number rises from each transaction to the next, though not always by one.
	Number uint64
}

func (t *Task) transaction(number uint64) Transaction {
	return Transaction{Run: t.x.attempt.run, Part: t.part(), Number: number}
}

func (t *Task) part() int { return t.id - t.TasksOf(t.component.ID)[0] }

// Run returns the run id of the topology's transactions, or "" if it has none.
func (t *Task) Run() string {
	if !t.x.engine.transactional {
		return ""
	}
	return t.x.engine.attempt.Load().run
}

// StartsFromEmpty reports whether the topology runs in transactions, of which none had committed when this attempt began.
func (t *Task) StartsFromEmpty() bool {
	return t.x.engine.transactional && !t.x.engine.attempt.Load().resumes
}
