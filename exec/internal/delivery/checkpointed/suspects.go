package checkpointed

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/stats"
)

// suspects is an executor's side of the inputs that spoiled earlier attempts, because what they did could not be undone.
type suspects struct {
	byBolt map[string]failure.Suspects
	// metIn is the last transaction that had one of them.
	metIn uint64

	// mu guards underWay, which is the input of a bolt that has suspects, for the sweep.
	mu       sync.Mutex
	underWay underWay
}

type underWay struct {
	part        *Part
	fingerprint uint64
	streak      []uint64
	passedAny   bool
}

// findings is what one task has seen of such failures in this attempt.
type findings struct {
	*Part
	x      *bolts
	failed failure.Suspects
	// streak holds the inputs that have failed in a row, while the count of those acked has been ackedAtStreak.
	streak        []uint64
	ackedAtStreak uint64
}

// Judge spoils the transaction. Only an input that failed on its own gets a strike.
func (x *bolts) Judge(t *task.Task, failures []task.Failure) {
	guilty := 0
	for i := range failures {
		if !failures[i].Innocent {
			guilty++
		}
	}
	for i := range failures {
		f := &failures[i]
		if !task.OnlyRequests(f.Tags) {
			Of(t).findings.accuse(f, guilty == 1 && !f.Innocent)
		}
		t.Fail(f, failure.OnNobody)
	}
}

func (fs *findings) accuse(f *task.Failure, alone bool) {
	if fs.x.spoil(fs.Task, f.Err); fs.failed == nil {
		fs.failed = failure.Suspects{}
	}
	fingerprint := failure.Fingerprint(f.Encoded)
	if _, known := fs.failed[fingerprint]; alone && !task.Is[*task.UnavailableError](f.Err) && !task.Is[task.BlamelessError](f.Err) {
		fs.failed[fingerprint] = failure.Suspect{Strikes: 1, Cause: task.Clipped(f.Err.Error())}
		if fs.streak = append(fs.streakNow(), fingerprint); len(fs.streak) == failure.ManyTuples {
			fs.SetState(stats.TaskFailing) // the rest of the transaction may be slow to fail
		}
	} else if !known {
		fs.failed[fingerprint] = failure.Suspect{}
	}
}

// streakNow returns the inputs that have failed since the task last passed one.
func (fs *findings) streakNow() []uint64 {
	if fs.ackedAtStreak != fs.Counts.Acked {
		fs.streak, fs.ackedAtStreak = nil, fs.Counts.Acked
	}
	return fs.streak
}

func (fs *findings) passedAny() bool { return fs.Counts.Acked != fs.Inherited.Acked }

func (fs *findings) Attend() time.Duration {
	fs.noteRecovery()
	return never
}

// noteRecovery ends the state of failing once the task has passed a tuple, or set aside all that failed.
func (fs *findings) noteRecovery() {
	if fs.Task.State() == stats.TaskFailing && !fs.retries.queue.Outage() && len(fs.streakNow()) == 0 &&
		(fs.passedAny() || fs.Counts.Rejected != fs.Inherited.Rejected) {
		fs.SetState(stats.TaskRunning)
	}
}

func (fs *findings) Alert() bool                     { return fs.x.suspects.byBolt[fs.Component.ID] != nil }
func (fs *findings) Inspect(*task.Cursor, bool) bool { return fs.Alert() }

// Around tries a suspect alone, and sets aside one that has no attempt left.
func (fs *findings) Around(process func()) {
	s := &fs.x.suspects
	if !fs.Alert() {
		process()
		return
	}
	fingerprint := failure.Fingerprint(fs.Encoded())
	record, suspected := s.byBolt[fs.Component.ID][fingerprint]
	if suspected {
		s.metIn = fs.x.number
		fs.x.delivery.history.meet(fs.Component.ID, fingerprint, s.metIn)
	}
	if record.Strikes >= fs.Settings.MaxAttempts {
		fs.streak = append(fs.streakNow(), fingerprint)
		fs.Conclude(&task.RejectError{Err: fmt.Errorf("it failed on its last attempt: %w", errors.New(record.Cause))})
		return
	}
	defer s.show(s.show(underWay{fs.Part, fingerprint, fs.streakNow(), fs.passedAny()}))
	if suspected {
		fs.Isolate(process)
	} else {
		process()
	}
}

func (s *suspects) show(u underWay) (before underWay) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, s.underWay = s.underWay, u
	return before
}

// rollBackIfSpoiled is called now and then, and with complete set when the transaction has no more input.
// Tuples are tried until then, so that one rollback finds all the bad ones, and shows whether any pass after them.
func (x *bolts) rollBackIfSpoiled(complete bool) {
	trying := func(p *Part) bool { return p.findings.failed != nil && p.Opened() }
	if x.spoiled == nil || x.rolledBack || !complete && !x.attempt.over() && slices.ContainsFunc(x.parts, trying) {
		return
	}
	history := &x.delivery.history
	failures, pause := history.count()+1, time.Duration(0)
	for _, p := range x.parts {
		if p.findings.failed == nil {
			continue
		}
		found := failure.Findings{Failed: p.findings.failed, Streak: p.findings.streakNow(), PassedAny: p.findings.passedAny(),
			Ended: complete && !x.arrived.Has(txn.Unended|txn.Lagging) && x.senders > 0}
		if history.accuse(x.attempt.stored.Load(), x.number, p.Component.ID, found) {
			p.SetState(stats.TaskFailing)
		}
		if len(found.Streak) > 0 && failures < p.Settings.MaxAttempts {
			pause = failure.Backoff(2*failures + 2) // it may be an outage that few tuples have met so far
		}
	}
	x.rollBack(pause)
}

// forgetSuspects does so once they have all committed, and a whole transaction has had none. A replay that is watched
// is slow, so there is a bound for those that go to another worker, and for new tuples that only look the same.
func (x *bolts) forgetSuspects() {
	a, stored := x.attempt, x.attempt.stored.Load()
	if x.suspects.byBolt == nil || stored <= a.terms.Load().Base {
		return
	}
	open := func(p *Part) bool { return x.delivery.history.suspects(stored, p.Component.ID) }
	if x.number > a.watchThrough || x.number > x.suspects.metIn+1 && !slices.ContainsFunc(x.parts, open) {
		x.suspects.byBolt = nil
	}
}

// giveUp rolls back for an executor that is stuck in a call. If it is not known on which input, the next attempt watches each.
func (x *bolts) giveUp() {
	x.suspects.mu.Lock()
	culprit := x.suspects.underWay
	x.suspects.mu.Unlock()
	var t *task.Task
	x.UnderWay(func(in *task.Task, _ *dataflow.Batch, _ int) { t = in })
	found := failure.Findings{Failed: failure.Suspects{}, PassedAny: t.Report().Acked != t.Inherited.Acked}
	if culprit.part != nil && culprit.part.Task == t {
		strikes := (t.Settings.MaxAttempts + 1) / 2 // each hang costs a whole time-out
		found.Streak, found.PassedAny = append(slices.Clone(culprit.streak), culprit.fingerprint), culprit.passedAny
		found.Failed[culprit.fingerprint] = failure.Suspect{Strikes: strikes, Cause: t.ErrStuck().Error()}
	}
	x.delivery.history.accuse(x.attempt.stored.Load(), x.attempt.called.Load(), t.Component.ID, found)
	t.Log.Error(t.PublishError(t.ErrStuck()))
	x.attempt.rollBack(fmt.Sprintf("bolt %q: %v", t.Component.ID, t.ErrStuck()), 0)
}
