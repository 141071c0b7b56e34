package engine

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/tuple"
)

// spoutOutbox lets a timer send what a spout has emitted while its Next blocks, as sources' clients often do.
// In a spout's executor, outboxMu guards the outbox and each task's opening trees.
type spoutOutbox struct {
	outboxMu sync.Mutex
	rescuing bool
	root     [1]tuple.Root
	// attend is the executor's own copy of tight.
	attend bool
	turn   int
}

// leaveOutbox unlocks outboxMu after an emit, and sees that the emit will be sent.
func (x *executor) leaveOutbox() {
	if x.attend = x.tight; !x.rescuing {
		x.rescuing = true
		time.AfterFunc(pulsePeriod, x.rescue)
	}
	x.outboxMu.Unlock()
}

func (x *executor) rescue() {
	x.outboxMu.Lock()
	defer x.outboxMu.Unlock()
	x.rescuing = false
	x.flush()
}

// spoutTask is the state of one instance of a spout.
type spoutTask struct {
	trees
	spoutTransacting
	// desk is set for a function.
	desk   *desk
	active bool
	// sought means that the instance has been given its saved positions.
	sought bool
	// exhausted means that Next has returned io.EOF, and no tuple has failed since.
	exhausted bool
	errors    int
	retryAt   time.Duration
}

// runSpouts calls Next for as long as there is credit, and Ack and Fail in between.
func (x *executor) runSpouts() {
	saver := newPositionSaver(x)
	for _, t := range x.tasks {
		t.startTrees()
		t.open()
	}
	emittedAt := x.now
	for !x.stopping() {
		x.look()
		x.readMail()
		x.attendWatchers()
		paused := x.engine.transactional && !x.transact()
		for _, t := range x.tasks {
			t.recoverSpout(t.fate())
			t.recoverSpout(t.deliverOutcomes())
			t.recoverSpout(t.followOrders(saver))
			t.recoverSpout(t.askLag())
		}
		saver.collect(x.now)
		x.publishCounts()
		x.outboxMu.Lock()
		wait, until := x.congested()
		x.attend = false
		x.outboxMu.Unlock()
		if wait = wait || paused; !wait && x.produce() {
			if emittedAt = x.now; x.beat != x.engine.pulse.beats.Load() {
				x.yield()
			}
			continue
		}
		x.restSpouts(wait, min(until, saver.due()), x.now-emittedAt)
	}
	x.stopSpouts(saver)
}

// restSpouts sends all that has gathered, and parks until there may be more to do.
func (x *executor) restSpouts(congested bool, until, quietFor time.Duration) {
	x.outboxMu.Lock()
	x.flush()
	x.outboxMu.Unlock()
	x.storeRejects()
	idle, ended, active, held := true, !x.engine.resending.Load(), false, false
	for _, t := range x.tasks {
		s := t.spout
		if s.active != x.engine.active.Load() || len(s.instant) > 0 && (!x.engine.transactional || !x.lasts()) || t.doomed.Load() || s.desk.hasEnded() || x.hasMail.Load() || x.engine.acker.finished(s.source) {
			return // a pause or an emit may have swallowed the wake
		}
		if until = min(until, s.nextReplay()); !congested && t.mayEmit() {
			if t.woken.Load() && x.now >= s.retryAt {
				return
			}
			until = min(until, max(s.retryAt, x.now+min(max(quietFor/8, pulsePeriod), slowestPoll)))
		}
		idle = idle && s.pending == 0 && (s.exhausted || !s.active || !congested && s.errors == 0)
		ended = ended && s.pending == 0 && s.exhausted
		active, held = active || s.active, held || s.active && !s.exhausted && (congested || !t.mayEmit())
		if t.instance.Lag != nil {
			until = min(until, t.nextLag)
		}
	}
	if x.engine.transactional {
		if x.called() != nil && x.number != 0 && x.spoiled == nil || x.lasts() && x.engine.attempt.Load() != x.attempt {
			return
		}
		settled, endSettled := x.settledUp()
		if slices.ContainsFunc(x.tasks, (*Task).awaitsCommit) {
			x.hurry()
		}
		idle, ended = idle && settled, ended && endSettled
	} else if ended {
		x.endOutput()
	}
	x.publishCounts()
	if x.publishState(idle, ended, active); held {
		x.parking = heldBack
	}
	x.parkAsPublished(until)
}

