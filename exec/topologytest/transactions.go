package topologytest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/eventtime"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// committed is the cluster's managed state, in memory. It needs the host's mu.
type committed struct {
	ledger    conf.Ledger
	shards    [conf.Shards]map[string][]byte
	staged    map[uint64][]control.Stage
	rollbacks []string
}

// nextAttempt needs to be within a change.
func (h *host) nextAttempt() {
	h.orders.Attempt = control.Attempt{ID: h.orders.Attempt.ID + 1, Run: "test"}.Opened(h.ledger)
	h.staged = map[uint64][]control.Stage{}
}

func (s *committed) apply(changes map[int]control.Entries) {
	for shard, entries := range changes {
		if s.shards[shard] == nil {
			s.shards[shard] = map[string][]byte{}
		}
		for key, value := range entries.All() {
			if s.shards[shard][string(key)] = slices.Clone(value); value == nil {
				delete(s.shards[shard], string(key))
			}
		}
	}
}

func (s *committed) answer(q control.Query) (a control.Answer) {
	shard := s.shards[q.Shard]
	sorted := slices.Sorted(maps.Keys(shard))
	for from, to := range q.Spans.All() {
		if to == nil {
			to = append(from, 0)
		}
		first, _ := slices.BinarySearch(sorted, string(from))
		for _, key := range sorted[first:] {
			if key >= string(to) {
				break
			}
			if a.Entries = a.Entries.With([]byte(key), shard[key]); q.Limit > 0 && len(a.Entries) >= q.Limit {
				return control.Answer{Entries: a.Entries, Cut: true}
			}
		}
	}
	return a
}

func (h *host) Read(_ context.Context, read control.Read) (answers []control.Answer, _ error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, q := range read.Queries {
		answers = append(answers, h.answer(q))
	}
	return answers, nil
}

func (h *workerHost) Stage(_ context.Context, stage control.Stage) (conf.Receipt, error) {
	receipt := conf.Receipt{}
	for shard := range stage.Changes {
		receipt.Sign(shard, "memory")
	}
	return receipt, h.write(func() {
		if stage.Attempt == h.orders.Attempt.ID {
			h.staged[stage.Number] = append(h.staged[stage.Number], stage)
		}
	})
}

func (h *workerHost) Commit(_ context.Context, commit conf.Commit) error {
	refusal := errors.New("the attempt is over")
	err := h.write(func() {
		if commit.Attempt != h.orders.Attempt.ID {
			return
		}
		h.ledger, refusal = h.ledger.Committed(commit)
		for _, stage := range h.staged[commit.Number] {
			h.apply(stage.Changes)
		}
		delete(h.staged, commit.Number)
		for component, moved := range commit.Positions {
			h.positions[component] = h.positions[component].Merged(moved)
		}
	})
	if err != nil {
		return err
	}
	return refusal
}

func (h *workerHost) RollBack(_ context.Context, rollback control.RollBack) error {
	h.change(func() {
		if rollback.Attempt == h.orders.Attempt.ID && !h.dead.Load() {
			h.rollbacks = append(h.rollbacks, rollback.Cause)
			h.nextAttempt()
		}
	})
	return nil
}

// Commit advances time until all that has been emitted so far has committed, and committers have written it.
func (c *Cluster) Commit() {
	c.t.Helper()
	c.Wait()
}

// RollBack returns the topology to its last commit, as any failure does. No time passes, so what has been
// fed since time last did is rolled back, and then replayed.
func (c *Cluster) RollBack() {
	c.Advance(0)
	c.host.change(c.host.nextAttempt)
	c.Advance(0)
}

// RollBacks returns the cause of each rollback that a failure has brought about.
func (c *Cluster) RollBacks() []string {
	c.host.mu.Lock()
	defer c.host.mu.Unlock()
	return slices.Clone(c.host.rollbacks)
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
	c.host.mu.Lock()
	slot, ok := conf.FindSlot(c.host.ledger.Slots, bolt, state)
	c.host.mu.Unlock()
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
