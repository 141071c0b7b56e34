// Package delivery names the worker's side of a guarantee. Its subpackages are the two ways to keep one: acked, by tuple trees
// and replay, and checkpointed, by barriers, commits and rollback. Each gives its executors a task.Delivery.
package delivery

import (
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/stats"
)

// Delivery is chosen once for each worker. Any goroutine may call it.
type Delivery interface {
	// Apply starts and stops executors as ordered, with the worker's Changing held. It returns the epoch
	// under which the worker may then link with its peers, unless the orders are not for it.
	Apply(orders control.Orders) (epoch uint64, taken bool)
	// Sweep enforces the time-out on what executors cannot see for themselves. Its calls never overlap.
	Sweep()
	AddTo(r *stats.Report)
	// Measure adds to the worker's own figures.
	Measure(own *stats.Tally)
}
