package control

import "github.com/gale/gale/conf"

// CellQuery asks for all that a slot has for a key.
func CellQuery(slot conf.Slot, group int, key string) Query {
	prefix := AppendCell(nil, slot.ID, group, key)
	return Query{Shard: group / GroupsPerShard, Spans: Entries{}.With(prefix, After(prefix))}
}
