package engine

import (
	"time"

	"github.com/gale/gale/exec/internal/acker"
)

// restartError counts as a panic, but has no stack and keeps its own words.
type restartError struct{ error }

func (e restartError) Unwrap() []error { return []error{e.error, &panicError{}} }

// Restart marks an error as the end of the task's instance.
func Restart(err error) error { return restartError{err} }

// NoteError shows an error that fails nothing.
func (t *Task) NoteError(err error) { t.noteError(err) }

// Await sends all that has gathered, and parks until a wake or for that long. It reports whether to go on.
// The call under way is not taken for stuck, but the time does count against held inputs.
func (t *Task) Await(most time.Duration) bool {
	x, stalled := t.x, t.x.stalled
	running := x.stall(x.engine.now() + most)
	x.stalled = stalled
	return running
}

// Holds reports whether an input is still open.
func (t *Task) Holds(input Held) bool { return t.holds.find(input) != nil }

// Renew starts a held input's time-out again.
func (t *Task) Renew(input Held) {
	if h := t.holds.find(input); h != nil {
		h.since = t.x.now - t.x.stalled
	}
}

// GiveBack fails a held input through no fault of its own.
func (t *Task) GiveBack(input Held, cause error) {
	if h := t.holds.find(input); h != nil {
		t.fail(h, acker.Errored, acker.OnNobody, cause)
		t.holds.release(input)
	}
}

// Suspect reports whether the input under way has failed in company, and must now be tried alone.
func (t *Task) Suspect() bool { return t.alone }

// SetProcessing says whether emits have to do with the input under way, and returns what held before.
func (t *Task) SetProcessing(processing bool) (was bool) {
	was, t.processing = t.processing, processing
	return was
}
