package multilang

import (
	"testing"
	"time"
)

// round fills the window, and has the child read all of it in that time.
func (w *window) round(took time.Duration) {
	for !w.full() {
		w.added++
	}
	w.wrote(1, time.Time{})
	w.synced(time.Time{}.Add(took))
}

func TestTheWindowFollowsTheChildsPace(t *testing.T) {
	w := window{size: leastWindow}
	for _, step := range []struct {
		each        time.Duration
		least, most int
	}{{time.Microsecond, mostWindow, mostWindow}, {time.Millisecond, 25, 100}, {time.Second, leastWindow, leastWindow}} {
		for range 20 {
			w.round(time.Duration(w.size) * step.each)
		}
		if w.size < step.least || w.size > step.most || w.unread() != 0 {
			t.Errorf("at %s a tuple, the window is %+v", step.each, w)
		}
	}
}

func TestOnlyWhatWasWrittenCanCountAsRead(t *testing.T) {
	w := window{size: mostWindow, added: 3}
	w.wrote(maxWindowBytes, time.Time{})
	w.added++
	w.settled(2, time.Time{})
	if w.settled(4, time.Time{}); w.unread() != 2 || !w.full() {
		t.Errorf("after acks, the window is %+v", w)
	}
	w.synced(time.Time{})
	if w.synced(time.Time{}); w.unread() != 1 || w.full() {
		t.Errorf("after a sync, and one unasked, the window is %+v", w)
	}
}