func (t *Task) mayEmit() bool {
	s, most := t.spout, t.settings.MaxPending
	return s.active && !s.exhausted && s.pending < acker.MaxOpen && len(s.delayed) < maxDelayed && (most == 0 || s.pending < most)
}

// produce gives the tasks their turns until the pulse beats or a lane fills, and reports whether any emitted.
func (x *executor) produce() (emitted bool) {
	for range x.tasks {
		x.turn = (x.turn + 1) % len(x.tasks)
		t := x.tasks[x.turn]
		if !t.mayEmit() || x.now < t.spout.retryAt {
			continue
		}
		before := t.counts.Emitted + t.counts.Rejected
		t.concludeNext(t.callNext())
		if emitted = emitted || t.counts.Emitted+t.counts.Rejected != before; x.attend {
			break
		}
	}
	return emitted
}

func (t *Task) callNext() (err error) {
	defer caught(&err)
	x := t.x
	t.woken.Store(false)
	for first := true; ; first = false {
		before := t.counts.Emitted
		if err := t.instance.Next(); err != nil || t.counts.Emitted == before {
			t.spout.drained = err == nil
			return err
		}
		if first {
			t.spout.drained = false
			x.beat = x.engine.pulse.watch()
		}
		if x.attend || x.engine.pulse.beats.Load() != x.beat || !t.mayEmit() {
			return nil
		}
	}
}

func (t *Task) concludeNext(err error) {
	s := t.spout
	switch {
	case err == nil || errors.Is(err, io.EOF):
		s.exhausted, s.errors = err != nil, 0
		t.setRunning()
	case is[*panicError](err):
		t.recoverSpout(err)
	default:
		t.waitAfter(err)
	}
}

// followOrders activates or deactivates the spout. Positions are handed over at the first activation.
func (t *Task) followOrders(saver *positionSaver) error {
	s, x := t.spout, t.x
	wanted := x.engine.active.Load() && t.opened
	switch {
	case s.active == wanted:
		return nil
	case !wanted:
		s.active = false
		return guarded(t.instance.Deactivate)
	}
	x.publishState(false, false, true)
	if t.instance.Seek != nil && !s.sought {
		saved, err := saver.load(t)
		if err != nil {
			return nil // the executor is stopping
		}
		if x.engine.transactional { // so that a commit carries only the positions that have moved since
			for partition, position := range saved {
				s.saved[partition] = bytes.Clone(position)
			}
		}
		if ready, err := t.prepare(func() error { return t.instance.Seek(saved) }); !ready {
			return err
		}
		s.sought = true
	}
	var err error
	s.active, err = t.prepare(t.instance.Activate)
	return err
}

// prepare makes a call without which the spout cannot start. After an error it pauses, and is tried again.
func (t *Task) prepare(call func() error) (ready bool, panicked error) {
	err := guarded(call)
	switch {
	case err == nil:
		t.spout.errors = 0
		t.setRunning()
		return true, nil
	case is[*panicError](err):
		return false, err
	}
	t.waitAfter(err)
	t.x.pause(t.spout.retryAt - t.x.now)
	return false, nil
}

// recoverSpout starts a spout afresh after a panic. Its open trees are dropped: it resumes from its positions.
func (t *Task) recoverSpout(err error) {
	switch {
	case is[*panicError](err):
		t.startTrees()
		t.restartAfter(err)
	case err != nil:
		t.noteError(err)
	}
}

// stopSpouts hands the spouts what is already known, so that the positions saved last are as far on as can be.
func (x *executor) stopSpouts(saver *positionSaver) {
	for _, t := range slices.Backward(x.tasks) {
		if !t.opened {
			continue
		}
		if err := t.deliverOutcomes(); err != nil {
			t.noteError(err)
			t.spout.sought = false
		}
		if t.spout.active {
			if err := guarded(t.instance.Deactivate); err != nil {
				t.noteError(err)
			}
		}
	}
	saver.collect(never)
	for _, t := range x.tasks {
		t.close()
		x.engine.acker.retire(t.spout.source)
	}
	saver.close()
}
