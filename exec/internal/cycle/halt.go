package cycle

import (
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/task"
)

// A halt lasts haltPeriod. That of the zero Tag stops every tuple that is in no tree, so it is brief.
const haltPeriod, untrackedHaltPeriod = time.Minute, time.Second

type haltOrder struct {
	Tree  task.Tag `json:"tree"`
	Cause string   `json:"cause,omitempty"`
}

type halt struct {
	haltOrder
	until     time.Duration
	explained atomic.Bool
}

// explain returns the cause only once, but for a request: no tuple of one is acked while it might yet be answered.
func (h *halt) explain() error {
	if h.Cause == "" || h.explained.Swap(true) && !acker.IsRequest(h.Tree) {
		return nil
	}
	return errors.New(h.Cause)
}

// halts is what a worker knows of halted trees.
type halts struct {
	// until is when the last of them ends, so that mostly no lock is taken.
	until    atomic.Int64
	mu       sync.RWMutex
	byTree   map[task.Tag]*halt
	prunedAt time.Duration
}

// Halt stops a tree in every cycle of every worker. It needs no cause if the tree is of a request that has already failed.
func (f *Feature) Halt(tree task.Tag, cause string) {
	f.halts.add(haltOrder{tree, cause}, f.worker.Flow.Now())
	f.orders.TellAll(haltOrder{tree, cause})
}

func (hs *halts) add(order haltOrder, now time.Duration) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.byTree == nil {
		hs.byTree = map[task.Tag]*halt{}
	}
	if now-hs.prunedAt > haltPeriod {
		hs.prunedAt = now
		maps.DeleteFunc(hs.byTree, func(_ task.Tag, h *halt) bool { return h.until < now })
	}
	if known := hs.byTree[order.Tree]; known != nil && known.until >= now && order.Cause != "" {
		return
	}
	h := &halt{haltOrder: order, until: now + haltPeriod}
	if order.Tree.Source == 0 {
		h.until = now + untrackedHaltPeriod
	}
	hs.byTree[order.Tree] = h
	hs.until.Store(int64(now + haltPeriod))
}

func (hs *halts) find(tree task.Tag, now time.Duration) *halt {
	hs.mu.RLock()
	defer hs.mu.RUnlock()
	if h := hs.byTree[tree]; h != nil && now <= h.until {
		return h
	}
	return nil
}

// ofAll returns a halt if each of a tuple's trees has one: another may still need it.
func (hs *halts) ofAll(tags []task.Tag, now time.Duration) (h *halt) {
	if int64(now) > hs.until.Load() {
		return nil
	}
	for _, tag := range tags {
		if !task.IsAnnotation(tag) {
			if h = hs.find(tag, now); h == nil {
				return nil
			}
		}
	}
	if h == nil {
		return hs.find(task.Tag{}, now)
	}
	return h
}
