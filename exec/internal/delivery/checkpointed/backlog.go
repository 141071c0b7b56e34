package checkpointed

import (
	"time"

	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
)

// patience is how long a bolt may keep a barrier waiting by its own work. Then the barrier overtakes its input.
const patience = 2 * time.Second

// backlog lets barriers overtake the input of a task that has turned slow. All its input then goes into its queue untried, and so
// commits as state. The task works through that between barriers, and spouts and lagging timers are held back until it has.
type backlog struct {
	on    bool
	shown task.Backlog
}

// Overdue reports whether a barrier is waiting for a bolt that should now put off its input, with Task.Defer.
func Overdue(t *task.Task) bool {
	p := Of(t)
	if p == nil || task.OnlyRequests(t.Tags) {
		return false
	}
	return p.retries.mayYield() && t.Exec.HasWork() || p.retries.overdue()
}

// Publish shows what waits for a task that is slow or in an outage, and what a sink owes for more transactions than can be on their way.
func (r *retries) Publish() {
	inputs, output := 0, 0
	if r.backlog.on || r.queue.Outage() {
		inputs = r.queue.Len()
	}
	if os := &r.outputs; os.failures > 0 || len(os.stored) > txn.MaxOpen || len(os.stored) > 0 && os.stored[0].done > 0 {
		output = os.owed
	} else if os.rolls.failures > 0 {
		output = os.rolls.size
	}
	r.backlog.shown.Inputs.Store(int64(inputs))
	r.backlog.shown.Stored.Store(int64(r.records.stored))
	r.backlog.shown.Output.Store(int64(output))
}

// HeldBack reports whether some task has a backlog, so that no more should be emitted than must be.
func (p *Part) HeldBack() bool { return p.x.attempt.backlogs.Load() > 0 }

// full reports whether the task must take no more input. With a full backlog it takes input only at its own pace, and the barrier waits.
func (r *retries) full() bool {
	if r.backlog.on {
		return r.queue.Bytes() >= failure.MaxQueueBytes
	}
	return r.queue.Full()
}

func (r *retries) overdue() bool {
	x := r.x
	return !r.backlog.on && x.Now-x.Stalled-x.workingSince > patience && x.number != 0 && x.called() != nil
}

func (r *retries) setBacklog(on bool) {
	if r.backlog.on == on {
		return
	}
	r.backlog.on = on
	r.Reinspect()
	r.x.attempt.noteBacklog(on)
}

// noteBacklog holds spouts back, or undoes one such call.
func (a *attempt) noteBacklog(on bool) {
	if on {
		a.tellAll(notice{Backlogs: 1})
	} else {
		a.tellAll(notice{Backlogs: -1})
	}
}

// yields reports whether the backlog must wait, because there may be a barrier to let through.
// One that is behind input which is still coming would otherwise wait for a tuple at each return of credit.
func (r *retries) yields() bool {
	x := r.x
	return r.mayYield() && (x.Undisturbed || x.InBatch() || x.HasWork() || r.grewIn == x.number && x.called() != nil)
}

// mayYield is false while output waits behind a failed input, since the barrier would send that first.
func (r *retries) mayYield() bool { return r.backlog.on && !r.full() && !r.queue.Overtaken() }

// awaitHeld waits at a barrier for what the task holds. Inputs with a child, of which nothing has come, are waited for only so long.
func (r *retries) awaitHeld() (settled bool) {
	until := r.Now() + patience/2
	r.Drain(func() bool {
		return !r.Doomed() && (r.Now() < until || !r.Component.Unfused || r.State.Opened() || r.gathers() || !r.HoldsOnlyUntouched() || r.overtaking())
	})
	return r.Open() == 0
}

// overtaking reports whether an input has passed, or is with the child, behind one that waits. A barrier would then change their order.
func (r *retries) overtaking() bool {
	for in := range r.AllHeld {
		if in.Owner == nil && r.queue.Precedes(in.Serial) {
			return true
		}
	}
	return r.queue.Overtaken()
}
