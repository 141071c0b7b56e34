package lookup

import (
	"time"

	"github.com/gale/gale/exec/topology"
)

// cacheBytes bounds a task's cache. An entry counts for its encoding, and for what Go needs around it and each value.
const cacheBytes, entryBytes, valueBytes = 32 << 20, 160, 40

// cache keeps answers for a time. All last as long, so the oldest goes first, both when it expires and when room is short.
type cache struct {
	life    time.Duration
	values  map[string][]any
	entries []entry
	bytes   int
}

type entry struct {
	key     string
	bytes   int
	expires time.Time
}

// get must follow evict.
func (c *cache) get(key string) (values []any, found bool) {
	values, found = c.values[key]
	return values, found
}

// add is for a key that it does not have, and that was asked for at that time.
func (c *cache) add(key string, values []any, asked time.Time) {
	if c.life <= 0 {
		return
	}
	var row topology.Row
	for _, value := range values {
		row.Any(value)
	}
	encoded, err := row.Encoded()
	if err != nil {
		return
	} else if c.values == nil {
		c.values = map[string][]any{}
	}
	e := entry{key, entryBytes + len(key) + len(encoded) + valueBytes*len(values), asked.Add(c.life)}
	c.values[key], c.entries, c.bytes = values, append(c.entries, e), c.bytes+e.bytes
	c.evict(asked)
}

func (c *cache) evict(now time.Time) {
	for len(c.entries) > 0 && (c.bytes > cacheBytes || !now.Before(c.entries[0].expires)) {
		delete(c.values, c.entries[0].key)
		c.bytes -= c.entries[0].bytes
		c.entries[0], c.entries = entry{}, c.entries[1:]
	}
}
