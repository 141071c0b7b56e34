package engine

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/gale/gale/conf"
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

// Component is the code of one spout or bolt.
type Component struct {
	// New makes one task's instance, at its start and after each panic.
	New func(*Task) Instance
	// Groupers makes, for each input with a custom grouping, one sending task's Grouper.
	Groupers map[int]func(sender *Task, targets []int) Grouper
	// Sharers is Groupers for subscriptions.
	Sharers []func(sender *Task, targets []int) Grouper
	States  []State
	Timed   bool
	// TimersReach is how far past the end of its input a bolt's timers may set others.
	TimersReach time.Duration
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

	// Process has one function for each of a bolt's inputs.
	Process []func(encoded string) error
	// Direct returns a func(I) that gives a fused bolt an input of its own type, unencoded.
	Direct   func(*Fused) any
	Tick     func(now time.Time) error
	Flush    func(reason FlushReason) error
	Complete func(round int) error
	Timer    func(at int64) error
	Finish   func(Transaction) error
	Prepare  func() ([]byte, error)
	Commit   func(Transaction, []byte) error

	Next       func() error
	Ack        func(id uint64)
	Fail       func(id uint64)
	Activate   func() error
	Deactivate func() error
	Seek       func(saved conf.Positions) error
	Positions  func() conf.Positions
	Backlog    func() []string
	Lag        func() (Lag, bool)
}

// FlushReason says why a bolt is asked to flush.
type FlushReason uint8

// The reasons.
const (
	FlushIdle FlushReason = iota
	FlushEnded
	FlushBarrier
)

// RejectError marks a tuple that can never succeed.
type RejectError struct{ Err error }

func (e *RejectError) Error() string { return e.Err.Error() }
func (e *RejectError) Unwrap() error { return e.Err }

// UnavailableError marks a call that should be made again once the outside world is ready.
type UnavailableError struct{ Err error }

func (e *UnavailableError) Error() string { return e.Err.Error() }
func (e *UnavailableError) Unwrap() error { return e.Err }

// panicError is a panic in a component's code.
type panicError struct {
	value any
	stack string
}

func (e *panicError) Error() string { return fmt.Sprintf("panic: %v", e.value) }

// caught turns a panic into an error. It must be deferred directly.
func caught(err *error) {
	if value := recover(); value != nil {
		*err = errorOfPanic(value)
	}
}

func errorOfPanic(value any) error {
	if value == any(state.ErrUnread) {
		return spoilingError{state.ErrUnread} // no fault of the bolt's or of its input
	}
	return &panicError{value: value, stack: string(debug.Stack())}
}

// guarded calls a component's code, which may be nil.
func guarded(call func() error) (err error) {
	if call == nil {
		return nil
	}
	defer caught(&err)
	return call()
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
