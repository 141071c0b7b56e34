// Package trial judges a new version by its first tuples. It does no I/O, and reads no clock.
package trial

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
)

const (
	// limit leaves room for the last steps within ten seconds. With no tuple at all a trial ends after quietLimit.
	limit, quietLimit = 8 * time.Second, 5 * time.Second
	// ackedLength is how long tuples must have flowed under the acker, where no commit marks the end of the first ones.
	ackedLength = time.Second
	// A component that fails gets grace to recover, unless it has rejected manyRejected tuples.
	grace, manyRejected = 3 * time.Second, 1000
	// nearlyAll is the share of failures that fails a trial.
	nearlyAll = 0.9
	// chance is the most likely that the old version may be to have failed as many in a row.
	chance = 0.01
	// maxDetail bounds each text that a failure quotes, since it goes into the log.
	maxDetail = 4 << 10
)

// Observation is one look at a version on trial.
type Observation struct {
	Topology *conf.Topology
	Baseline conf.Baseline
	// Workers has the figures of those that have any, with only reports that are fresh. Complete means that all have one.
	Workers  []stats.WorkerFigures
	Complete bool
	// RollBacks counts its rollbacks, and Cause is that of the last.
	RollBacks int
	Cause     string
	// Elapsed is the time since the first look.
	Elapsed time.Duration
}

// Verdict is the zero value while a trial goes on.
type Verdict struct {
	Passed  *conf.TrialResult
	Failure string
}

// Judge follows one trial. It remembers only observations, so a new one may take over at any time.
type Judge struct {
	// restarts and marks are by worker. Marks has the reports' numbers when the first commit was seen to wait.
	restarts map[int]int
	marks    map[int]uint64
	// flowing is when a tuple or a failure was first seen.
	flowing *time.Duration
}

// Look gives a verdict as soon as there is one.
func (j *Judge) Look(o Observation) Verdict {
	if failure := j.crash(o); failure != "" && !o.Baseline.Crashing {
		return Verdict{Failure: failure}
	}
	records := recordsOf(o.Topology, o.Workers)
	for _, r := range records {
		if r.unreachable != nil && r.expected(o) < nearlyAll {
			return Verdict{Failure: fmt.Sprintf("%q cannot use its server: %.*s", r.id, maxDetail, r.unreachable.Message)}
		}
	}
	result, doubted := weigh(o, records)
	if j.flowing == nil && (result.Tuples > 0 || len(doubted) > 0 || o.RollBacks > 0) {
		j.flowing = new(o.Elapsed)
	}
	if j.flowing == nil {
		if o.Elapsed >= limit || o.Complete && o.Elapsed >= quietLimit {
			return Verdict{Passed: new(conf.TrialResult)}
		}
		return Verdict{}
	}
	late, flowed := o.Elapsed >= limit, o.Elapsed-*j.flowing
	for _, r := range doubted {
		if unlikely := math.Pow(r.expected(o), r.bad()) < chance; unlikely && (late || r.rejected >= manyRejected || flowed >= grace && r.bad() >= 3) {
			return Verdict{Failure: r.String()}
		}
		result.Excused = append(result.Excused, r.id)
	}
	through := j.committing(o)
	if !o.Topology.Transactional() {
		acked := slices.ContainsFunc(records, func(r record) bool { return r.trees > 0 })
		through = o.Complete && flowed >= ackedLength && (acked || len(result.Untried) == 0)
	}
	switch {
	case late && !through && o.RollBacks > 1 && !o.Baseline.Crashing:
		return Verdict{Failure: fmt.Sprintf("its first transaction was rolled back %d times, the last because of: %.*s", o.RollBacks, maxDetail, o.Cause)}
	case late, through && len(doubted) == 0:
		return Verdict{Passed: &result}
	}
	return Verdict{}
}

// crash describes a worker that has died since the first look at it.
func (j *Judge) crash(o Observation) string {
	if j.restarts == nil {
		j.restarts = map[int]int{}
	}
	for _, w := range o.Workers {
		if before, seen := j.restarts[w.Worker]; !seen {
			j.restarts[w.Worker] = w.Restarts
		} else if w.Restarts > before {
			return fmt.Sprintf("worker %d crashed: %.*s\n%.*s", w.Worker, maxDetail, w.LastError, maxDetail, w.LogTail)
		}
	}
	return ""
}

// committing reports whether the first commit waits, and every report counts all that is in it.
// A worker's next report may have been on its way when the wait was seen, and the one after that is new.
func (j *Judge) committing(o Observation) bool {
	if !o.Complete || !slices.ContainsFunc(o.Workers, func(w stats.WorkerFigures) bool { return w.Report.AwaitsVerdict }) {
		j.marks = nil
		return false
	}
	if j.marks == nil {
		j.marks = map[int]uint64{}
		for _, w := range o.Workers {
			j.marks[w.Worker] = w.Report.Sequence
		}
	}
	return !slices.ContainsFunc(o.Workers, func(w stats.WorkerFigures) bool { return w.Report.Sequence < j.marks[w.Worker]+2 })
}

// weigh also returns the components that fail nearly all their tuples where the old version did not, those with most failures first.
func weigh(o Observation, records []record) (result conf.TrialResult, doubted []record) {
	for _, r := range records {
		if r.spout {
			result.Tuples += uint64(r.passed)
		}
		switch {
		case (r.share() >= nearlyAll || r.unreachable != nil) && r.expected(o) >= nearlyAll:
			result.Excused = append(result.Excused, r.id)
		case r.share() >= nearlyAll:
			doubted = append(doubted, r)
		case !r.spout && r.passed == 0:
			result.Untried = append(result.Untried, r.id)
		}
	}
	slices.SortStableFunc(doubted, func(a, b record) int { return cmp.Compare(b.bad(), a.bad()) })
	return result, doubted
}

// BaselineOf measures a version that is about to be replaced by next. Recent figures count where a component has any.
func BaselineOf(old, next *conf.Topology, workers []stats.WorkerFigures, recent stats.Recent, rollingBack bool) conf.Baseline {
	b := conf.Baseline{Failing: map[string]float64{}}
	b.Crashing = rollingBack || slices.ContainsFunc(workers, func(w stats.WorkerFigures) bool { return w.Crashes > 0 })
	gone := 0.0
	for _, r := range recordsOf(old, workers) {
		if r.takeRecent(recent[r.id].Sums); next.Component(r.id) == nil {
			gone = max(gone, r.share())
		} else if r.share() > 0 {
			b.Failing[r.id] = r.share()
		}
	}
	for _, c := range next.Components { // any new component may be one that was renamed
		if old.Component(c.ID) == nil && gone > 0 {
			b.Failing[c.ID] = gone
		}
	}
	return b
}
