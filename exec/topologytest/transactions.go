package topologytest

import (
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/internal/eventtime"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// Commit advances time until all that has been emitted so far has committed, and committers have written it.
func (c *Cluster) Commit() {
	c.t.Helper()
	c.Wait()
}

// RollBack returns the topology to its last commit, as any failure does. No time passes, so what has been
// fed since time last did is rolled back, and then replayed.
func (c *Cluster) RollBack() {
	c.Advance(0)
	c.propose(fsm.RollBack{Run: c.plane.run().ID, Attempt: c.plane.run().Attempt.ID})
	c.Advance(0)
}

// RollBacks returns the cause of each rollback that a failure has brought about.
func (c *Cluster) RollBacks() []string {
	c.plane.mu.Lock()
	defer c.plane.mu.Unlock()
	return slices.Clone(c.plane.rollbacks)
}

// AdvanceWatermark commits what has been fed, moves the clock of each bolt with event time to at least a time,
// and commits what their timers did.
func (c *Cluster) AdvanceWatermark(to time.Time) {
	c.t.Helper()
	c.Commit()
	for _, p := range c.workers {
		task.FeatureOf[eventtime.Feature](p.engine.Worker).Force(to.UnixNano())
	}
	c.Advance(time.Second)
	c.Commit()
}

// cell returns where a bolt's state has a key.
func (c *Cluster) cell(bolt, state string, kind conf.StateKind, key []any) (slot conf.Slot, group int, encoded string) {
	c.t.Helper()
	slot, ok := conf.FindSlot(c.plane.kept().Ledger.Slots, bolt, state)
	var row tuple.Row
	for _, value := range key {
		row.Any(value)
	}
	values, err := row.Encoded()
	if !ok || slot.Kind != kind || len(key) != len(slot.Key) || err != nil {
		c.t.Fatalf("bolt %q has no %s state %q with a key like %v", bolt, kind, state, key)
	}
	encoded = tuple.Canonical(string(values))
	return slot, tuple.GroupOf(encoded), encoded
}
