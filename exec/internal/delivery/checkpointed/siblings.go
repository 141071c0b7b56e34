package checkpointed

import (
	"time"

	"github.com/gale/gale/exec/internal/failure"
)

// siblings lets a task that gets no more input learn from the bolt's other tasks that it is in no outage.
// Otherwise a few bad tuples of a quiet key would hold back, for ever, all that must come after them.
type siblings struct {
	// acked is the task's count at the last barrier.
	acked uint64
	// grewAt is when the queue last took an input.
	grewAt time.Duration
}

// hasPassed reports, once for each transaction, whether the task has passed a tuple that its siblings should hear of.
func (r *retries) hasPassed() bool {
	before := max(r.siblings.acked, r.Inherited.Acked)
	r.siblings.acked = r.Counts.Acked
	return r.Counts.Acked != before && len(r.TasksOf(r.Component.ID)) > 1
}

// passedOver reports whether the task has had no input for a while, although another has passed a tuple since its last.
// A task that is in an outage of its own goes on getting input, or is full.
func (r *retries) passedOver() bool {
	if !r.queue.Outage() || r.queue.Full() || r.x.Now-r.siblings.grewAt < failure.SlowestRetry {
		return false
	}
	number, known := r.x.attempt.passedIn.Load(r.Component.ID)
	return known && number.(uint64) >= r.grewIn
}
