package checkpointed

import (
	"maps"
	"math"

	"github.com/gale/gale/conf"
)

// tasksChunk holds, in place of data, how many tasks shared the committer's keys when an output was prepared. With none it was one.
const tasksChunk = math.MaxUint32 - 1

// sharers returns how many tasks share a committer's keys.
func (p *Part) sharers() uint64 {
	for _, in := range p.Component.Inputs {
		if in.Grouping == conf.Fields && p.Component.Commits {
			return uint64(len(p.TasksOf(p.Component.ID)))
		}
	}
	return 1
}

// handover keeps a key's output in order when the key has moved to another task. What was prepared under one number of tasks
// is written, by every task, before any that was prepared under the next.
type handover struct {
	// earlier has the finished periods with one number of tasks, oldest first.
	earlier []period
	latest  period
}

// period has the last transaction for which some output is owed, and the last of each task that now owes any.
type period struct {
	sharers, through uint64
	owed             map[int]uint64
}

// begin ends the latest period, unless it has that number of tasks.
func (h *handover) begin(sharers uint64) {
	if sharers == h.latest.sharers {
		return
	}
	if len(h.latest.owed) > 0 {
		h.earlier = append(h.earlier, h.latest)
	}
	h.latest = period{sharers: sharers, owed: map[int]uint64{}}
}

// add takes the stored outputs of all tasks, in order.
func (h *handover) add(task int, o *output) {
	h.begin(max(o.sharers, 1))
	h.latest.through, h.latest.owed[task] = o.Number, o.Number
}

// awaited reports whether other tasks may be waiting for a transaction's output.
func (h *handover) awaited(number uint64) bool {
	return len(h.earlier) > 0 && number <= h.earlier[len(h.earlier)-1].through
}

// allows reports whether a transaction's output may be written, given through which transaction each task has written its own.
func (h *handover) allows(number uint64, written func() map[int]uint64) bool {
	for _, p := range h.earlier {
		if number <= p.through {
			break
		}
		done := written()
		for task, last := range p.owed {
			if done[task] < last {
				return false
			}
		}
	}
	return true
}

// writtenThrough is a task's word that it has written its output through a transaction.
type writtenThrough struct {
	Task   int    `json:"task"`
	Number uint64 `json:"number"`
}

func (a *attempt) noteWritten(w writtenThrough) {
	a.mu.Lock()
	a.written[w.Task] = w.Number
	a.mu.Unlock()
	a.view.WakeAll()
}

func (a *attempt) writtenSoFar() map[int]uint64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.written)
}
