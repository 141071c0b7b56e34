package task

import (
	"slices"
	"time"

	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/stats"
)

// bolts is the operator of an executor of bolts. Between batches, and at each pulse within one, it attends to all else.
type bolts struct {
	*Executor
	// told means that the tasks know that input has ended.
	told bool
}

func (x *bolts) Open() {
	for _, t := range x.Tasks {
		t.open()
	}
	x.Delivery.(BoltDelivery).Begin()
}

func (x *bolts) Batch(b *dataflow.Batch) {
	x.told = x.told && b.Feedback
	if x.Buffer == nil || !x.Buffer.Take(b) {
		x.Process(b)
	}
}

// Process gives a batch to its tasks.
func (x *Executor) Process(b *dataflow.Batch) { x.Task(int(b.Runs[0].To)).process(b) }

func (x *bolts) Mark(sender int, m dataflow.Mark) {
	if x.Buffer == nil || !x.Buffer.Mark(sender, m) {
		x.Delivery.(BoltDelivery).Mark(sender, m)
	}
}

func (x *bolts) Close() {
	x.StoreRejects()
	for _, t := range x.Tasks {
		t.close()
	}
	x.PublishCounts()
}

// Idle does all that is due when no input waits, and parks.
func (x *bolts) Idle(ended bool) {
	delivery := x.Delivery.(BoltDelivery)
	x.Look()
	x.flushTasks(never)
	if ended && !x.told {
		for _, t := range x.Tasks {
			t.SetUnfinished(t.FlushBolt(FlushEnded) != nil)
		}
	}
	x.told = ended
	if x.Now >= x.rejects.idleAt {
		x.StoreRejects()
	}
	until := x.attendBolts()
	// A tick may have left work, and a pause may have swallowed a wake.
	if delivery.Rest() || x.hasWork() {
		return
	}
	holding := x.Holding()
	if len(x.rejects.records) > 0 {
		holding, until = true, min(until, x.rejects.idleAt)
	}
	if holding {
		until = min(until, x.nextSweep)
	} else if ended {
		x.SendEnd()
	}
	status := delivery.Status(ended)
	x.Publish(dataflow.Status{Idle: status.Idle && !holding, Ended: status.Ended && !holding})
	if slices.ContainsFunc(x.Tasks, (*Task).delegating) {
		x.Park(until, dataflow.Working)
	} else {
		x.Park(until, dataflow.Idling)
	}
}

func (t *Task) delegating() bool { return t.Instance.Delegating != nil && t.Instance.Delegating() }

// SetUnfinished says whether the bolt's last Flush, at the end of input, failed.
func (t *Task) SetUnfinished(failed bool) {
	t.Amend(func(r *stats.TaskReport) { r.Unfinished = failed })
}

func (x *Executor) hasWork() bool {
	return x.HasWork() || len(x.rejects.records) > 0 && x.Now >= x.rejects.idleAt ||
		slices.ContainsFunc(x.Tasks, func(t *Task) bool { return t.fedAt != 0 || t.woken.Load() || t.doomed.Load() })
}

// attendBolts gives ticks, expires holds, and sends all that has gathered. It returns when it is next due.
func (x *Executor) attendBolts() (until time.Duration) {
	x.Look()
	x.Nudged()
	until = never
	for _, t := range x.Tasks {
		if t.blocked() {
			continue
		}
		t.recoverBolt(t.fate())
		if x.Now >= t.nextTick {
			t.tick()
		}
		until = min(until, t.nextTick, t.attend())
		t.FlushOutput()
	}
	x.flushTasks(x.Now - flushPeriod)
	if x.sweep(true); x.rejects.due(x.Now) {
		x.StoreRejects()
	}
	x.Flush()
	x.PublishCounts()
	return until
}

func (t *Task) attend() (until time.Duration) {
	until = never
	for _, part := range t.parts.attenders {
		if !t.Exec.Stopping() {
			until = min(until, part.Attend())
		}
	}
	return until
}

// flushTasks calls Flush on the tasks that were woken, or whose oldest input since their last Flush came before that time.
func (x *Executor) flushTasks(before time.Duration) {
	for _, t := range x.Tasks {
		if t.blocked() {
			continue
		} else if woken := t.woken.Load() && t.woken.Swap(false); woken || t.fedAt != 0 && t.fedAt < before {
			_ = t.FlushBolt(FlushIdle)
		}
	}
}

