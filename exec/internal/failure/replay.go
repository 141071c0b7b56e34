package failure

import (
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/tuple"
)

// Only a spout sees all of a tuple's attempts, and only a bolt can tell a bad tuple from an outage.
// So the bolt's Judge puts a Blame on each failure, the spout adds those up in a Record,
// and the replay's Mark tells the bolts where it stands.

// The flags of a mark. Above them it may hold a Culprit.
const (
	// Retried means that the tree has failed before, so that another failure is no news.
	Retried tuple.Mark = 1 << iota
	// Alone asks bolts to keep the tree's tuples out of their batches.
	Alone
	// Last asks a bolt that fails one of the tree's tuples to set it aside.
	Last
	// Ended says that the tree's spout has nothing left but replays.
	Ended
	// Request marks the tree of a request, which is answered or failed and never replayed.
	Request
	culpritShift = 5
)

// Culprit stands for one input of a component or, if encoded is empty, for any. It is never 0, and fits in a mark.
func Culprit(component, encoded string) uint16 {
	return max(uint16(xxh3.HashStringSeed(encoded, xxh3.HashString(component)))>>1, 1)
}

// Condemned reports whether an input of a marked tree must be set aside untried, because it would hang.
func Condemned(mark tuple.Mark, component, encoded string) bool {
	culprit := uint16(mark >> culpritShift)
	return culprit != 0 && (culprit == Culprit(component, encoded) || culprit == Culprit(component, ""))
}

// MarkOf combines the flags of a tuple's trees, with the first culprit that any names.
func MarkOf(roots []tuple.Root) (mark tuple.Mark) {
	for _, root := range roots {
		if mark>>culpritShift == 0 {
			mark |= root.Mark()
		} else {
			mark |= root.Mark() & (1<<culpritShift - 1)
		}
	}
	return mark
}

// Record is the history of one spout tuple since it was first emitted. The zero Record has never failed.
type Record struct {
	// Failures counts them all; strikes only those that count towards setting it aside.
	Failures int
	strikes  int
	// blamed means that it has failed for anything but being in the way.
	alone, blamed, ended bool
	culprit              uint16
	// Overtaken means that others have passed where it fails. Its pauses then only space out replays, and need not outlast the input.
	Overtaken bool
}

// Note adds a failure, and returns how long the replay should wait. Ended means that the spout has nothing left but replays.
// Tuples that failed together back off as far as the time-out, so that random delays part them even at a bolt that batches by ticks.
func (r *Record) Note(cause Cause, timeout time.Duration, ended bool) time.Duration {
	r.Failures, r.ended = r.Failures+1, ended
	r.blamed = r.blamed || cause.Blame != OnNobody
	// Replays that are made at once may fail together. Only if they do so again, when marked to go alone, must pauses part them.
	r.Overtaken = cause.Blame == OnOvertaken || r.Overtaken && (cause.Blame == OnTuple || cause.Blame == OnGroup && !r.alone)
	r.alone = r.alone || cause.Blame == OnGroup || cause.Reason == TimedOut
	if cause.Culprit != 0 && r.culprit == 0 {
		r.culprit = cause.Culprit
	} else if cause.Culprit != 0 {
		// The input differs at each attempt, or the tree has two that hang.
		r.culprit = Culprit(cause.Component, "")
	}
	switch {
	case cause.Blame == OnNobody:
		return 0
	case cause.Blame == OnOutage && !ended:
		r.strikes = 0
		return retryPause(r.Failures, SlowestRetry)
	}
	r.strikes++
	if cause.Blame == OnGroup {
		return retryPause(r.strikes-1, max(SlowestRetry, timeout))
	}
	return retryPause(r.strikes-1, SlowestRetry)
}

// Mark returns the mark of the tuple's next attempt.
func (r Record) Mark(maxAttempts int) tuple.Mark {
	mark := tuple.Mark(r.culprit) << culpritShift
	if r.blamed {
		mark |= Retried
	}
	if r.alone {
		mark |= Alone
	}
	if r.ended && r.blamed {
		mark |= Ended
	}
	if r.strikes >= maxAttempts-1 {
		mark |= Last
	}
	return mark
}

// outageAfter is how long a streak of failures lasts before it counts as an outage. The wait lets a run of bad tuples be followed by a good one.
const outageAfter = time.Second

// startingTime is how long a task that has never passed a tuple stays in an outage although input has ended. What it needs may still be starting.
const startingTime = time.Minute

// Judge tells bad tuples from an outage at one task. Replays prove nothing new, so they do not lengthen a streak:
// bad tuples that were scattered among good ones are set aside even when only they are left.
type Judge struct {
	passed uint64
	streak int
	latest tuple.Root
	since  time.Duration
}

// Outage reports whether the task, which has acked that many inputs, is in an outage.
func (j *Judge) Outage(passed uint64, now time.Duration) bool {
	return passed == j.passed && isOutage(j.streak, false) && now-j.since >= outageAfter
}

// Verdict is what becomes of inputs that failed together.
type Verdict struct {
	Blame Blame
	// SetAside is the index of the input to set aside instead of failing, or -1.
	SetAside int
}

// Judge takes the trees of each input that one call failed. Of several, the culprit has failed at least
// as often as any other, so it is known only when no other is on its last attempt.
func (j *Judge) Judge(inputs [][]tuple.Root, passed uint64, now time.Duration) Verdict {
	if passed != j.passed {
		*j = Judge{passed: passed}
	}
	verdict, lasts, ended := Verdict{Blame: OnTuple, SetAside: -1}, 0, true
	for i, roots := range inputs {
		mark := MarkOf(roots)
		ended = ended && mark&Ended != 0
		if len(roots) > 0 && mark&Retried == 0 && roots[0] != j.latest {
			if j.streak++; j.streak == 1 {
				j.since = now
			}
			j.latest = roots[0]
		}
		if mark&Last != 0 {
			verdict.SetAside, lasts = i, lasts+1
		}
		if len(inputs) > 1 || len(roots) > 1 {
			verdict.Blame = OnGroup
		} else if mark&Retried != 0 && passed > 0 && j.streak == 0 {
			verdict.Blame = OnOvertaken
		}
	}
	ended = ended && (passed > 0 || now-j.since >= startingTime)
	if lasts > 1 || isOutage(j.streak, ended) {
		verdict.SetAside = -1
	}
	if !ended && j.Outage(passed, now) {
		verdict.Blame = OnOutage
	}
	return verdict
}
