package acked

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/stats"
)

// bolts fails the trees of inputs that fail, and leaves trying them again to their spouts.
type bolts struct {
	executor
	// mu guards the judges and suspected, which the sweep reads too.
	mu        sync.Mutex
	suspected suspicion
}

// bolt is one task's part.
type bolt struct {
	*task.Task
	all   *bolts
	judge failure.Judge
	// replayFailed means that the latest failure was of a replay, in no outage.
	replayFailed bool
	backlog      task.Backlog
}

// suspicion is the input under way, made known to the sweep because it has failed before.
type suspicion struct {
	task        *task.Task
	tags        []task.Tag
	fingerprint uint16
}

func newBolts(x *task.Executor) *bolts {
	all := &bolts{executor: executor{x}}
	for _, t := range x.Tasks {
		t.DeliveryData = &bolt{Task: t, all: all}
		t.Extend(t.DeliveryData)
		t.Extend(&boltOf(t).backlog)
	}
	return all
}

func boltOf(t *task.Task) *bolt { return t.DeliveryData.(*bolt) }

func (*bolts) Begin()                                 {}
func (*bolts) Receive(*task.Runner, *dataflow.Batch)  {}
func (*bolts) Mark(int, dataflow.Mark)                {}
func (*bolts) Rest() bool                             { return false }
func (*bolts) Status(ended bool) dataflow.Status      { return dataflow.Status{Idle: true, Ended: ended} }
func (*bolts) Effects(*task.Task) uint64              { return 0 }
func (*bolts) Stepped(*task.Task) bool                { return false }
func (*bolts) Undo(*task.Task) bool                   { return true }
func (*bolts) Retains(*task.Task, *task.Failure) bool { return false }
func (*bolts) CallFailed(*task.Task, error)           {}

// Restarted leaves the pace to the spout if the cause was a replay, since that has backed off already.
func (*bolts) Restarted(t *task.Task, _ error) (paced bool) {
	paced, boltOf(t).replayFailed = boltOf(t).replayFailed, false
	return paced
}

// Judge takes those together that had no ack between them.
func (x *bolts) Judge(t *task.Task, failures []task.Failure) {
	for len(failures) > 0 {
		count := 1
		for count < len(failures) && failures[count].Passed == failures[0].Passed {
			count++
		}
		x.judgeGroup(t, failures[:count])
		failures = failures[count:]
	}
}

// judgeGroup fails inputs that failed together, or sets the culprit aside on its last attempt.
func (x *bolts) judgeGroup(t *task.Task, failures []task.Failure) {
	var trees [][]task.Tag
	failures = slices.DeleteFunc(failures, func(f task.Failure) bool {
		if f.Innocent {
			t.Fail(&f, failure.OnNobody)
		} else {
			trees = append(trees, task.Trees(f.Tags))
		}
		return f.Innocent
	})
	verdict := failure.Verdict{SetAside: -1}
	if !x.Stopping() && len(failures) > 0 {
		x.mu.Lock()
		verdict = boltOf(t).judge.Judge(trees, failures[0].Passed, t.Now())
		x.mu.Unlock()
	}
	for i := range failures {
		if f := &failures[i]; i == verdict.SetAside {
			t.SetAside(&f.Input, fmt.Errorf("it failed on its last attempt: %w", f.Err))
		} else {
			t.Fail(f, verdict.Blame)
		}
	}
	boltOf(t).replayFailed = len(trees) == 1 && failure.MarkOf(trees[0])&failure.Retried != 0 && verdict.Blame != failure.OnOutage ||
		len(trees) == 0 && boltOf(t).replayFailed
	if verdict.Blame == failure.OnOutage {
		t.SetState(stats.TaskFailing)
	}
}

// Attend ends the state of failing once the task has passed a tuple.
func (b *bolt) Attend() time.Duration {
	if b.State() == stats.TaskFailing {
		b.all.mu.Lock()
		outage := b.judge.Outage(b.Counts.Acked, b.Exec.Now)
		b.all.mu.Unlock()
		if !outage {
			b.SetState(stats.TaskRunning)
		}
	}
	return never
}

func (*bolt) Alert() bool { return false }

func (*bolt) Inspect(c *task.Cursor, _ bool) bool { return failure.MarkOf(c.Tags)&failure.Alone != 0 }

// Around keeps an input that has failed in company, or hung, apart from all others.
func (b *bolt) Around(process func()) {
	mark := failure.MarkOf(b.Tags)
	switch {
	case failure.Condemned(mark, b.Component.ID, b.Encoded()):
		b.Conclude(&task.RejectError{Err: fmt.Errorf("it hung the bolt: %w", b.ErrStuck())})
	case mark&failure.Alone != 0 || b.Alone:
		s := suspicion{b.Task, slices.Clone(b.Tags), failure.Culprit(b.Component.ID, b.Encoded())}
		b.Isolate(func() {
			b.all.suspect(s)
			process()
		})
		b.all.suspect(suspicion{})
	default:
		process()
	}
}

// suspect leaves nothing else to be lost in a hang.
func (x *bolts) suspect(s suspicion) {
	x.StoreRejects()
	x.Flush()
	x.PublishCounts()
	x.mu.Lock()
	defer x.mu.Unlock()
	x.suspected = s
}
