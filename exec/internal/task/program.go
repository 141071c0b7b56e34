package task

import (
	"context"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/tuple"
)

// Program is the code of a topology.
type Program struct {
	// Components is by id.
	Components map[string]Component
	// TaskHooks holds, by name, how to add a hook to a task.
	TaskHooks   map[string]func(*Task) error
	WorkerHooks []WorkerHook
}

// WorkerHook starts something that a worker's tasks share, and returns how to shut it down.
type WorkerHook func(w *Worker) (shutdown func() error, err error)

// Lag is how much of its source a spout task has yet to emit. A source gives one or the other.
type Lag struct{ Records, Bytes int64 }

// Component is the code of one spout or bolt.
type Component struct {
	// New makes one task's instance, at its start and after each panic.
	New func(*Task) Instance
	// Groupers makes, for each input with a custom grouping, one sending task's Grouper.
	Groupers map[int]func(sender *Task, targets []int) Grouper
	// Sharers is Groupers for subscriptions.
	Sharers []func(sender *Task, targets []int) Grouper
	// Release gives up what the component's description Holds, for the topology of that name.
	Release func(ctx context.Context, topology string) error
	States  []State
	Timed   bool
	// TimersReach is how far past the end of its input a bolt's timers may set others.
	TimersReach time.Duration
	// TimerField is a field of its output that is never before the timer that emitted it.
	TimerField string
	// Combiner is set for a bolt that can merge partial aggregates, and KeepsLast for a sink that keeps one tuple for each key.
	Combiner  func(fields []string) column.Combiner
	KeepsLast bool
}

// State is the code of some managed state.
type State struct {
	Name string
	// Index is where in a task's States the result of Open goes.
	Index int
	Open  func(*state.Scope, conf.Slot) any
}

// Grouper appends to chosen the tasks that get a tuple.
type Grouper func(chosen []int, t tuple.Tuple) []int

// Instance is one task's code. A nil function is one that the component does not have.
// All are called on the executor's goroutine.
type Instance struct {
	Open  func() error
	Close func() error

	// Process has a loop over the rows for each of a bolt's inputs. It returns at the first error, or when the cursor stops.
	Process  []func(*Cursor) error
	Tick     func(now time.Time) error
	Flush    func(reason FlushReason) error
	Complete func(round int) error
	Timer    func(at int64) error
	Finish   func(Transaction) error
	Prepare  func() ([]byte, error)
	Commit   func(Transaction, []byte) error
	Roller   Roller

	Next       func() error
	Ack        func(id uint64)
	Fail       func(id uint64)
	Activate   func() error
	Deactivate func() error
	Seek       func(saved conf.Positions) error
	Positions  func() conf.Positions
	Backlog    func() []string
	Lag        func() (Lag, bool)
	// Delegating reports whether a child is at work on the bolt's inputs.
	Delegating func() bool
}

// FlushReason says why a bolt is asked to flush.
type FlushReason uint8

// The reasons.
const (
	FlushIdle FlushReason = iota
	FlushEnded
	FlushBarrier
)
