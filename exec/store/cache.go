package store

import (
	"cmp"
	"math"
	"runtime/debug"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// blockCache is Pebble's cache, which it would fill with blocks that are read once. So it is held to what the tables' filters
// and indexes need. Workers cache the values, and the system the files.
type blockCache struct {
	*pebble.Cache
	mu      sync.Mutex
	release func()
}

// leastCache includes the memtables.
const leastCache = 40 << 20

// FitMemory comes before the first call, and says how many bytes the node has. It sets the process's soft limit too, unless GOMEMLIMIT has:
// the collector would let the store take twice what it holds.
func (d *DB) FitMemory(bytes int) {
	if d.memory = bytes; bytes > 0 && debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(max(int64(bytes)*3/8, 192<<20))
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
	c.release = c.Reserve(int(max(c.MaxSize()-leastCache-db.Metrics().Total().TablesSize/10, 0)))
}
