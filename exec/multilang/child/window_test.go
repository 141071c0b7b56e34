package child

import (
	"testing"
	"time"
)

// round fills the window, and has the child read all of it in that time.
func (w *Window) round(took time.Duration) {
	for !w.Full() {
		w.Added++
	}
	w.Wrote(1, time.Time{})
	w.Synced(time.Time{}.Add(took))
}

func TestTheWindowFollowsTheChildsPace(t *testing.T) {
	w := NewWindow()
	for _, step := range []struct {
		each        time.Duration
		least, most int
	}{{time.Microsecond, MostWindow, MostWindow}, {time.Millisecond, 25, 100}, {time.Second, leastWindow, leastWindow}} {
		for range 20 {
			w.round(time.Duration(w.size) * step.each)
		}
		if w.size < step.least || w.size > step.most || w.Unread() != 0 {
			t.Errorf("at %s a tuple, the window is %+v", step.each, w)
		}
	}
}

func TestOnlyWhatWasWrittenCanCountAsRead(t *testing.T) {
	w := Window{size: MostWindow, Added: 3}
	w.Wrote(maxWindowBytes, time.Time{})
	w.Added++
	w.Settled(2, time.Time{})
	if w.Settled(4, time.Time{}); w.Unread() != 2 || !w.Full() {
		t.Errorf("after acks, the window is %+v", w)
	}
	w.Synced(time.Time{})
	if w.Synced(time.Time{}); w.Unread() != 1 || w.Full() {
		t.Errorf("after a sync, and one unasked, the window is %+v", w)
	}
}
