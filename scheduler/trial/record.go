package trial

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
)

// record is how one component's tuples have ended.
type record struct {
	id       string
	spout    bool
	attempts int
	// For a spout, passed counts its emits and trees those that were acked.
	passed, failed, rejected, restarts, trees float64
	// troubled means that a task is not simply running, and failing that one passes nothing now.
	troubled, failing bool
	cause             *stats.TaskError
	// unreachable is why a committer's probe of its server failed.
	unreachable *stats.TaskError
}

func recordsOf(t *conf.Topology, workers []stats.WorkerFigures) []record {
	records, byID := make([]record, len(t.Components)), map[string]*record{}
	for i := range t.Components {
		c := &t.Components[i]
		records[i], byID[c.ID] = record{id: c.ID, spout: c.Kind == conf.Spout, attempts: t.SettingsOf(c).MaxAttempts}, &records[i]
	}
	for _, w := range workers {
		for i := 0; w.Report != nil && i < len(w.Report.Tasks); i++ {
			if task := &w.Report.Tasks[i]; byID[task.Component] != nil {
				byID[task.Component].add(task)
			}
		}
	}
	return records
}

func (r *record) add(task *stats.TaskReport) {
	if r.spout {
		r.passed, r.trees = r.passed+float64(task.Emitted), r.trees+float64(task.Acked)
	} else {
		r.passed, r.failed = r.passed+float64(task.Acked), r.failed+float64(task.Failed)
	}
	r.rejected, r.restarts = r.rejected+float64(task.Rejected), r.restarts+float64(task.Restarts)
	r.troubled = r.troubled || task.State != stats.TaskRunning && task.State != stats.TaskOpening || r.spout && task.LastError != nil
	r.failing = r.failing || task.State == stats.TaskFailing || task.State == stats.TaskWaiting
	r.cause = cmp.Or(r.cause, task.LastError, task.LastRejection)
	if task.ProbeFailed {
		r.unreachable = cmp.Or(r.unreachable, task.LastError)
	}
}

// takeRecent keeps only the counts of the last moments, if there are any. The rates may also count earlier versions' tuples.
func (r *record) takeRecent(rates map[stats.Figure]float64) {
	lately, passed := *r, stats.Acked
	if r.spout {
		passed = stats.Emitted
	}
	for f, count := range map[stats.Figure]*float64{passed: &lately.passed, stats.Failed: &lately.failed, stats.SetAside: &lately.rejected, stats.Restarts: &lately.restarts} {
		*count = min(*count, rates[f]*stats.RecentSpan.Seconds())
	}
	if r.failing {
		lately.passed = 0
	}
	if lately.passed+lately.bad() > 0 {
		*r = lately
	}
}

// bad counts the tuples that did not pass. One that was set aside after several attempts counts once.
func (r record) bad() float64 {
	bad := max(r.rejected+max(r.failed-r.rejected*float64(r.attempts-1), 0), r.restarts)
	if r.troubled && r.passed == 0 {
		return max(bad, 1)
	}
	return bad
}

func (r record) share() float64 {
	if r.bad() == 0 {
		return 0
	}
	return r.bad() / (r.bad() + r.passed)
}

// expected is the share that the old version failed.
func (r record) expected(o Observation) float64 { return o.Baseline.Failing[r.id] }

func (r record) String() string {
	var did []string
	for _, count := range []struct {
		format string
		n      float64
	}{{"rejected %.0f", r.rejected}, {"failed %.0f", r.failed}, {"restarted %.0f times", r.restarts}} {
		if count.n > 0 {
			did = append(did, fmt.Sprintf(count.format, count.n))
		}
	}
	text := fmt.Sprintf("%q got no tuple through", r.id)
	if r.passed > 0 {
		text = fmt.Sprintf("%q got only %.0f of its tuples through", r.id, r.passed)
	}
	if len(did) > 0 {
		text += " (" + strings.Join(did, ", ") + ")"
	}
	if r.cause == nil {
		return text
	}
	text += fmt.Sprintf(": %.*s", maxDetail, r.cause.Message)
	if r.cause.Stack != "" {
		text += fmt.Sprintf("\n%.*s", maxDetail, r.cause.Stack)
	}
	return text
}
