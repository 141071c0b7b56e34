package task

import (
	"slices"

	"github.com/gale/gale/exec/internal/dataflow"
)

// Queuer is a part that has inputs which the task has yet to try.
type Queuer interface {
	Untried(yield func(*Input) bool)
}

// Isolator is a part that at times needs the task to work on nothing but the input under way.
type Isolator interface{ Isolates() bool }

// Waiting is an input that waits for a task. It is good only while it is being yielded.
type Waiting struct {
	Route dataflow.Route
	Rows  dataflow.Rows
	Row   int
}

// Upcoming yields, within Process, the inputs after the one under way, each once. It reports whether those were all that wait.
// With inOrder it leaves out those that may yet change places with others from their source. Yield must call no component's code.
func (t *Task) Upcoming(inOrder bool, yield func(Waiting) bool) (all bool) {
	if slices.ContainsFunc(Parts[Isolator](t), Isolator.Isolates) {
		return false
	}
	one := &dataflow.Encoded{Items: make([]string, 1)}
	for _, part := range Parts[Queuer](t) {
		for in := range part.Untried {
			if one.Items[0] = in.Encoded; !yield(Waiting{Route: in.Route, Rows: one}) {
				return false
			}
		}
	}
	x := t.Exec
	switch {
	case len(t.Batch.Runs) == 0: // a retry hides the batch that it has interrupted
		return false
	case !t.yieldRows(t.Batch.Rows, t.Batch.Runs, 0, t.At+1, yield):
		return false
	case !x.Has(t.ID): // a fused task's later input has yet to be made
		return true
	case x.Buffer != nil && (inOrder || !t.yieldBuffered(yield)):
		return false
	}
	for b := range x.Upcoming {
		if !t.yieldRows(b.Rows, b.Runs, 0, 0, yield) {
			return false
		}
	}
	return true
}

// yieldBuffered passes over the batch under way, which is first in the Buffer if it came from there.
func (t *Task) yieldBuffered(yield func(Waiting) bool) bool {
	underWay := 0
	if !t.Exec.Taken(t.Batch) {
		underWay = t.Batch.Rows.Len()
	}
	for b := range t.Exec.Buffer.All {
		if underWay > 0 {
			for _, run := range b.Runs {
				underWay -= int(run.Count)
			}
		} else if !t.yieldRows(b.Batch.Rows, b.Runs, b.FirstRow, 0, yield) {
			return false
		}
	}
	return true
}

// yieldRows yields the task's rows from one on, among runs that start at row first.
func (t *Task) yieldRows(rows dataflow.Rows, runs []dataflow.Run, first, from int, yield func(Waiting) bool) bool {
	for _, run := range runs {
		end := first + int(run.Count)
		for row := max(first, from); row < end && int(run.To) == t.ID; row++ {
			if !yield(Waiting{run.Route, rows, row}) {
				return false
			}
		}
		first = end
	}
	return true
}
