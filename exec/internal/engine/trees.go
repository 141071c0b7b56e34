package engine

import (
	"container/heap"
	"math/rand/v2"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/tuple"
)

// trees is a spout's side of acking.
type trees struct {
	source, next uint64
	opening      []acker.Opening
	// pending counts emits for which the spout has had neither Ack nor Fail.
	pending  int
	outcomes acker.Outcomes
	// instant holds ids that need no tree. They are acked after Next has returned.
	instant []uint64
	// failures counts, by id, failures since the last ack. Replays back off by delaying the call of Fail.
	failures map[uint64]int
	delayed  delayedFails
}

type delayedFail struct {
	acker.Failed
	due time.Duration
}

type delayedFails []delayedFail

func (d delayedFails) Len() int           { return len(d) }
func (d delayedFails) Less(i, j int) bool { return d[i].due < d[j].due }
func (d delayedFails) Swap(i, j int)      { d[i], d[j] = d[j], d[i] }
func (d *delayedFails) Push(f any)        { *d = append(*d, f.(delayedFail)) }
func (d *delayedFails) Pop() any {
	last := (*d)[len(*d)-1]
	*d = (*d)[:len(*d)-1]
	return last
}

func (s *trees) nextReplay() time.Duration {
	if len(s.delayed) == 0 {
		return never
	}
	return s.delayed[0].due
}

// startTrees gives the task a new source, so that nothing of an earlier instance reaches the next.
func (t *Task) startTrees() {
	x := t.x
	x.outboxMu.Lock()
	defer x.outboxMu.Unlock()
	if t.spout != nil {
		x.flush()
		x.engine.acker.retire(t.spout.source)
	}
	t.spout = &spoutTask{trees: trees{source: tuple.NewSource(t.id, rand.Uint64()), failures: map[uint64]int{}}}
	x.engine.acker.register(t.spout.source, x.component.ID, x.wake)
}

// AckLater has the spout's Ack called once Next has returned, and what the task set aside is stored.
func (t *Task) AckLater(id uint64) {
	t.spout.instant = append(t.spout.instant, id)
	t.spout.pending++
}

// deliverOutcomes calls Ack and Fail, and returns only a panic.
func (t *Task) deliverOutcomes() (err error) {
	defer caught(&err)
	s, x := t.spout, t.x
	if !t.opened {
		return nil
	}
	s.outcomes = x.engine.acker.collect(s.source, s.outcomes)
	if (len(s.instant) > 0 || x.rejects.due(x.now)) && x.storeRejects() {
		s.outcomes.Acked, s.instant = append(s.outcomes.Acked, s.instant...), s.instant[:0]
	}
	for _, id := range s.outcomes.Acked {
		if len(s.failures) > 0 {
			delete(s.failures, id)
		}
		s.pending--
		if t.counts.Acked++; t.debug {
			t.log.Info("ack", "id", id)
		}
		t.instance.Ack(id)
	}
	for _, failed := range s.outcomes.Failed {
		if delay := s.replayDelay(failed); delay > 0 {
			heap.Push(&s.delayed, delayedFail{Failed: failed, due: x.now + delay})
		} else {
			t.failTree(failed)
		}
	}
	// An inactive spout replays nothing, so there is nothing to space out.
	for len(s.delayed) > 0 && (s.delayed[0].due <= x.now || !s.active) {
		t.failTree(heap.Pop(&s.delayed).(delayedFail).Failed)
	}
	return nil
}

// replayDelay is nothing at first, and grows with each failure of the same id.
func (s *trees) replayDelay(failed acker.Failed) time.Duration {
	if failed.Cause.Reason == acker.Lost {
		return 0
	}
	if len(s.failures) >= acker.MaxOpen {
		clear(s.failures) // the spout does not replay under the same ids
	}
	if s.failures[failed.ID]++; s.failures[failed.ID] == 1 {
		return 0
	}
	return backoff(2 * (s.failures[failed.ID] - 1))
}

func (t *Task) failTree(failed acker.Failed) {
	t.spout.pending--
	t.spout.exhausted = false
	if t.counts.Failed++; t.debug {
		t.log.Info("fail", "id", failed.ID, "reason", failed.Cause.Reason.String(), "in", failed.Cause.Component, "cause", failed.Cause.Message)
	}
	t.instance.Fail(failed.ID)
}

// waitAfter puts off a spout's next call after an error.
func (t *Task) waitAfter(err error) {
	t.x.look()
	t.spout.errors++
	t.spout.retryAt = t.x.now + backoff(t.spout.errors)
	t.noteError(err)
	t.setState(conf.TaskWaiting)
}

func (t *Task) setRunning() { t.setState(conf.TaskRunning) }
