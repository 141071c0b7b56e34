package engine

import (
	"slices"
	"time"

	"github.com/gale/gale/exec/internal/txn"
)

// runBolts handles one batch at a time. Between batches, and at each pulse within one, it attends to the rest.
func (x *executor) runBolts() {
	for _, t := range x.tasks {
		t.open()
	}
	if x.engine.transactional {
		x.begin()
	}
	for told := false; !x.stopping(); {
		if d, ended := x.take(); d.barrier != nil {
			x.arrive(d)
		} else if d.batch != nil {
			told = told && d.back
			x.process(d)
		} else if !x.stopping() {
			x.rest(ended, told)
			told = ended
		}
	}
	x.storeRejects()
	for _, t := range x.tasks {
		t.close()
	}
}

// rest does all that is due when no input waits, and parks. Told means that the tasks know that input has ended.
func (x *executor) rest(ended, told bool) {
	x.look()
	x.flushTasks(never)
	if ended && !told {
		for _, t := range x.tasks {
			failed := t.flushBolt(FlushEnded) != nil
			x.mu.Lock()
			x.published.tasks[t.index].Unfinished = failed
			x.mu.Unlock()
		}
	}
	x.storeRejects()
	x.attendBolts()
	if x.engine.transactional {
		x.rollBackIfSpoiled(x.senders == 0)
		if b := x.called(); b != nil && x.spoiled == nil {
			b.Flags, b.Behind = txn.Unended, []uint64{0} // all its spouts are away
			x.arrived = *b
			x.cross(b)
			return
		}
	}
	// A tick may have left work, and a pause may have swallowed a wake.
	if x.hasWork() {
		return
	}
	holding, until := x.holding(), never
	if holding {
		until = x.nextSweep
	} else if ended {
		x.endOutput()
	}
	for _, t := range x.tasks {
		until = min(until, t.nextTick, t.forgetRequests())
	}
	idle := true
	if x.engine.transactional {
		idle, ended = x.settledUp()
	}
	x.publishState(idle && !holding, ended && !holding, false)
	x.parkAsPublished(until)
}

func (x *executor) hasWork() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return !x.empty() || x.hasMail.Load() || len(x.rejects.records) > 0 ||
		slices.ContainsFunc(x.tasks, func(t *Task) bool { return t.fedAt != 0 || t.woken.Load() || t.doomed.Load() })
}

// attendBolts gives ticks, expires holds, and sends all that has gathered.
func (x *executor) attendBolts() {
	x.look()
	x.readMail()
	x.attendWatchers()
	x.tellOfStuck()
	for _, t := range x.tasks {
		if err := t.fate(); err != nil {
			t.recoverBolt(err)
		}
		if x.now >= t.nextTick {
			t.tick()
		}
		t.noteRecovery()
	}
	if x.flushTasks(x.now - flushPeriod); x.engine.transactional {
		x.attendTransaction()
	}
	x.sweep(true)
	if x.rejects.due(x.now) {
		x.storeRejects()
	}
	x.flush()
	x.publishCounts()
}

// flushTasks calls Flush on the tasks that were woken, or whose oldest input since their last Flush came before that time.
func (x *executor) flushTasks(before time.Duration) {
	for _, t := range x.tasks {
		if woken := t.woken.Load() && t.woken.Swap(false); woken || t.fedAt != 0 && t.fedAt < before {
			_ = t.flushBolt(FlushIdle)
		}
	}
}

func (t *Task) flushBolt(reason FlushReason) error {
	if t.fedAt = 0; t.instance.Flush == nil {
		return nil
	}
	return t.callBolt(func() error { return t.instance.Flush(reason) })
}

func (t *Task) tick() {
	period := t.settings.Tick
	t.nextTick += (t.x.now-t.nextTick)/period*period + period
	_ = t.callBolt(func() error { return t.instance.Tick(time.Now()) })
}

// callBolt makes a call that has no input. Its error, which it has dealt with, is the fate of all that the task holds.
func (t *Task) callBolt(call func() error) error {
	timed := func() error {
		if t.holds.count() == 0 {
			t.x.busySince.Store(0) // with no tuple at stake, it may take as long as it needs
		}
		effects := t.effects()
		err := call()
		if t.x.engine.transactional && is[*UnavailableError](err) && t.effects() != effects {
			return spoilingError{err} // a second call would repeat them
		}
		return err
	}
	err := t.persist(guarded(timed), timed)
	if err != nil && !t.x.stopping() {
		t.noteError(err)
		if t.x.engine.transactional && (t.holds.count() == 0 || !is[*RejectError](err)) {
			t.spoil(err)
		}
		t.Settle(err, t.holds.all())
	}
	t.judgeFailures()
	t.recoverBolt(err)
	t.x.look()
	return err
}
