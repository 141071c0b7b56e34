package task

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
)

// Backlog is a part by which a delivery shows what has piled up for a task. Any goroutine may use it.
type Backlog struct {
	// Inputs counts tuples that it has yet to process, and Output the bytes that it has yet to write.
	Inputs, Output atomic.Int64
	// Stored counts those of its inputs that wait as state.
	Stored atomic.Int64
}

// withBacklog adds the task's backlog, if it has one, to its own note.
func (t *Task) withBacklog(note string) string {
	b := Part[Backlog](t)
	if b == nil {
		return note
	}
	notes := []string{note}
	if inputs := b.Inputs.Load(); inputs > 0 {
		notes = append(notes, fmt.Sprintf("its backlog is %d tuple(s)", inputs))
	}
	if output := b.Output.Load(); output > 0 {
		notes = append(notes, fmt.Sprintf("its backlog is %d KiB of output to write", (output+1023)>>10))
	}
	return strings.Join(slices.DeleteFunc(notes, func(n string) bool { return n == "" }), "; ")
}
