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
	// records is by id, for those that have failed since their last ack.
	records map[uint64]acker.Record
	// Replays back off by delaying the call of Fail.
	delayed delayedFails
	// failed is the stream of that name, if anything reads it. Only then, or for hooks, are emits kept, by id.
	failed *Stream
	kept   map[uint64][]keptEmit
}

// maxDelayed is how many failed tuples may await their replay before the spout is asked for no more.
const maxDelayed = 16 << 10

type keptEmit struct {
	tuple tuple.Tuple
	at    time.Duration
}

type delayedFail struct {
	info SpoutInfo
	due  time.Duration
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
	t.spout = &spoutTask{trees: trees{source: tuple.NewSource(t.id, rand.Uint64()),
		records: map[uint64]acker.Record{}, kept: map[uint64][]keptEmit{}}}
	t.spout.partition, t.spout.saved = t.ownPartition(), conf.Positions{}
	if s := t.streams[conf.FailedStream]; s != nil && s.heard() {
		t.spout.failed = s
	}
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
	if s.desk != nil {
		s.desk.collect()
	}
	s.outcomes = x.engine.acker.collect(s.source, s.outcomes)
	if x.engine.transactional {
		s.outcomes.Acked = t.settledIDs(s.outcomes.Acked)
	} else if (len(s.instant) > 0 || x.rejects.due(x.now)) && x.storeRejects() {
		s.outcomes.Acked, s.instant = append(s.outcomes.Acked, s.instant...), s.instant[:0]
	}
	for _, opened := range s.outcomes.Opened {
		t.latencies.add(x.engine.now() - opened)
	}
	for _, id := range s.outcomes.Acked {
		s.pending--
		t.counts.Acked++
		t.instance.Ack(id)
		if len(s.records)+len(s.kept) > 0 {
			t.forgetAcked(id)
		}
	}
	for _, failed := range s.outcomes.Failed {
		t.noteFailure(failed)
	}
	// An inactive spout replays nothing, so there is nothing to space out.
	for len(s.delayed) > 0 && (s.delayed[0].due <= x.now || !s.active) {
		t.failTree(heap.Pop(&s.delayed).(delayedFail).info)
	}
	return nil
}

func (t *Task) markOf(id uint64) tuple.Mark {
	if len(t.spout.records) == 0 && t.settings.MaxAttempts > 1 {
		return 0
	}
	return t.spout.records[id].Mark(t.settings.MaxAttempts)
}

func (s *trees) remember(id uint64, emitted tuple.Tuple, now time.Duration) {
	s.kept[id] = append(s.kept[id], keptEmit{emitted, now})
}

// recall describes the oldest emit with an id, and forgets it.
func (t *Task) recall(id uint64) SpoutInfo {
	info, kept := SpoutInfo{Task: t.id, ID: id}, t.spout.kept
	if emits := kept[id]; len(emits) > 0 {
		info.Tuple, info.Latency = emits[0].tuple, t.x.engine.now()-emits[0].at
		if kept[id] = emits[1:]; len(emits) == 1 {
			delete(kept, id)
		}
	}
	return info
}

func (t *Task) forgetAcked(id uint64) {
	delete(t.spout.records, id)
	info := t.recall(id)
	t.tell(func(h TaskHook) { h.SpoutAck(info) })
}

// noteFailure puts a failed tuple on the failed stream at once, and tells the spout when its replay is due.
func (t *Task) noteFailure(failed acker.Failed) {
	s, cause := t.spout, failed.Cause
	if len(s.records) >= acker.MaxOpen {
		clear(s.records) // the spout does not replay under the same ids
	}
	record := s.records[failed.ID]
	delay := jittered(record.Note(cause, t.settings.Timeout))
	s.records[failed.ID] = record
	info := t.recall(failed.ID)
	info.Failure = Failure{Reason: cause.Reason.String(), Component: cause.Component, Cause: cause.Message, Attempt: record.Failures}
	if t.offerUnheard(conf.FailedStream, info.encodeFailure); s.failed != nil {
		s.failed.emitFailure(info)
	}
	if delay > 0 {
		heap.Push(&s.delayed, delayedFail{info: info, due: t.x.now + delay})
	} else {
		t.failTree(info)
	}
}

func (info SpoutInfo) encodeFailure() ([]byte, error) {
	var row tuple.Row
	f := info.Failure
	row.Any(info.ID).Text(info.Tuple.Source().Stream).Any(info.Tuple).Text(f.Reason).Text(f.Component).Text(f.Cause).Int(int64(f.Attempt))
	return row.Encoded()
}

// emitFailure is untracked: a failure on the failed stream must not come round again.
func (s *Stream) emitFailure(info SpoutInfo) {
	if encoded, err := info.encodeFailure(); err != nil {
		s.Refuse(err, info.Tuple.String(), nil)
	} else {
		s.EmitUntracked(encoded, 0)
	}
}

func (t *Task) failTree(info SpoutInfo) {
	t.spout.pending--
	t.spout.exhausted = false
	t.counts.Failed++
	t.instance.Fail(info.ID)
	t.tell(func(h TaskHook) { h.SpoutFail(info) })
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
