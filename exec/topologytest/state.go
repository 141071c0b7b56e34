package topologytest

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// ValueOf returns what a bolt has committed for a key, which is one value for each of the key's fields.
func ValueOf[T any](c *Cluster, bolt string, s *topology.Value[T], key ...any) (value T, ok bool) {
	c.t.Helper()
	c.readCell(bolt, s.Name(), conf.ValueState, key, func(_, stored []byte) { value, ok = decoded[T](c, stored), true })
	return value, ok
}

// MapOf is ValueOf for a map.
func MapOf[K comparable, V any](c *Cluster, bolt string, s *topology.Map[K, V], key ...any) map[K]V {
	c.t.Helper()
	entries := map[K]V{}
	c.readCell(bolt, s.Name(), conf.MapState, key, func(sub, stored []byte) { entries[decoded[K](c, sub)] = decoded[V](c, stored) })
	return entries
}

// ListOf is ValueOf for a list.
func ListOf[T any](c *Cluster, bolt string, s *topology.List[T], key ...any) (items []T) {
	c.t.Helper()
	c.readCell(bolt, s.Name(), conf.ListState, key, func(_, stored []byte) { items = append(items, decoded[T](c, stored)) })
	return items
}

// SeedValue replaces what a bolt has committed for a key, and rolls back so that the bolt starts from that.
func SeedValue[T any](c *Cluster, bolt string, s *topology.Value[T], value T, key ...any) {
	c.t.Helper()
	c.seedCell(bolt, s.Name(), conf.ValueState, key, control.Entries{}.With(nil, encoded(c, value)))
}

// SeedMap is SeedValue for a map.
func SeedMap[K comparable, V any](c *Cluster, bolt string, s *topology.Map[K, V], entries map[K]V, key ...any) {
	c.t.Helper()
	var subs control.Entries
	for k, value := range entries {
		subs = subs.With(encoded(c, state.InUTC(k)), encoded(c, value))
	}
	c.seedCell(bolt, s.Name(), conf.MapState, key, subs)
}

// SeedList is SeedValue for a list.
func SeedList[T any](c *Cluster, bolt string, s *topology.List[T], items []T, key ...any) {
	c.t.Helper()
	var subs control.Entries
	for i, item := range items {
		subs = subs.With(binary.BigEndian.AppendUint64(nil, uint64(i)), encoded(c, item))
	}
	c.seedCell(bolt, s.Name(), conf.ListState, key, subs)
}

func encoded[T any](c *Cluster, value T) []byte {
	codec, _ := tuple.NewCodec[T]() // the topology has been built with it
	stored, err := codec.Append(nil, &value)
	if err != nil {
		c.t.Fatal(err)
	}
	return stored
}

func decoded[T any](c *Cluster, stored []byte) (value T) {
	codec, _ := tuple.NewCodec[T]() // the topology has been built with it
	if err := codec.Decode(string(stored), &value); err != nil {
		c.t.Fatal(err)
	}
	return value
}

func (c *Cluster) readCell(bolt, name string, kind conf.StateKind, key []any, each func(sub, value []byte)) {
	c.t.Helper()
	query := control.CellQuery(c.cell(bolt, name, kind, key))
	c.plane.mu.Lock()
	answer := c.plane.shards.answer(query)
	c.plane.mu.Unlock()
	for storedKey, stored := range answer.Entries.All() {
		if _, value, live := control.SplitExpiry(stored, time.Now()); live {
			_, sub := control.SplitCell(storedKey)
			each(sub, value)
		}
	}
}

func (c *Cluster) seedCell(bolt, name string, kind conf.StateKind, key []any, subs control.Entries) {
	c.t.Helper()
	slot, group, encodedKey := c.cell(bolt, name, kind, key)
	var expiry int64
	if slot.Expiry > 0 {
		expiry = time.Now().Add(slot.Expiry).UnixMilli()
	}
	c.Advance(0)
	c.plane.locked(func() {
		query, prefix := control.CellQuery(slot, group, encodedKey), control.AppendCell(nil, slot.ID, group, encodedKey)
		var changes control.Entries
		for old := range c.plane.shards.answer(query).Entries.All() {
			changes = changes.With(old, nil)
		}
		for sub, value := range subs.All() {
			changes = changes.With(slices.Concat(prefix, sub), append(control.AppendExpiry(nil, expiry), value...))
		}
		c.plane.shards.apply(map[int]control.Entries{query.Shard: changes})
		// It counts as a commit, since workers do not read state before the first.
		next, kept := *c.plane.State(), c.plane.kept()
		kept.Ledger.Number++
		next.Kept = map[string]fsm.Kept{c.description.Name: kept}
		seeded, _ := next.Next(next.Index+1, fsm.RollBack{Run: c.plane.run().ID, Attempt: c.plane.run().Attempt.ID}) // a rollback is never refused
		c.plane.Replace(seeded)
	})
	c.Advance(0)
}
