package state

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

// Changes gathers entries by shard, in parts of a size that one call can carry.
type Changes struct {
	parts []map[int]control.Entries
	last  [conf.Shards]control.Entries
	// Bytes is the size of all, and inLast that of the last part.
	Bytes, inLast int
}

const partSize = 4 << 20

// Put sets a key of a group's shard, or for nil deletes it.
func (c *Changes) Put(group int, key, value []byte) {
	entries := c.roomFor(group, len(key)+len(value))
	*entries = entries.With(key, value)
}

// DeleteRange deletes the keys of a group's shard from one up to another.
func (c *Changes) DeleteRange(group int, from, to []byte) {
	entries := c.roomFor(group, len(from)+len(to))
	*entries = entries.WithRangeDeleted(from, to)
}

func (c *Changes) roomFor(group, size int) *control.Entries {
	if c.inLast >= partSize {
		filled := c.last
		c.Parts()
		for shard := range filled { // the next is likely to be much the same
			c.last[shard] = make(control.Entries, 0, len(filled[shard])*9/8)
		}
	}
	c.Bytes, c.inLast = c.Bytes+size, c.inLast+size
	entries := &c.last[group/control.GroupsPerShard]
	if cap(*entries)-len(*entries) < size+8 {
		*entries = slices.Grow(*entries, max(size+8, len(*entries))) // append would grow a large one by a quarter at a time
	}
	return entries
}

// Parts returns all that has been gathered.
func (c *Changes) Parts() []map[int]control.Entries {
	part := map[int]control.Entries{}
	for shard, entries := range c.last {
		if len(entries) > 0 {
			part[shard] = entries
		}
	}
	if c.last, c.inLast = [conf.Shards]control.Entries{}, 0; len(part) > 0 {
		c.parts = append(c.parts, part)
	}
	return c.parts
}

// Join adds parts to others, and makes one of two that are small.
func Join(parts, more []map[int]control.Entries) []map[int]control.Entries {
	size := func(part map[int]control.Entries) (bytes int) {
		for _, entries := range part {
			bytes += len(entries)
		}
		return bytes
	}
	for _, part := range more {
		if last := len(parts) - 1; last >= 0 && size(parts[last])+size(part) <= partSize {
			for shard, entries := range part {
				parts[last][shard] = append(parts[last][shard], entries...)
			}
		} else {
			parts = append(parts, part)
		}
	}
	return parts
}
