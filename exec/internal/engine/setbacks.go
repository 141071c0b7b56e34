package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/txn"
)

// setbacks is what a worker remembers of the attempts since the last commit.
type setbacks struct {
	mu       sync.Mutex
	base     uint64
	attempts int
	suspects map[string]txn.Suspects
	// paused holds, by purpose, why transactions cannot go on.
	paused map[string]string
}

// begin notes a new attempt, and returns its suspects.
func (s *setbacks) begin(base uint64) map[string]txn.Suspects {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.attempts++; base != s.base || s.suspects == nil {
		s.base, s.attempts, s.suspects = base, 0, map[string]txn.Suspects{}
	}
	return maps.Clone(s.suspects)
}

func (s *setbacks) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.attempts
}

// accuse adds to a component's suspects. Base is the last commit that the accuser knew of.
func (s *setbacks) accuse(base uint64, component string, found txn.Findings) (outage bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if base > s.base {
		s.base, s.attempts, s.suspects = base, 0, map[string]txn.Suspects{}
	}
	s.suspects[component], outage = s.suspects[component].After(found)
	return outage
}

func (s *setbacks) pause(purpose, reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused == nil {
		s.paused = map[string]string{}
	}
	if s.paused[purpose] = reason; reason == "" {
		delete(s.paused, purpose)
	}
}

func (s *setbacks) addTo(r *conf.Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.paused) > 0 {
		r.Paused = clipped(s.paused[slices.Min(slices.Collect(maps.Keys(s.paused)))])
	}
}

// spoil notes a failure in a transaction. No barrier crosses the executor from now on, and it will soon roll back.
func (t *Task) spoil(err error) {
	if x := t.x; x.spoiled == nil && !x.stopping() {
		x.spoiled = fmt.Errorf("%s %q: %w", t.component.Kind, t.component.ID, err)
	}
}

// accuse spoils the transaction for inputs that failed. Only one that failed on its own gets a strike.
func (t *Task) accuse(h *hold, err error, alone bool) {
	t.spoil(err)
	if t.found == nil {
		t.found = txn.Suspects{}
	}
	fingerprint := txn.Fingerprint(h.encoded)
	if _, known := t.found[fingerprint]; alone && !is[*UnavailableError](err) && !is[spoilingError](err) {
		t.found[fingerprint] = txn.Suspect{Strikes: 1, Cause: clipped(err.Error())}
		if t.streak = append(t.streakNow(), fingerprint); len(t.streak) == txn.ManyTuples {
			t.setState(conf.TaskFailing) // the rest of the transaction may be slow to fail
		}
	} else if !known {
		t.found[fingerprint] = txn.Suspect{}
	}
}

// streakNow returns the inputs that have failed since the task last passed one.
func (t *Task) streakNow() []uint64 {
	if t.ackedAtStreak != t.counts.Acked {
		t.streak, t.ackedAtStreak = nil, t.counts.Acked
	}
	return t.streak
}

// rollBackIfSpoiled is called now and then, and with complete set when the transaction has no more input.
// Tuples are tried until then, so that one rollback finds all the bad ones, and shows whether any pass after them.
func (x *executor) rollBackIfSpoiled(complete bool) {
	trying := func(t *Task) bool { return t.found != nil && t.opened }
	if x.spoiled == nil || x.accused || !complete && !x.attempt.over() && slices.ContainsFunc(x.tasks, trying) {
		return
	}
	x.accused = true
	failures := x.engine.setbacks.count() + 1
	pause := backoff(failures + 1)
	for _, t := range x.tasks {
		if t.found == nil {
			continue
		}
		found := txn.Findings{Failed: t.found, Streak: t.streakNow(), PassedAny: t.passedAny()}
		if x.engine.setbacks.accuse(x.attempt.stored.Load(), t.component.ID, found) {
			t.setState(conf.TaskFailing)
		}
		if len(found.Streak) > 0 && failures < t.settings.MaxAttempts {
			pause = backoff(2*failures + 2) // it may be an outage that few tuples have met so far
		}
	}
	if !x.attempt.over() {
		x.attempt.rollBack(x.spoiled.Error(), pause)
	}
}

func (t *Task) passedAny() bool { return t.counts.Acked != t.ackedAtStart }

// suspected looks the input under way up among those that spoiled earlier attempts. It returns a verdict for one with no attempt left.
func (t *Task) suspected() (suspect bool, verdict error) {
	suspects := t.x.suspects[t.component.ID]
	if suspects == nil {
		return false, nil
	}
	fingerprint := txn.Fingerprint(t.encodedInput())
	record, suspect := suspects[fingerprint]
	if suspect {
		t.x.metSuspect = t.x.number
	}
	if record.Strikes >= t.settings.MaxAttempts {
		t.streak = append(t.streakNow(), fingerprint)
		verdict = &RejectError{fmt.Errorf("it failed on its last attempt: %w", errors.New(record.Cause))}
	}
	return suspect, verdict
}

// forgetSuspects does so once the attempt has committed, and a whole transaction has had none. A replay that is watched
// is slow, and may need several. The bound is for new tuples that only look the same.
func (x *executor) forgetSuspects() {
	const most = 16
	if x.suspects == nil {
		return
	}
	if base := x.attempt.terms.Load().Base; x.attempt.stored.Load() > base && x.number > min(x.metSuspect+1, base+most) {
		x.suspects = nil
	}
}

// effects changes whenever the task does something that only a rollback can undo.
func (t *Task) effects() uint64 { return t.counts.Emitted + t.scope.Touches }

// underWay is the input of a watched task, for the keeper.
type underWay struct {
	task        *Task
	fingerprint uint64
	streak      []uint64
}

// giveUp rolls back for an executor that is stuck in a call. If it is not known on which input, the next attempt watches each.
func (x *executor) giveUp(a *attempt) {
	x.mu.Lock()
	culprit, t := x.underWay, cmp.Or(x.underWay.task, x.tasks[0])
	passedAny := x.published.tasks[t.index].Acked != t.ackedAtStart
	x.mu.Unlock()
	found, accused := txn.Findings{Failed: txn.Suspects{}, PassedAny: passedAny}, x.tasks
	if culprit.task != nil {
		strikes := (t.settings.MaxAttempts + 1) / 2 // each hang costs a whole time-out
		found.Streak = append(slices.Clone(culprit.streak), culprit.fingerprint)
		found.Failed[culprit.fingerprint], accused = txn.Suspect{Strikes: strikes, Cause: t.errStuck().Error()}, []*Task{t}
	}
	for _, t := range accused {
		x.engine.setbacks.accuse(a.stored.Load(), t.component.ID, found)
	}
	t.log.Error(t.publishError(t.errStuck()).Message)
	a.rollBack(fmt.Sprintf("bolt %q: %v", t.component.ID, t.errStuck()), 0)
}

func (x *executor) watch(u underWay) (before underWay) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if before, x.underWay = x.underWay, u; u.task != nil {
		x.published.tasks[u.task.index].Counts = u.task.counts
	}
	return before
}
