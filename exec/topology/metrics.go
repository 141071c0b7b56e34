package topology

import (
	"github.com/gale/gale/exec/internal/observe"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/stats"
)

// A task's own metrics show beside gale's figures, in the UI and in Prometheus. Ask for each once, in Open.
// They outlast the instance, so what a rollback or a replay repeats is counted again.
type (
	// Counter counts up, with Add.
	Counter = observe.Counter
	// Gauge holds the latest value given to Set. A component's is the sum of its tasks'.
	Gauge = observe.Gauge
	// Histogram keeps the percentiles of the values given to Observe.
	Histogram = observe.Histogram
)

// Counter returns the task's counter of that name.
func (t *Task) Counter(name string) *Counter {
	return observe.Metric(t.task, stats.Counter, name, new(Counter))
}

// Gauge returns the task's gauge of that name.
func (t *Task) Gauge(name string) *Gauge {
	return observe.Metric(t.task, stats.Gauge, name, new(Gauge))
}

// Histogram returns the task's histogram of that name.
func (t *Task) Histogram(name string) *Histogram {
	return observe.Metric(t.task, stats.Observed, name, new(Histogram))
}

// Lag is how much of its source a spout task has yet to emit, in Records or in Bytes.
type Lag = task.Lag

// Lagger is a spout that knows how far behind it is. Lag is called about once a second, and must not wait.
type Lagger interface{ Lag() (lag Lag, known bool) }
