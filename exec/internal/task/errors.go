package task

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/gale/gale/exec/internal/state"
)

// RejectError marks a tuple that can never succeed.
type RejectError struct{ Err error }

func (e *RejectError) Error() string { return e.Err.Error() }
func (e *RejectError) Unwrap() error { return e.Err }

// UnavailableError marks a call that should be made again once the outside world is ready.
type UnavailableError struct{ Err error }

func (e *UnavailableError) Error() string { return e.Err.Error() }
func (e *UnavailableError) Unwrap() error { return e.Err }

// BlamelessError is an error of a call that is no fault of its input, and that cannot be waited out in place.
type BlamelessError struct{ error }

// PanicError is a panic in a component's code.
type PanicError struct {
	value any
	stack string
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.value) }

// RestartError counts as a panic, but has no stack and keeps its own words.
type RestartError struct{ error }

func (e RestartError) Unwrap() []error { return []error{e.error, &PanicError{}} }

// Restart marks an error as the end of the task's instance.
func Restart(err error) error { return RestartError{err} }

// StackError is an error from another language, with its stack.
type StackError struct {
	error
	Stack string
}

func (e StackError) Unwrap() error { return e.error }

// WithStack makes one.
func WithStack(err error, stack string) error { return StackError{err, stack} }

// Catch turns a panic into an error. It must be deferred directly.
func Catch(err *error) {
	switch value := recover(); value {
	case nil:
	case any(state.ErrUnread):
		*err = BlamelessError{state.ErrUnread}
	default:
		*err = &PanicError{value: value, stack: string(debug.Stack())}
	}
}

// Guarded calls a component's code, which may be nil.
func Guarded(call func() error) (err error) {
	if call == nil {
		return nil
	}
	defer Catch(&err)
	return call()
}

// Is reports whether an error is, or wraps, an E.
func Is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// MaxMessage bounds the text of an error that is sent or stored.
const MaxMessage = 8 << 10

// Clipped bounds text by MaxMessage.
func Clipped(text string) string {
	if len(text) <= MaxMessage {
		return text
	}
	return strings.ToValidUTF8(text[:MaxMessage], "") + "…"
}
