package store

import (
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// compactions lets Pebble run one compaction at a time, as its own scheduler does, but none before the first call of Done.
// An Open that fails does not wait for a compaction that it began, which would then panic, or write beside the next Open.
type compactions struct {
	db   pebble.DBForCompaction
	free atomic.Bool
	// granting is held while db is called, which Unregister ends.
	granting sync.Mutex
}

func (c *compactions) Register(_ int, db pebble.DBForCompaction) { c.db = db }

func (c *compactions) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	return c.free.CompareAndSwap(true, false), c
}

// Done starts the compaction that is waiting, if any: Pebble does not ask again for one that was refused.
func (c *compactions) Done() {
	c.granting.Lock()
	defer c.granting.Unlock()
	for c.db != nil {
		c.free.Store(true)
		waiting, _ := c.db.GetWaitingCompaction()
		if !waiting || !c.free.CompareAndSwap(true, false) || c.db.Schedule(c) {
			return
		}
	}
}

func (c *compactions) Unregister() {
	c.granting.Lock()
	defer c.granting.Unlock()
	c.db = nil
}

func (*compactions) UpdateGetAllowedWithoutPermission()                {}
func (*compactions) Started()                                          {}
func (*compactions) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*compactions) CumulativeStats(pebble.CompactionGrantHandleStats) {}
