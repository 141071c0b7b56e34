package task

import (
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
)

const pulsePeriod = dataflow.PulsePeriod

// spouts is the operator of an executor of spouts. It calls Next for as long as there is room, and Ack and Fail in between.
type spouts struct {
	*Executor
	delivery SpoutDelivery
	tags     []Tag
	arena    dataflow.Arena
	// rescuing needs sending.
	rescuing bool
	// tight is the goroutine's own copy of the kernel's, and emits counts the calls of End.
	tight     bool
	emits     uint64
	beat      uint32
	turn      int
	emittedAt time.Duration
}

func (x *spouts) Open() {
	x.delivery = x.Delivery.(SpoutDelivery)
	if r := x.runners[0]; x.Shared.Tracking {
		r.Out.Sent = x.delivery.Sent
	}
	for _, t := range x.Tasks {
		x.start(t)
		t.open()
	}
	x.emittedAt = x.Now
}

// start gives a task a new Spout, so that nothing of an earlier instance reaches the next.
func (x *spouts) start(t *Task) {
	x.Flush()
	s := &Spout{Task: t, operator: x, kept: map[uint64][]keptEmit{}, Remembers: t.Heard(conf.FailedStream)}
	x.sending.Lock()
	defer x.sending.Unlock()
	x.delivery.Start(s)
	t.Spout = s
}

func (*spouts) Batch(*dataflow.Batch)   {}
func (*spouts) Mark(int, dataflow.Mark) {}

func (x *spouts) rescue() {
	x.sending.Lock()
	defer x.sending.Unlock()
	x.rescuing = false
	x.runners[0].Out.FlushNow()
	x.post()
}

func (x *spouts) publishActive() { x.Publish(dataflow.Status{Active: true}) }

// Idle gives the spouts one turn.
func (x *spouts) Idle(bool) {
	x.Look()
	x.Nudged()
	mayEmit, until := x.delivery.Turn(), never
	for _, t := range x.Tasks {
		t.Recover(t.fate())
		until = min(until, t.attend())
		t.Recover(t.Spout.Collect())
		t.Recover(t.Spout.followOrders())
	}
	x.PublishCounts()
	x.sending.Lock()
	congested, roomAt := x.Congested()
	x.tight = false
	x.sending.Unlock()
	if !congested && mayEmit && x.produce() {
		if x.emittedAt = x.Now; x.beat != x.Worker.Pulse.Beats() {
			x.Yield()
		}
		return
	}
	x.rest(congested || !mayEmit, min(until, roomAt))
}

// produce gives the tasks their turns until the pulse beats or a lane fills, and reports whether any emitted.
func (x *spouts) produce() (emitted bool) {
	for range x.Tasks {
		x.turn = (x.turn + 1) % len(x.Tasks)
		s := x.Tasks[x.turn].Spout
		if !s.MayEmit() || x.Now < s.retryAt {
			continue
		} else if s.unasked = s.gathers(); s.unasked {
			continue
		}
		before := x.emits + s.Counts.Rejected
		s.concludeNext(s.callNext())
		if emitted = emitted || x.emits+s.Counts.Rejected != before; x.tight {
			break
		}
	}
	return emitted
}

// rest sends all that has gathered, and parks until there may be more to do.
func (x *spouts) rest(congested bool, until time.Duration) {
	x.Flush()
	x.StoreRejects()
	status, as := dataflow.Status{Idle: true, Ended: !x.Shared.Resending.Load()}, dataflow.Idling
	for _, t := range x.Tasks {
		s := t.Spout
		if s.Active != x.Shared.Active.Load() || t.doomed.Load() || x.HasWork() {
			return // a pause or an emit may have swallowed the wake
		}
		if !congested && s.MayEmit() {
			if t.woken.Load() && x.Now >= s.retryAt {
				return
			}
			until = min(until, max(s.retryAt, x.Now+min(max((x.Now-x.emittedAt)/8, pulsePeriod), SlowestPoll)))
			if s.unasked {
				until, status.Idle = min(until, max(s.pollAt, s.retryAt)), false
			}
		}
		status.Idle = status.Idle && s.Pending == 0 && (s.Exhausted || !s.Active || !congested && s.errorRun == 0)
		status.Ended, status.Active = status.Ended && s.Pending == 0 && s.Exhausted, status.Active || s.Active
		if s.Active && !s.Exhausted && (congested || !s.MayEmit()) {
			as = dataflow.HeldBack
		}
	}
	status, due := x.delivery.Rest(status)
	if due != 0 {
		x.PublishCounts()
		x.Publish(status)
		x.Park(min(until, due), as)
	}
}

// Close hands the spouts what is already known, so that the positions saved last are as far on as can be.
func (x *spouts) Close() {
	for _, t := range slices.Backward(x.Tasks) {
		if !t.Opened() {
			continue
		}
		if err := t.Spout.Collect(); err != nil {
			t.NoteError(err)
			t.Spout.Sought = false
		}
		if t.Spout.Active {
			if err := Guarded(t.Instance.Deactivate); err != nil {
				t.NoteError(err)
			}
		}
	}
	x.delivery.Stop(func() {
		for _, t := range x.Tasks {
			t.close()
		}
	})
	x.PublishCounts()
}

// ReportSent is SpoutDelivery.Sent for runs whose trees are open already.
func (x *Executor) ReportSent(runs []dataflow.Staged) { x.runners[0].reportSent(runs) }
