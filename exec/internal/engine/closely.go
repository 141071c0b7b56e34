package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/blackbox"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/tuple"
)

// processClosely takes one tuple the long way, through every task fused below its own. That is for a tuple
// that hooks watch, for one under suspicion, and for one each pulse, which is timed.
func (x *executor) processClosely() {
	if x.observed {
		x.look()
	}
	x.nextSample = x.now + pulsePeriod
	x.setClosely(true)
	defer x.setClosely(false)
	t, encoded := x.task(int(x.route.To)), x.step()
	if t.fused == nil {
		if !t.stopCircling() {
			t.processClosely()
		}
		return
	}
	// Only a resent tuple comes to a fused task in a batch.
	t.fused.pass(encoded)
	x.xor ^= tuple.Edge(x.seed)
}

func (t *Task) processClosely() {
	x := t.x
	mark := acker.MarkOf(x.anchors)
	if acker.Condemned(mark, t.component.ID, t.encodedInput()) {
		t.begin()
		t.conclude(&RejectError{fmt.Errorf("it hung the bolt: %w", t.errStuck())})
		return
	}
	if box := x.engine.Box; box.Watching() {
		fingerprint := xxh3.HashStringSeed(t.encodedInput(), xxh3.HashString(t.component.ID))
		if !t.admit(box.Strikes(fingerprint)) {
			return
		}
		if box.Strikes(fingerprint) > 0 {
			mark |= acker.Alone
		}
		defer box.Note(x.First, box.Note(x.First, fingerprint))
	}
	if x.suspects[t.component.ID] != nil {
		suspect, verdict := t.suspected()
		if verdict != nil {
			t.begin()
			t.conclude(verdict)
			return
		}
		if suspect {
			mark |= acker.Alone
		}
		defer x.watch(x.watch(underWay{t, txn.Fingerprint(t.encodedInput()), t.streakNow()}))
	}
	t.alone, t.watched = mark&acker.Alone != 0, true
	defer func() { t.alone, t.watched = false, false }()
	if t.alone {
		t.flushHeld()
		defer x.suspect(x.suspect(t.suspicion()))
		defer t.flushHeld()
	}
	if !t.opened {
		return // the executor is stopping
	}
	t.begin()
	t.effectsBefore = t.effects()
	hops := t.beginHops()
	defer t.leaveHops(hops)
	began, notOurs := x.engine.now(), x.stalled+x.timed
	t.began, t.hops = began-x.stalled, hops
	defer func() { t.began, t.hops = 0, nil }()
	err := t.callProcess()
	took := x.engine.now() - began - (x.stalled + x.timed - notOurs)
	x.timed, t.timed = x.timed+took, t.timed+took
	t.latencies.add(took)
	for _, hop := range hops {
		hop.Execute = took
	}
	if t.observed {
		info := BoltInfo{Task: t.id, Tuple: t.inputTuple(), Latency: took, Err: err}
		t.tell(func(h TaskHook) { h.BoltExecute(info) })
	}
	t.conclude(err)
}

// admit reports whether to try an input that was under way when the process died that many times. It first
// pauses for a random time, so that an innocent one is not under way at the next crash too.
func (t *Task) admit(strikes int) bool {
	if strikes >= max(t.settings.MaxAttempts-blackbox.BlindCrashes, 1) && (len(t.x.anchors) > 0 || t.x.engine.transactional) {
		t.begin()
		t.conclude(&RejectError{errors.New("the worker's process died each time that the bolt had it; the worker's log says how")})
		return false
	}
	if strikes > 0 {
		t.x.pause(rand.N(time.Second))
	}
	return true
}

// flushHeld has the bolt finish what it holds, so that a suspect shares its batch with nothing.
func (t *Task) flushHeld() {
	if t.holds.count() > 0 {
		defer t.x.anchor(t.x.anchors)
		t.x.anchor(nil)
		_ = t.flushBolt(FlushIdle)
	}
}

// histogram is written by a task's executor and read by reports.
type histogram [conf.LatencyBuckets]atomic.Uint64

func (h *histogram) add(d time.Duration) { h[conf.LatencyBucket(d)].Add(1) }

func (h *histogram) read() (all conf.Latencies) {
	for bucket := range h {
		if count := h[bucket].Load(); count > 0 {
			if all == nil {
				all = conf.Latencies{}
			}
			all[bucket] = count
		}
	}
	return all
}
