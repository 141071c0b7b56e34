package multilang

import "time"

const (
	leastWindow = 2
	mostWindow  = 4096
	// mostBetweenMarks keeps a child that holds its acks back from being silent for a whole window.
	mostBetweenMarks = 64
	// maxWindowBytes bounds the window however few tuples it has.
	maxWindowBytes = 4 << 20
	// The window doubles while a child gets through it within quick, and halves when that takes more than slow.
	quick = 25 * time.Millisecond
	slow  = 100 * time.Millisecond
)

// window decides how far ahead of its child a bolt may write. It cannot go by acks, which a batching child
// withholds until it has more. So each write ends in a heartbeat, whose sync says that the child has read that far.
type window struct {
	size int
	// Inputs are numbered from 1. These are the latest to be added, written to the child, and read by it.
	added, written, read uint64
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

func (w *window) unread() int { return int(w.added - w.read) }

func (w *window) full() bool { return w.unread() >= w.size || w.bytes >= maxWindowBytes }

// due reports whether enough has been added to be worth a write.
func (w *window) due(bytes int) bool {
	return int(w.added-w.written) >= min(w.size/4, mostBetweenMarks) || bytes >= readSize
}

func (w *window) wrote(bytes int, now time.Time) {
	if w.read == w.written {
		w.turned = now
	}
	w.written, w.bytes = w.added, w.bytes+bytes
	w.marks = append(w.marks, mark{after: w.added, bytes: bytes, at: now})
}

// settled notes that the child has acked or failed an input, and so has read it.
// Unless the child had put it by for later, took is the time since the child was done with the one before.
func (w *window) settled(input uint64, now time.Time) (took time.Duration, inTurn bool) {
	if input > w.written || input <= w.read {
		return 0, false
	}
	if w.read = input; now.After(w.turned) { // answers that come together each get the time of the first
		w.took, w.turned = now.Sub(w.turned), now
	}
	return w.took, true
}

// synced notes a sync. Some children send one unasked.
func (w *window) synced(now time.Time) {
	if len(w.marks) == 0 {
		return
	}
	m := w.marks[0]
	w.marks, w.bytes = w.marks[1:], w.bytes-m.bytes
	if took := now.Sub(m.at); took > slow {
		w.size = max(w.size/2, leastWindow)
	} else if took < quick && m.bytes > 0 {
		w.size = min(w.size*2, mostWindow)
	}
	w.read = max(w.read, m.after)
}