// FlushBolt calls the bolt's Flush, as Call does.
func (t *Task) FlushBolt(reason FlushReason) error {
	if t.fedAt = 0; t.Instance.Flush == nil {
		return nil
	}
	return t.Call(func() error { return t.Instance.Flush(reason) })
}

// FlushHeld has the bolt finish what it holds, so that an input which has failed before shares its batch with nothing.
func (t *Task) FlushHeld() {
	if t.holds.count() > 0 {
		_ = t.FlushBolt(FlushIdle)
	}
}

// Isolate processes the row under way, by that call, with Alone set and with nothing held before or after.
func (t *Task) Isolate(process func()) {
	defer func(alone bool) { t.Alone = alone }(t.Alone)
	t.Alone = true
	t.FlushHeld()
	process()
	t.FlushHeld()
}

// Drain flushes a bolt, and waits for what it holds while there is reason to. Ticks and wakes go on, and a hold can time out.
func (t *Task) Drain(worthwhile func() bool) {
	x := t.Exec
	if t.fedAt != 0 || t.holds.count() > 0 {
		_ = t.FlushBolt(FlushBarrier)
	}
	for t.holds.count() > 0 && worthwhile() && !x.Stopping() {
		if x.sweep(true); t.woken.Swap(false) {
			_ = t.FlushBolt(FlushBarrier)
		} else if x.Now >= t.nextTick {
			t.tick()
		} else if x.Flush(); t.holds.count() > 0 {
			x.Park(min(t.nextTick, x.nextSweep, x.Now+flushPeriod), dataflow.Working)
		}
	}
	t.flush()
}

func (t *Task) tick() {
	period := t.Settings.Tick
	t.nextTick += (t.Exec.Now-t.nextTick)/period*period + period
	_ = t.Call(func() error { return t.Instance.Tick(time.Now()) })
}

// Emits changes whenever the task emits.
func (t *Task) Emits() (count uint64) {
	for _, s := range t.Streams {
		count += s.skipped
	}
	return count + t.Out.Emitted() + t.diverted
}

// Effects changes whenever the task emits or changes managed state.
func (t *Task) Effects() uint64 { return t.Out.Emitted() + t.diverted + t.delivery().Effects(t) }

// Call makes a call that has no input. Its error, which it has dealt with, is the fate of all that the task holds.
func (t *Task) Call(call func() error) error {
	x := t.Exec
	repeatable := func() error {
		if t.holds.count() == 0 {
			x.Rest() // with no tuple at stake, it may take as long as it needs
		}
		effects := t.Effects()
		err := t.Under(nil, call)
		if x.Delivery.Attempt() != 0 && Is[*UnavailableError](err) && t.Effects() != effects {
			return BlamelessError{err} // a second call would repeat them
		}
		return err
	}
	err := t.Persist(repeatable(), repeatable)
	if err != nil && !x.Stopping() {
		t.NoteError(err)
		t.delivery().CallFailed(t, err)
		t.Settle(err, t.holds.all()...)
	}
	t.judgeFailures()
	t.recoverBolt(err)
	t.flush()
	x.Look()
	return err
}

// Under makes a guarded call whose emits have these tags.
func (t *Task) Under(tags []Tag, call func() error) (err error) {
	t.Out.SetTags(tags)
	t.Out.Steps++
	t.calls++
	defer t.leave()
	defer Catch(&err)
	return call()
}

// Finished follows a call that Under made: it acks an id in its trees, and deals with the inputs that it failed and with any panic.
func (t *Task) Finished(tags []Tag, id uint64, err error) {
	if id != 0 {
		t.ack(tags, id)
	}
	t.judgeFailures()
	t.recoverBolt(err)
	t.flush()
	t.Exec.Look()
}

// Await sends all that has gathered, and parks until a wake or for that long. It reports whether to go on.
// The call under way is not taken for stuck, but the time does count against held inputs.
func (t *Task) Await(most time.Duration) bool {
	x := t.Exec
	t.flushEarlier()
	defer func(stalled time.Duration) { x.Stalled = stalled }(x.Stalled)
	return x.Wait(t.Now()+most, dataflow.Working)
}
