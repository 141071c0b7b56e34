package child

import "time"

const (
	leastWindow = 2
	// MostWindow bounds the inputs that a child has yet to read.
	MostWindow = 4096
	// mostBetweenMarks keeps a child that holds its acks back from being silent for a whole window.
	mostBetweenMarks = 64
	worthWriting     = 64 << 10
	// maxWindowBytes bounds the window however few tuples it has.
	maxWindowBytes = 4 << 20
	// The window doubles while a child gets through it within quick, and halves when that takes more than slow.
	quick = 25 * time.Millisecond
	slow  = 100 * time.Millisecond
)

// Window decides how far ahead of its child a bolt may write. It cannot go by acks, which a batching child
// withholds until it has more. So each write ends in a heartbeat, whose sync says that the child has read that far.
type Window struct {
	size int
	// Inputs are numbered from 1. These are the latest to be added, written to the child, and read by it.
	Added, Written, Read uint64
	bytes                int
	// marks are the heartbeats that have no sync yet, oldest first.
	marks []mark
	// turned is when the child last finished an input or got its first, and took is how long that one took.
	turned time.Time
	took   time.Duration
}

type mark struct {
	after uint64
	bytes int
	at    time.Time
}

// NewWindow returns one that is still small.
func NewWindow() Window { return Window{size: leastWindow} }

// Owed counts the heartbeats that have no sync yet.
func (w *Window) Owed() int { return len(w.marks) }

// Unread counts the inputs that the child has yet to read.
func (w *Window) Unread() int { return int(w.Added - w.Read) }

// Full reports whether the next input must wait.
func (w *Window) Full() bool { return w.Unread() >= w.size || w.bytes >= maxWindowBytes }

// Room counts the inputs that may be added now.
func (w *Window) Room() int { return w.size - w.Unread() }

// Due reports whether enough has been added to be worth a write.
func (w *Window) Due(bytes int) bool {
	return int(w.Added-w.Written) >= min(w.size/4, mostBetweenMarks) || bytes >= worthWriting
}

// Wrote notes a write of all that has been added, with its heartbeat.
func (w *Window) Wrote(bytes int, now time.Time) {
	if w.Read == w.Written {
		w.turned = now
	}
	w.Written, w.bytes = w.Added, w.bytes+bytes
	w.marks = append(w.marks, mark{after: w.Added, bytes: bytes, at: now})
}

// Settled notes that the child has acked or failed an input, and so has read it.
// Unless the child had put it by for later, took is the time since the child was done with the one before.
func (w *Window) Settled(input uint64, now time.Time) (took time.Duration, inTurn bool) {
	if input > w.Written || input <= w.Read {
		return 0, false
	}
	if w.Read = input; now.After(w.turned) { // answers that come together each get the time of the first
		w.took, w.turned = now.Sub(w.turned), now
	}
	return w.took, true
}

// Synced notes a sync. Some children send one unasked.
func (w *Window) Synced(now time.Time) {
	if len(w.marks) == 0 {
		return
	}
	m := w.marks[0]
	w.marks, w.bytes = w.marks[1:], w.bytes-m.bytes
	if took := now.Sub(m.at); took > slow {
		w.size = max(w.size/2, leastWindow)
	} else if took < quick && m.bytes > 0 {
		w.size = min(w.size*2, MostWindow)
	}
	w.Read = max(w.Read, m.after)
}
