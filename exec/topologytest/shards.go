package topologytest

import (
	"maps"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// memoryShards is the cluster's managed state. It needs the control plane's mu.
type memoryShards struct {
	shards [conf.Shards]map[string][]byte
	// sorted has each shard's keys in order, or nil if that has changed since.
	sorted [conf.Shards][]string
	staged []control.Stage
}

func (s *memoryShards) stage(stage control.Stage) conf.Receipt {
	s.staged = append(s.staged, stage)
	return receiptFor(stage.Changes)
}

func receiptFor(changes map[int]control.Entries) conf.Receipt {
	receipt := conf.Receipt{}
	for shard := range changes {
		receipt.Sign(shard, "memory")
	}
	return receipt
}

// commit applies what was staged for a transaction, and forgets what earlier attempts staged.
func (s *memoryShards) commit(c conf.Commit) {
	for _, stage := range s.staged {
		if stage.Attempt == c.Attempt && stage.Number == c.Number {
			s.apply(stage.Changes)
		}
	}
	s.staged = slices.DeleteFunc(s.staged, func(stage control.Stage) bool { return stage.Attempt < c.Attempt || stage.Number <= c.Number })
}

func (s *memoryShards) apply(changes map[int]control.Entries) {
	for shard := range changes {
		s.sorted[shard] = nil
	}
	for shard, entries := range changes {
		if s.shards[shard] == nil {
			s.shards[shard] = map[string][]byte{}
		}
		for key, value := range entries.All() {
			if from, to, is := control.DeletedRange(key, value); is {
				maps.DeleteFunc(s.shards[shard], func(key string, _ []byte) bool { return key >= string(from) && key < string(to) })
			} else if s.shards[shard][string(key)] = slices.Clone(value); value == nil {
				delete(s.shards[shard], string(key))
			}
		}
	}
}

func (s *memoryShards) answer(q control.Query) (a control.Answer) {
	shard := s.shards[q.Shard]
	if s.sorted[q.Shard] == nil {
		s.sorted[q.Shard] = slices.Sorted(maps.Keys(shard))
	}
	sorted := s.sorted[q.Shard]
	for from, to := range q.SortedSpans() {
		if value, found := shard[string(from)]; found && to == nil {
			a.Entries = a.Entries.With(from, value)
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

// StoredBytes returns the size of all the managed state that has committed.
func (c *Cluster) StoredBytes() (bytes int) {
	c.plane.locked(func() {
		for _, shard := range c.plane.shards.shards {
			for key, value := range shard {
				bytes += len(key) + len(value)
			}
		}
	})
	return bytes
}
