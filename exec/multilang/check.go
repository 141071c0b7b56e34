package multilang

import (
	"sync"
	"sync/atomic"
)

// checkedTransactions is for how long a task's inputs are checked after one has left something that cannot be stored.
const checkedTransactions = 100

// check says whether a child must look at the state after each input. That is slow, so it starts when a save has failed:
// in the replay, the input that is to blame then fails alone.
type check struct{ left atomic.Int64 }

func (c *check) start()   { c.left.Store(checkedTransactions) }
func (c *check) on() bool { return c.left.Load() > 0 }

// count follows a transaction.
func (c *check) count() { c.left.Add(-1) }

// checks has one for each task of a bolt. It outlasts rollbacks.
type checks struct{ byTask sync.Map }

func (c *checks) of(task int) *check {
	stored, _ := c.byTask.LoadOrStore(task, new(check))
	found, _ := stored.(*check)
	return found
}
