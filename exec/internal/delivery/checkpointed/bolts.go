package checkpointed

import (
	"slices"
	"time"

	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
)

// hurryBytes of input for a committer end a transaction early, since its output waits in memory.
const hurryBytes = 8 << 20

// bolts finishes a transaction in each task once its barrier has come from every sender.
type bolts struct {
	executor
	// senders counts the executors whose barriers it waits for. With none, it follows the coordinator's calls.
	senders int
	arrived txn.Barrier
	// gathered is the size of the committers' input in this transaction.
	gathered int
	// rested means that it has had no batch since it last found its inbox empty.
	rested   bool
	suspects suspects
	buffered buffered
}

func newBolts(tasks *task.Executor, a *attempt) *bolts {
	x := &bolts{buffered: buffered{records: map[*task.Buffered][][]byte{}}}
	x.init(tasks, a)
	for _, p := range x.parts {
		p.retries, p.findings = &retries{Part: p, records: inputRecords{held: map[uint64][]byte{}}}, &findings{Part: p, x: x}
		p.retries.queue.MaxAttempts = p.Settings.MaxAttempts
		p.Extend(p.retries)
		p.Extend(&p.retries.backlog.shown)
		p.Extend(p.findings)
		p.receipts = &receipts{Part: p}
		p.Extend(p.receipts)
		p.Extend(attender(func() time.Duration { return x.attend(p) }))
	}
	return x
}

type attender func() time.Duration

func (a attender) Attend() time.Duration { return a() }

func (x *bolts) Begin() {
	x.senders = x.attempt.view.MarkSenders(x.Component)
	if !x.begin() {
		return
	}
	x.suspects.byBolt = x.attempt.suspects
	for _, p := range x.parts {
		p.retries.restore(x.restoreBuffered)
	}
}

func (x *bolts) attend(p *Part) (until time.Duration) {
	if x.number != 0 {
		x.forgetSuspects()
		p.catchUp()
		x.rollBackIfSpoiled(false)
	}
	if p.outputs.underWay {
		return x.Now + underWayPoll
	} else if p.outputs.failures > 0 {
		return p.outputs.retryAt
	}
	return never
}

func (x *bolts) Receive(r *task.Runner, b *dataflow.Batch) {
	if x.rested {
		x.rested, x.workingSince = false, x.Now-x.Stalled
	}
	if r.Tasks[0].Instance.Commit != nil || r.Component.Rolls {
		if x.gathered += b.Bytes; x.gathered > hurryBytes {
			x.Hurry()
		}
	}
	if len(r.Component.States) > 0 {
		for _, t := range r.Tasks {
			Of(t).catchUp()
			Of(t).State.Prefetch(b)
		}
	}
}

func (x *bolts) Mark(sender int, m dataflow.Mark) {
	b, isBarrier := m.(*txn.Barrier)
	if !isBarrier || b.Attempt != x.attempt.id {
		return // a spout that outlives rollbacks may have sent it too late
	}
	if x.arrived.Merge(b); x.Block(sender) == x.senders {
		x.cross()
	}
}

func (x *bolts) Rest() (again bool) {
	x.rested = !x.HasWork()
	if x.rollBackIfSpoiled(x.senders == 0); x.senders > 0 || x.spoiled != nil || x.called() == nil {
		return false
	}
	x.arrived = *x.called()
	x.arrived.Flags, x.arrived.Behind = txn.Unended, []uint64{0} // all its spouts are away
	x.cross()
	return true
}

func (x *bolts) Status(bool) dataflow.Status {
	idle, ended := x.settledUp()
	return dataflow.Status{Idle: idle && !x.waits(), Ended: ended && !x.waits()}
}

func (x *bolts) waits() bool { return slices.ContainsFunc(x.parts, (*Part).Waits) }

// cross takes the tasks in order, so that each has all its input before its turn.
func (x *bolts) cross() {
	x.Look()
	b := new(x.arrived)
	if x.Buffer != nil && !b.Has(txn.Lagging) { // otherwise some of what comes before it may still wait upstream
		x.Buffer.Release()
	}
	x.Undisturbed = true // not before, or a task that turns slow on those could not put them off
	defer func() { x.Undisturbed = false }()
	for _, p := range x.parts {
		x.attend(p)
	}
	for _, p := range x.parts {
		if x.finish(p, b); x.spoiled != nil {
			break
		}
	}
	outcome, changes := x.seal(b)
	x.sealBuffer(&outcome, changes)
	if x.rollBackIfSpoiled(true); x.pass(b, outcome, changes) {
		x.arrived, x.gathered = txn.Barrier{}, 0
		x.Unblock()
		x.awaitRoom()
	}
}

