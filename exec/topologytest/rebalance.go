package topologytest

import (
	"fmt"
	"slices"

	"github.com/gale/gale/consensus/fsm"
)

// Rebalance gives some components another number of tasks, as `gale rebalance -e` does when the old version has not drained in time.
func (c *Cluster) Rebalance(tasks map[string]int) {
	c.t.Helper()
	c.description.Components = slices.Clone(c.description.Components)
	for id, count := range tasks {
		component := c.description.Component(id)
		if component == nil || count < 1 {
			c.t.Fatalf("%q cannot have %d tasks", id, count)
		}
		component.Parallelism, component.Tasks = count, count
	}
	old := c.plane.run()
	for _, w := range old.Assignment.Workers {
		c.crash(w.ID)
	}
	c.engines.Clear()
	next := fsm.Run{ID: fmt.Sprint(origin, "-", c.plane.State().Index), Replaces: old.ID, Topology: c.description}
	c.propose(fsm.Swap{Run: next})
	c.open(next.ID)
	c.propose(fsm.Stop{Run: old.ID})
	c.propose(fsm.End{Run: old.ID})
	c.Advance(0)
}
