package engine

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/tuple"
)

// stuckAfter is how long a task has had an input before a trace says so.
const stuckAfter = time.Second

// tracedHop is an input of a traced tree. Such a tree has one more root, which sends its tuples the long way.
type tracedHop struct {
	conf.Hop
	began time.Duration
}

// traced returns the anchors that mark traced trees, or nil. They are the last.
func (x *executor) traced() []tuple.Root {
	if len(x.tracers) > 0 {
		if i := slices.IndexFunc(x.anchors, route.IsTrace); i >= 0 {
			return x.anchors[i:]
		}
	}
	return nil
}

func (x *executor) tellTracers(event conf.Event) {
	for _, w := range x.tracers {
		w.tell(event)
	}
}

// sendSampled is send for a spout's stream that is watched.
func (s *Stream) sendSampled(encoded []byte, task int) (xor uint64, err error) {
	x, now := s.x, s.x.engine.now()
	for _, w := range s.taps {
		if !w.Trace || now < time.Duration(w.due.Load()) {
			continue
		}
		if root := tuple.New(s.schema, s.task.id, string(encoded)); w.passes(root) && w.take(now) {
			tree := rand.Uint64()>>12 | 1 // a browser's numbers hold it
			w.tell(conf.Event{Sent: &conf.Sent{Tree: tree, From: s.task.id, Root: s.tapped(root)}})
			defer x.anchor(x.anchors)
			x.anchor(append(slices.Clone(x.anchors), route.TraceRoot(tree)))
			break
		}
	}
	return s.send(encoded, task)
}

// traceEmit follows each emit that takes the long way while a trace is on.
func (s *Stream) traceEmit() {
	for _, root := range s.x.anchors {
		if route.IsTrace(root) {
			s.x.tellTracers(conf.Event{Sent: &conf.Sent{Tree: root.Sequence, Time: time.Now().UTC(), From: s.task.id, To: s.task.SentTo()}})
		}
	}
}

// beginHops tells of the input under way, once for each traced tree that it is in.
func (t *Task) beginHops() (hops []*tracedHop) {
	if len(t.x.tracers) == 0 {
		return nil
	}
	for _, root := range t.x.anchors {
		if route.IsTrace(root) {
			hop := &tracedHop{began: t.x.engine.now(), Hop: conf.Hop{Tree: root.Sequence, ID: rand.Uint64() >> 12, Component: t.component.ID, Task: t.id,
				From: t.Sender(), Tuple: shown(t.inputTuple()), Began: time.Now().UTC(), Outcome: conf.HopProcessing}}
			hops = append(hops, hop)
			t.x.tellTracers(conf.Event{Hop: new(hop.Hop)})
		}
	}
	return hops
}

func (t *Task) inputTuple() tuple.Tuple {
	in := t.inputRoute()
	return tuple.New(t.inputs[in.Input], int(in.From), t.encodedInput())
}

// leaveHops follows the conclusion of an input. If that has no outcome yet, it is held.
func (t *Task) leaveHops(hops []*tracedHop) {
	for _, hop := range hops {
		if hop.Open() {
			hop.Outcome = conf.HopHeld
			t.x.tellTracers(conf.Event{Hop: new(hop.Hop)})
		}
	}
}

// endHops tells how a held input ended.
func (t *Task) endHops(h *hold, outcome string, cause error) {
	for _, hop := range h.hops {
		hop.Outcome, hop.Settled = outcome, t.x.engine.now()-hop.began
		if hop.Execute == 0 { // it is settled within Process
			hop.Execute = hop.Settled
		}
		if cause != nil {
			hop.Cause = clipped(cause.Error())
		}
		t.x.tellTracers(conf.Event{Hop: new(hop.Hop)})
	}
	h.hops = nil
}

// findStuck looks at the calls that have not returned, and wakes the other executors to look at what they have.
func (e *Engine) findStuck(w *watcher) {
	for _, x := range e.view.Load().executors {
		if x.component.Kind != conf.Bolt {
			continue
		}
		if since := time.Duration(x.busySince.Load()); since != 0 && e.now()-since >= stuckAfter {
			w.tell(conf.Event{Stuck: x.stuckCall(e.now() - since)})
		}
		signal(x.wake)
	}
}

// stuckCall knows only the run that the executor is in, so it names the tuple only if that has no other.
func (x *executor) stuckCall(length time.Duration) *conf.Stuck {
	x.mu.Lock()
	defer x.mu.Unlock()
	t := x.guess().task
	stuck := &conf.Stuck{Component: t.component.ID, Task: t.id, For: length, State: conf.HopProcessing}
	if x.current.batch == nil {
		return stuck
	}
	data, at := tuple.Reader{Rest: x.current.batch.Data}, int(x.runIndex.Load())
	for i, run := range x.current.batch.Runs {
		if i >= at && run.Count > 0 {
			if run.Count == 1 {
				stuck.Tuple = shown(tuple.New(t.inputs[run.Input], int(run.From), data.Text()))
			}
			break
		}
		for range run.Count {
			data.Text()
		}
	}
	return stuck
}

// tellOfStuck names, once a second, each task's oldest held input and an input that waits for the outside world.
func (x *executor) tellOfStuck() {
	if len(x.tracers) == 0 || x.now < x.nextStuck {
		return
	}
	x.nextStuck = x.now + stuckAfter/2
	for _, t := range x.tasks {
		stuck := conf.Stuck{Component: t.component.ID, Task: t.id, State: conf.HopHeld, Held: t.holds.count()}
		var oldest *hold
		for i := range t.holds.slots {
			if h := &t.holds.slots[i]; h.serial != 0 && (oldest == nil || h.serial < oldest.serial) {
				oldest = h
			}
		}
		if t.processing && t.state == conf.TaskWaiting {
			stuck.State, stuck.For, stuck.Tuple = conf.HopProcessing, x.now-t.waitingSince, shown(t.inputTuple())
		} else if oldest != nil {
			stuck.For, stuck.Tuple = x.now-x.stalled-oldest.since, shown(t.tupleOf(oldest))
		}
		if stuck.For >= stuckAfter {
			x.tellTracers(conf.Event{Stuck: &stuck})
		}
	}
}
