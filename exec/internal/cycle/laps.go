package cycle

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/task"
)

// laps stops the inputs of a task in a cycle that must go no further. A tuple that has been round has one more tag,
// whose sequence counts its laps. So the count is inherited wherever anchors are, and other tuples carry nothing.
type laps struct {
	task  *task.Task
	halts *halts
	// The tuples of the present run are stopped if either is set.
	overdue error
	halted  *halt
}

var errDataInCycle = errors.New("in transactions, only the tuples of a request may go round a cycle")

// ErrTooManyLaps is the fate of what goes round more often than a limit.
func ErrTooManyLaps(limit int) error {
	return fmt.Errorf("the cycle did not end within %s, which is %d", conf.KeyMaxLaps, limit)
}

func (*laps) Alert() bool { return true }

func (l *laps) Inspect(c *task.Cursor, first bool) bool {
	if x := l.task.Exec; first {
		if l.overdue, l.halted = nil, l.halts.ofAll(c.Tags, x.Now); c.Batch.Feedback {
			var count uint64
			if c.Tags, count = lap(c.Tags); count > uint64(x.Shared.Settings.MaxLaps) {
				l.overdue = ErrTooManyLaps(x.Shared.Settings.MaxLaps)
			} else if x.Delivery.Attempt() != 0 && !slices.ContainsFunc(c.Tags, acker.IsRequest) {
				l.overdue = errDataInCycle
			}
		}
	}
	return l.overdue != nil || l.halted != nil
}

// lap leaves one count among the tags, in place and last: one more than the highest.
func lap(tags []task.Tag) (_ []task.Tag, count uint64) {
	others := tags[:0]
	for _, tag := range tags {
		if tag.Source == task.LapsSource {
			count = max(count, tag.Sequence)
		} else {
			others = append(others, tag)
		}
	}
	return append(others, task.Tag{Source: task.LapsSource, Sequence: count + 1}), count + 1
}

// Around sets aside one tuple of a halted tree in each worker, and drops the rest.
func (l *laps) Around(process func()) {
	cause := l.overdue
	if l.halted != nil {
		cause = l.halted.explain()
	}
	switch {
	case l.overdue == nil && l.halted == nil || l.task.Owner() != nil:
		process()
	case cause == nil:
		l.task.Skip()
	default:
		l.task.NoteError(cause)
		l.task.Conclude(&task.RejectError{Err: cause})
	}
}
