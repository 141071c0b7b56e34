package txn

import "time"

const (
	// Input keeps up with the wall clock if it is no further behind than this, beyond its lag and the delay that it has shown.
	keepingUp = 5 * time.Minute
	// A delay is remembered for delayMemory, and one beyond that is a backfill. In the first tuples, and while catching up, one beyond firstDelay is a backlog.
	delayMemory, firstDelay = time.Hour, time.Minute
)

// pace is how a bolt's input has been arriving, by which the wall clock may stand in for event time while it is quiet.
type pace struct {
	// stale means that the latest time was not keeping up when it came.
	stale bool
	// delay is the most by which tuples have lately come behind the latest, beyond the lag. It was shown at shownAt.
	delay, shownAt time.Duration
}

// show takes how far a transaction's earliest tuple was behind. Known means that the input had been heard before, and read to its end.
func (p *pace) show(delay time.Duration, known bool, now time.Duration) {
	if delay > delayMemory || !known && delay > firstDelay {
		return
	}
	if delay = max(delay, 0); delay >= p.delay || now-p.shownAt > delayMemory {
		p.delay, p.shownAt = delay, now
	}
}

// allowance is how much longer than usual a quiet partition is waited for.
func (p *pace) allowance() time.Duration { return p.delay + p.delay/4 }
