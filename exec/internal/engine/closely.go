package engine

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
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
		t.processClosely()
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
	if mark&acker.Alone != 0 {
		t.flushHeld()
		defer x.suspect(x.suspect(t.suspicion()))
		defer t.flushHeld()
	}
	if !t.opened {
		return // the executor is stopping
	}
	t.begin()
	began, notOurs := x.engine.now(), x.stalled+x.timed
	err := t.callProcess()
	took := x.engine.now() - began - (x.stalled + x.timed - notOurs)
	x.timed += took
	t.latencies.add(took)
	if t.observed {
		route := t.inputRoute()
		info := BoltInfo{Task: t.id, Tuple: tuple.New(t.inputs[route.Input], int(route.From), t.encodedInput()), Latency: took, Err: err}
		t.tell(func(h TaskHook) { h.BoltExecute(info) })
	}
	t.conclude(err)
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
