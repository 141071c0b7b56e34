package inspect

import (
	"time"

	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/node/api"
)

// failurePeriod spaces the warnings of a filter that fails.
const failurePeriod = 10 * time.Second

// decide applies the filter and the rate to a tuple that its worker could not decide.
func (w *watching) decide(event tracing.Event, now time.Time) (passes bool, _ error) {
	t := event.Tapped
	if event.Sent != nil {
		t = event.Sent.Root
	}
	passes, err := w.filter.Passes(t, event.Undecided.Values)
	switch {
	case err != nil && now.Sub(w.failedAt) >= failurePeriod:
		w.failedAt = now
		return false, w.tell(api.Observation{Warning: "the filter fails on some tuples, which are left out: " + w.Concealer(w.run.ID)(err.Error())})
	case passes && now.Before(w.due):
		w.skipped++
		return false, nil
	case passes:
		if earliest := now.Add(-time.Second); !w.watch.Trace && w.due.Before(earliest) { // as in a worker, a tap shows a burst whole
			w.due = earliest
		} else if w.watch.Trace {
			w.due = now
		}
		w.due = w.due.Add(time.Duration(float64(time.Second) / w.watch.Rate))
	}
	return passes, nil
}
