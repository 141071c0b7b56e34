package blackbox

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/task"
)

// Attach has a bolt's inputs noted while the box is watching.
func (b *Box) Attach(t *task.Task) {
	if t.Component.Kind == conf.Bolt {
		t.Extend(&watch{b, t})
	}
}

type watch struct {
	box  *Box
	task *task.Task
}

func (w *watch) Alert() bool                     { return w.box.Watching() }
func (w *watch) Isolates() bool                  { return w.Alert() }
func (w *watch) Inspect(*task.Cursor, bool) bool { return w.Alert() }

// Around sets aside an input that was under way at too many deaths of the process. One that was at any first pauses
// for a random time, so that an innocent one is not under way at the next too.
func (w *watch) Around(process func()) {
	t, x := w.task, w.task.Exec
	if !w.box.Watching() {
		process()
		return
	}
	fingerprint := xxh3.HashStringSeed(t.Encoded(), xxh3.HashString(t.Component.ID))
	strikes := w.box.Strikes(fingerprint)
	if strikes >= max(t.Settings.MaxAttempts-BlindCrashes, 1) && (len(t.Tags) > 0 || x.Delivery.Attempt() != 0) {
		t.Conclude(&task.RejectError{Err: errors.New("the worker's process died each time that the bolt had it; the worker's log says how")})
		return
	}
	if strikes > 0 {
		x.Pause(rand.N(time.Second))
	}
	defer w.box.Note(x.First, w.box.Note(x.First, fingerprint))
	if strikes > 0 {
		t.Isolate(process)
	} else {
		process()
	}
}

// Stalling clears the note: whatever crashes meanwhile, it is not this input.
func (w *watch) Stalling() (resumed func()) {
	x := w.task.Exec
	if !w.box.Watching() {
		return func() {}
	}
	was := w.box.Note(x.First, 0)
	return func() { w.box.Note(x.First, was) }
}
