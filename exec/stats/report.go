// Package stats is what workers and supervisors report about themselves: states, counts and latencies.
package stats

import (
	"slices"
	"time"

	"github.com/gale/gale/conf"
)

// Report is what a worker says about itself. It doubles as its heartbeat.
type Report struct {
	Worker   int           `json:"worker"`
	PID      int           `json:"pid"`
	Endpoint conf.Endpoint `json:"endpoint"`
	// Sequence rises with each report of one start of the worker.
	Sequence uint64 `json:"sequence"`
	// Generation, Switched and Active are the orders that it has carried out.
	Generation uint64 `json:"generation"`
	Switched   uint64 `json:"switched,omitempty"`
	Active     bool   `json:"active"`
	// Ready means that every task has opened and every peer is linked.
	Ready bool `json:"ready"`
	// Idle means that no tuple is queued, in process, held or awaiting its ack here.
	Idle bool `json:"idle"`
	// Ended means that the end of input has passed every task here.
	Ended bool `json:"ended"`
	// Activity changes whenever tuples move.
	Activity uint64 `json:"activity"`
	// Sent counts the tuples sent to any task, and SentRemote those that left this worker.
	Sent       uint64       `json:"sent"`
	SentRemote uint64       `json:"sent_remote"`
	Tasks      []TaskReport `json:"tasks"`
	// Paused says why transactions cannot go on for now.
	Paused string `json:"paused,omitempty"`
	// AwaitsVerdict means that a version on trial has its first transaction ready to commit.
	AwaitsVerdict bool `json:"awaits_verdict,omitempty"`
	// Resent holds, by id, the tuples of its orders that the worker has finished resending:
	// "" for one that went through or was set aside anew, or else the reason that it cannot be sent.
	Resent map[string]string `json:"resent,omitempty"`
	// Measures come about once a second. The node takes them out of the report that it keeps.
	Measures []Measure `json:"measures,omitempty"`
}

// TaskState is what a task is doing.
type TaskState string

// The states of a task.
const (
	TaskOpening TaskState = "opening"
	// TaskCannotOpen means that Open failed. It is tried again with back-off.
	TaskCannotOpen TaskState = "cannot-open"
	TaskRunning    TaskState = "running"
	// TaskWaiting means that something outside is unavailable. It is tried again with back-off.
	TaskWaiting    TaskState = "waiting"
	TaskRestarting TaskState = "restarting"
	// TaskFailing means that it is failing many tuples and passing none. They are replayed, and none is set aside.
	TaskFailing TaskState = "failing"
)

// TaskReport is one task's state, and its figures since its executor started.
type TaskReport struct {
	Task      int       `json:"task"`
	Component string    `json:"component"`
	State     TaskState `json:"state"`
	// Note is the component's own remark on what it is doing.
	Note string `json:"note,omitempty"`
	// Backlog counts the tuples that it has yet to process.
	Backlog int64 `json:"backlog,omitempty"`
	// Clock is nil unless the task has event time.
	Clock *ClockReport `json:"clock,omitempty"`
	// Unfinished means that the Flush at the end of input failed, so its results may be missing.
	Unfinished bool `json:"unfinished,omitempty"`
	// ProbeFailed means that a committer could not use its server when it opened for a trial. LastError says why.
	ProbeFailed bool `json:"probe_failed,omitempty"`
	Counts
	// Latencies are, for a spout, from sending a tuple to its ack and, for a bolt, those of Process.
	Latencies Latencies  `json:"latencies,omitempty"`
	LastError *TaskError `json:"last_error,omitempty"`
	// LastRejection is the cause of a tuple that was set aside, within a second of the last.
	LastRejection *TaskError `json:"last_rejection,omitempty"`
}

// WaitsForWork is what a clock waits for while some bolt is behind. Only a view of all workers can tell which.
const WaitsForWork = "tuples or timers that are being worked off, here or upstream"

// ClockReport is a task's event time.
type ClockReport struct {
	Watermark time.Time `json:"watermark,omitzero"`
	// WaitsFor says what holds it back, if anything does.
	WaitsFor string `json:"waits_for,omitempty"`
}

// Counts are exact. A spout counts trees acked and failed; a bolt counts its inputs,
// each as one of acked, failed or rejected.
type Counts struct {
	Emitted  uint64 `json:"emitted"`
	Acked    uint64 `json:"acked"`
	Failed   uint64 `json:"failed"`
	Rejected uint64 `json:"rejected"`
	Restarts uint64 `json:"restarts"`
	// Revised counts the emits that replace or revoke an earlier row.
	Revised uint64 `json:"revised,omitempty"`
}

// Add adds other's counts to c.
func (c *Counts) Add(other Counts) {
	c.Emitted += other.Emitted
	c.Acked += other.Acked
	c.Failed += other.Failed
	c.Rejected += other.Rejected
	c.Restarts += other.Restarts
	c.Revised += other.Revised
}

// TaskError is an error or a panic in a task.
type TaskError struct {
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
	Stack   string    `json:"stack,omitempty"`
	// Tuple is the input that it is about, if any, as JSON that may be cut short.
	Tuple string `json:"tuple,omitempty"`
}

// Concealed returns a copy with secrets taken out, or nil for nil.
func (e *TaskError) Concealed(conceal func(string) string) *TaskError {
	if e == nil {
		return nil
	}
	return &TaskError{Time: e.Time, Message: conceal(e.Message), Stack: conceal(e.Stack), Tuple: conceal(e.Tuple)}
}

// Paused returns the first reason that any worker gives.
func Paused(reports []Report) string {
	for _, r := range reports {
		if r.Paused != "" {
			return r.Paused
		}
	}
	return ""
}

// Quiet reports whether no tuple is in flight anywhere. Each argument holds a report from every worker,
// and each of later must have been made after all of earlier were received: one round alone can miss
// a tuple that moves from a worker not yet asked to one already asked.
func Quiet(earlier, later []Report) bool {
	return len(earlier) == len(later) && !slices.ContainsFunc(later, func(now Report) bool {
		return !now.Idle || !slices.ContainsFunc(earlier, func(was Report) bool {
			return was.Worker == now.Worker && was.Endpoint == now.Endpoint && was.Sequence < now.Sequence &&
				was.Idle && was.Activity == now.Activity
		})
	})
}
