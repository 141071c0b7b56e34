package lifecycle

import (
	"fmt"
	"strings"
)

// Error is a command's failure that the operator can do something about. Any other is the cluster's, and may pass.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// Kind says what is wrong with a command.
type Kind int

// The kinds.
const (
	// Invalid means that no cluster would take it.
	Invalid Kind = iota
	NotFound
	// Conflict means that it does not fit the cluster's present state.
	Conflict
	// CannotStart means that its version of a topology did not come to run.
	CannotStart
	// TooLarge means that its answer is over a limit.
	TooLarge
)

func failure(kind Kind, format string, args ...any) error {
	return &Error{kind, strings.TrimSpace(fmt.Sprintf(format, args...))}
}
