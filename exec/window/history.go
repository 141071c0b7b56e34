package window

import (
	"errors"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// history is what an operator keeps of closed results, so that a straggler can revise them.
// An entry's time is no earlier than that of any timer which reads it, so the archive never forgets what a timer needs.
type history[V any] struct {
	archive *topology.Archive[V]
	// reopened is the time up to which a key's timers may meet results that were emitted before. Later ones never read the archive.
	reopened *topology.Value[int64]
}

func newHistory[V any]() history[V] {
	return history[V]{topology.NewArchive[V]("closed"), topology.NewValue[int64]("reopened")}
}

type clocked interface {
	topology.Keyed
	Clocks() (fired, partition int64)
	Heard(stream string) bool
}

// errLate is for a tuple that goes to the late stream, or else is rejected.
var errLate = errors.New("late")

// judge takes the times at which a tuple's first and last results are due, and reports whether the first has been.
func (h history[V]) judge(out clocked, first, last int64) (straggler bool, _ error) {
	fired, partition := out.Clocks()
	if last <= partition && out.Heard(conf.LateStream) || first <= fired && first <= h.archive.Horizon(out) {
		return false, errLate
	}
	return first <= fired, nil
}

func (h history[V]) isReopened(out topology.Keyed, at int64) bool {
	through, ok := h.reopened.Get(out)
	return ok && at <= through
}

// reopen must go with a timer at that time or later.
func (h history[V]) reopen(out topology.Keyed, through int64) {
	if !h.isReopened(out, through) {
		h.reopened.Set(out, through)
	}
}

// fired follows a timer's work. One that the end of input has fired ahead of the clock leaves its key reopened, since later tuples will seem timely.
func (h history[V]) fired(out clocked, at int64) {
	if clock, _ := out.Clocks(); clock < at {
		h.reopen(out, at)
	} else if through, ok := h.reopened.Get(out); ok && through <= at {
		h.reopened.Delete(out)
	}
}

// keep stores an entry. If that is too large, all of its time is forgotten.
func (h history[V]) keep(out clocked, at int64, k topology.SortKey, value V, isNew bool) {
	store := h.archive.Set
	if isNew {
		store = h.archive.Add
	}
	if store(out, at, k, value) != nil {
		clock, _ := out.Clocks()
		h.archive.Forget(out, min(at, clock))
	}
}

// ceilTo rounds up.
func ceilTo(n, step int64) int64 { return floorTo(n-1, step) + step }

// rowID tells an input from all others. It is the same for each revision of one result.
func rowID(c *topology.Change) string {
	if c.ID == (tuple.Identity{}) {
		return string(intsKey(serial()))
	}
	return string(c.ID[:])
}
