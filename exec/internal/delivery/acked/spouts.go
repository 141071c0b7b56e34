package acked

import (
	"container/heap"
	"math/rand/v2"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// Once maxDelayed failed tuples await their replay, the spout is asked for no more. While none passes it is only delayedStep at first,
// and that many more at each slow retry: an outage should cause few replays, but a long run of bad tuples must be got past.
const delayedStep, maxDelayed = 16 << 10, 256 << 10

// replayStep has replays that are due at about one time made together, which is much cheaper.
const replayStep = 20 * time.Millisecond

// spouts opens a tree for each tracked emit, and tells the spout how it ended.
type spouts struct {
	executor
	saver *positionSaver
}

// tracker is one instance's trees.
type tracker struct {
	source, next uint64
	// staged has the trees that the acker has not been told of. The rows of the first routed of them have been routed.
	staged   []acker.Opening
	routed   int
	outcomes acker.Outcomes
	records  records
	// ended means that the spout has reached its end, and has emitted only replays since.
	ended bool
	// failingSince is when outcomes last began to be only failures, or 0 if some of the latest were acks.
	failingSince time.Duration
	// Replays back off by delaying the call of Fail. Overtaken counts those among them that wait only until the spout has ended.
	delayed   delayedFails
	overtaken int
}

func newSpouts(x *task.Executor) *spouts {
	return &spouts{executor: executor{x}, saver: newPositionSaver(x)}
}

func trackerOf(s *task.Spout) *tracker { return s.Tracker.(*tracker) }

func (x *spouts) Start(s *task.Spout) {
	if before := x.Task(s.ID).Spout; before != nil {
		x.Shared.Acker.Retire(trackerOf(before).source)
	}
	s.Tracker = &tracker{source: tuple.NewSource(s.ID, rand.Uint64())}
	x.Shared.Acker.Register(trackerOf(s).source, x.Component, x.Wake)
}

func (x *spouts) Turn() bool {
	x.saver.collect(x.Now)
	return true
}

func (x *spouts) Tag(s *task.Spout, tags []task.Tag, id uint64, tracked bool) []task.Tag {
	if !tracked {
		return tags
	} else if !x.Shared.Settings.Acking {
		s.AckLater(id)
		return tags
	}
	t := trackerOf(s)
	tree := task.Tag{Source: t.source, Sequence: t.next}
	if t.records.len() > 0 || s.Settings.MaxAttempts <= 1 {
		record, replay := t.records.get(id)
		tree.Source, t.ended = tree.Source|uint64(record.Mark(s.Settings.MaxAttempts)), t.ended && replay
	}
	t.staged, t.next, s.Pending = append(t.staged, acker.Opening{ID: id}), t.next+1, s.Pending+1
	return append(tags, tree)
}

// Sent opens trees before their tuples can leave, so that no ack comes first. A tree's tag is its row's first.
func (x *spouts) Sent(runs []dataflow.Staged) {
	first := 0
	for i := range runs {
		if runs[i].Count == 0 {
			continue
		}
		if tag := runs[first].Tag; acker.IsRequest(tag) {
			x.ReportSent(runs[first : i+1])
		} else if tag.Source != 0 && !task.IsTrace(tag) {
			t := trackerOf(x.Task(tuple.SourceTask(tag.Source)).Spout)
			t.staged[t.routed].XOR, t.routed = runs[i].IDs, t.routed+1
		}
		first = i + 1
	}
	for _, spout := range x.Tasks {
		if spout.Spout == nil {
			continue
		} else if t := trackerOf(spout.Spout); t.routed > 0 {
			x.Shared.Acker.Open(t.source, t.staged[:t.routed])
			t.staged, t.routed = t.staged[:copy(t.staged, t.staged[t.routed:])], 0
		}
	}
}

func (x *spouts) Collect(s *task.Spout) {
	t := trackerOf(s)
	t.ended = s.Exhausted || t.ended && t.records.len() > 0
	t.outcomes = x.Shared.Acker.Collect(t.source, t.outcomes)
	if (len(s.Instant) > 0 || x.RejectsDue()) && x.StoreRejects() {
		t.outcomes.Acked, s.Instant = append(t.outcomes.Acked, s.Instant...), s.Instant[:0]
	}
	for _, opened := range t.outcomes.Opened {
		s.Latencies.Add(s.Now() - opened)
	}
	for _, id := range t.outcomes.Acked {
		if s.Acked(id); t.records.mayHave(id) {
			t.records.remove(id)
		}
	}
	for _, failed := range t.outcomes.Failed {
		t.noteFailure(s, failed)
	}
	if t.ended && t.overtaken > 0 {
		t.hurry()
	}
	// An inactive spout replays nothing, so there is nothing to space out.
	for len(t.delayed) > 0 && (t.delayed[0].due <= x.Now || !s.Active) {
		due := heap.Pop(&t.delayed).(delayedFail)
		if s.Failed(due.info); due.overtaken {
			t.overtaken--
		}
	}
	if len(t.outcomes.Acked) > 0 {
		t.failingSince = 0
	} else if len(t.outcomes.Failed) > 0 && t.failingSince == 0 {
		t.failingSince = x.Now
	}
	s.Throttled = len(t.delayed) >= maxDelayed ||
		t.failingSince != 0 && len(t.delayed)/delayedStep > int((x.Now-t.failingSince)/failure.SlowestRetry)
}

// noteFailure puts a failed tuple on the failed stream at once, and tells the spout when its replay is due.
func (t *tracker) noteFailure(s *task.Spout, failed acker.Failed) {
	if t.records.len() >= acker.MaxOpen {
		t.records = records{} // the spout does not replay under the same ids
	}
	record, _ := t.records.get(failed.ID)
	cause := failed.Cause
	delay := record.Note(cause, s.Settings.Timeout, t.ended)
	t.records.put(failed.ID, record)
	info := s.Recall(failed.ID)
	info.Failure = task.TreeFailure{Reason: cause.Reason.String(), Component: cause.Component, Cause: cause.Message, Attempt: record.Failures}
	if s.ReportFailure(info); delay == 0 || record.Overtaken && t.ended {
		s.Failed(info)
		return
	}
	heap.Push(&t.delayed, delayedFail{info, (s.Exec.Now + delay).Truncate(replayStep), record.Overtaken})
	if record.Overtaken {
		t.overtaken++
	}
}

// hurry makes the replays of overtaken tuples due.
func (t *tracker) hurry() {
	for i := range t.delayed {
		if d := &t.delayed[i]; d.overtaken {
			d.due, d.overtaken = 0, false
		}
	}
	t.overtaken = 0
	heap.Init(&t.delayed)
}

func (x *spouts) Positions(s *task.Spout) (conf.Positions, error) { return x.saver.load(s.Task) }

func (x *spouts) Rest(status dataflow.Status) (_ dataflow.Status, until time.Duration) {
	until = x.saver.next
	for _, spout := range x.Tasks {
		t := trackerOf(spout.Spout)
		if len(spout.Spout.Instant) > 0 || x.Shared.Acker.Finished(t.source) {
			return status, 0
		} else if len(t.delayed) > 0 {
			until = min(until, t.delayed[0].due)
		}
	}
	if status.Ended {
		x.SendEnd()
	}
	return status, until
}

func (x *spouts) Stop(closeSpouts func()) {
	x.saver.collect(never)
	closeSpouts()
	for _, t := range x.Tasks {
		x.Shared.Acker.Retire(trackerOf(t.Spout).source)
	}
	x.saver.close()
}

type delayedFail struct {
	info      task.SpoutInfo
	due       time.Duration
	overtaken bool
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
