package nimbus

import (
	"slices"

	"github.com/gale/gale/exec/stats"
)

// quietWatch finds two rounds of reports that satisfy stats.Quiet.
//
// Supervisors answer with the last report that they hold, so a later round can hold reports made before
// the earlier round was complete. The mark is the round after the earlier one. A worker sends one report
// at a time, so the next after the mark may already have been on its way, and the one after that is new.
type quietWatch struct{ earlier, mark []stats.Report }

// observe takes a report from every worker, always in the same order, and says whether the run has drained.
func (q *quietWatch) observe(reports []stats.Report) bool {
	busy := func(r stats.Report) bool { return r.Active || !r.Idle }
	unchanged := func(was, now stats.Report) bool {
		return was.Worker == now.Worker && was.Endpoint == now.Endpoint && was.Activity == now.Activity
	}
	madeAfter := func(mark, now stats.Report) bool { return now.Sequence >= mark.Sequence+2 }
	switch {
	case slices.ContainsFunc(reports, busy):
		*q = quietWatch{}
	case !slices.EqualFunc(q.earlier, reports, unchanged):
		*q = quietWatch{earlier: reports}
	case q.mark == nil && len(reports) > 0:
		q.mark = reports
	default:
		return slices.EqualFunc(q.mark, reports, madeAfter) && stats.Quiet(q.earlier, reports)
	}
	return false
}
