package store

import (
	"cmp"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// blockCache is Pebble's cache, which it would fill with blocks that are read once. So it is held to what the tables' filters
// and indexes need. Workers cache the values, and the system the files.
type blockCache struct {
	*pebble.Cache
	mu      sync.Mutex
	release func()
	// usable is the size that it is held to, and thinnedAt the count of its misses when room was last made.
	usable, thinnedAt int64
}

// leastCache includes the memtables.
const leastCache = 40 << 20

// FitMemory comes before the first call, and says how many bytes the node has, or 0.
func (d *DB) FitMemory(bytes int) {
	if bytes > 0 {
		d.memory, d.limits.bytes = bytes, min(d.limits.bytes, max(uint64(bytes)/512, d.limits.bytesInMemory)) // after a failure, all changelogs are read at once
	}
}

// cacheLimit returns the most that the cache may take of a node's memory.
func cacheLimit(memory int) int64 { return max(int64(cmp.Or(memory, 2<<30))/8, leastCache) }

func (c *blockCache) fit(db *pebble.DB) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.release != nil {
		c.release()
	}
	c.usable = min(leastCache+db.Metrics().Total().TablesSize/10, c.MaxSize())
	c.release = c.Reserve(int(c.MaxSize() - c.usable))
}

// keepRoom follows each read, and now and then has the less used third evicted. Once blocks that have been read twice fill Pebble's cache,
// it goes through them all for each miss, which makes reads at random four times as slow.
func (c *blockCache) keepRoom() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if misses := c.Metrics().Misses; (misses-c.thinnedAt)*tableBlock > c.usable/2 {
		c.thinnedAt = misses
		c.Reserve(int(c.usable / 3))()
	}
}