func (x *bolts) finish(p *Part, b *txn.Barrier) {
	if p.retries.drain(!b.Has(txn.Unended | txn.Lagging)); x.spoiled != nil {
		return
	}
	if p.retries.waits() { // no clock, and no end of input, may overtake them
		b.Flags, x.arrived.Flags = b.Flags|txn.Unended|txn.Lagging, x.arrived.Flags|txn.Unended|txn.Lagging
	}
	defer p.retries.suspend()()
	for _, participant := range p.participants {
		participant.Cross(&x.arrived, b)
	}
	busy := b.Has(txn.Busy) || x.Worked || x.emitted != x.Emitted()
	if busy && p.Instance.Finish != nil {
		_ = p.Call(func() error { return p.Instance.Finish(p.transaction()) })
	}
	if p.Instance.Commit != nil && !b.Has(txn.Unended) && (busy || len(p.outputs.stored) > 0) {
		b.Flags |= txn.Unended // for a committer, input has ended once all of it is written
		if p.outputs.failures == 0 {
			x.attempt.hurry()
		}
	}
	if !b.Has(txn.Unended|txn.Lagging) && (x.endedAt == 0 || busy) {
		x.flushAtEnd(p)
	}
	if p.outputs.prepare(); p.Instance.Roller != nil {
		p.outputs.gather(!b.Has(txn.Unended | txn.Lagging))
	}
	p.FlushOutput()
}

// flushAtEnd tells a bolt that input has ended. An error that changed nothing leaves the run unfinished,
// since a rollback would only meet it again.
func (x *bolts) flushAtEnd(p *Part) {
	effects, spoiled := p.Effects(), x.spoiled
	err := p.FlushBolt(task.FlushEnded)
	if err != nil && p.Effects() == effects && !task.Is[*task.PanicError](err) {
		x.spoiled = spoiled
	}
	p.SetUnfinished(err != nil)
}

// awaitRoom holds back an executor whose uncommitted changes fill its cache. They wait only for barriers that it has sent.
func (x *bolts) awaitRoom() {
	for _, p := range x.parts {
		for s := &p.State.Scope; s.Overdrawn(); {
			x.awaitsSettling.Store(true)
			if s.Settled = x.attempt.settled.Load(); s.Overdrawn() && !x.Wait(never, dataflow.HeldBack) {
				return
			}
		}
	}
}

func (x *bolts) Effects(t *task.Task) uint64 { return Of(t).State.Scope.Touches }
func (x *bolts) Stepped(t *task.Task) bool   { return Of(t).State.Scope.Stepped() }

func (x *bolts) Undo(t *task.Task) bool {
	undone := Of(t).State.Scope.Undo()
	if !undone {
		Of(t).TakeCare()
	}
	return undone
}

func (x *bolts) Retains(t *task.Task, f *task.Failure) bool { return Of(t).retries.retain(f) }

func (x *bolts) CallFailed(t *task.Task, err error) {
	if (t.Open() == 0 || !task.Is[*task.RejectError](err)) && !Of(t).onlyChildLost(err) {
		x.spoil(t, err)
	}
}

func (x *bolts) Restarted(t *task.Task, err error) (paced bool) {
	p := Of(t)
	if paced, p.retries.crashed = p.retries.crashed, false; !paced && !p.onlyChildLost(err) {
		x.spoil(t, err)
	}
	return paced
}

// onlyChildLost reports whether an error is the end of a child that had no part of the transaction but its held inputs.
func (p *Part) onlyChildLost(err error) bool {
	return task.Is[task.RestartError](err) && !p.State.Opened() && !p.gathers()
}

// gathers reports whether the bolt keeps the transaction's input in its own memory.
func (p *Part) gathers() bool {
	return p.Component.Finishes || p.Component.Rolls || p.Instance.Prepare != nil
}
