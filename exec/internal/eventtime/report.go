package eventtime

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/stats"
)

// report shows the watermark, and what it waits for.
func (c *Clock) report() {
	shown := stats.ClockReport{WaitsFor: c.describe(c.watermark.Wait())}
	if c.closed != txn.Dawn && c.closed != txn.End {
		shown.Watermark = time.Unix(0, c.closed).UTC()
	}
	c.task.Amend(func(r *stats.TaskReport) { r.Clock = &shown })
}

func (c *Clock) describe(w txn.Wait) string {
	reached := "has given no time yet"
	if w.Reached != txn.Dawn {
		reached = "has reached " + time.Unix(0, w.Reached).UTC().Format(time.RFC3339)
	}
	switch w.For {
	case txn.ForInput:
		return fmt.Sprintf("its input %s, which %s; it waits for each input before it reports an absence, unless `idle` is set", c.task.Component.Inputs[w.Input].Source(), reached)
	case txn.ForPartition:
		return fmt.Sprintf("%s, which %s", cmp.Or(w.Name, "its slowest partition"), reached)
	case txn.ForWork:
		return stats.WaitsForWork
	case txn.ForSource:
		return "a source that is not being read"
	case txn.ForTuple:
		return "a later tuple, since its input was not keeping up with the clock; set `idle` to close windows without one"
	}
	return ""
}
