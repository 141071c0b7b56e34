package engine

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// pulsePeriod is about the longest that a busy executor keeps output and acks to itself.
	pulsePeriod = time.Millisecond
	// sweepsPerTimeout is how often in one message time-out holds expire and waiting trees are vouched for.
	sweepsPerTimeout = 8
	// backstopSweeps fails a tree that nobody has vouched for. It exceeds the time-out, so that
	// the task that kept a tuple too long fails it first, with a better cause.
	backstopSweeps = 2 * sweepsPerTimeout
	// flushPeriod is the longest that a bolt goes without Flush while its input keeps coming.
	flushPeriod = 250 * time.Millisecond
	// positionPeriod spaces the writes of a spout's positions.
	positionPeriod = 500 * time.Millisecond
	// slowestPoll is the longest that an idle spout sleeps between calls of Next.
	slowestPoll = 25 * time.Millisecond
	// linkGrace lets the orders come that explain why a peer has left, before the loss of its link is given as a cause.
	linkGrace = 50 * time.Millisecond
	// slowestRetry caps every back-off.
	slowestRetry = 5 * time.Second
	// hostLimit bounds one call to the Host, and lastCallLimit one made while stopping.
	hostLimit     = 15 * time.Second
	lastCallLimit = 2 * time.Second

	never = time.Duration(1<<63 - 1)
)

// backoff returns the pause after that many failures in a row.
func backoff(failures int) time.Duration {
	return min(10*time.Millisecond<<min(max(failures-1, 0), 16), slowestRetry)
}

// jittered returns a time in the second half of d, so that what failed together is not tried together again.
func jittered(d time.Duration) time.Duration { return d - rand.N(d/2+1) }

// pulse tells busy executors that time has passed, so that they need not read a clock for each tuple.
// It beats only when asked, so an idle worker has no timer running.
type pulse struct {
	beats atomic.Uint32
	_     [60]byte // every executor reads beats for every tuple
	armed atomic.Bool
}

// watch returns the count of beats, which will change within about pulsePeriod.
func (p *pulse) watch() uint32 {
	beats := p.beats.Load()
	if !p.armed.Load() && p.armed.CompareAndSwap(false, true) {
		time.AfterFunc(pulsePeriod, p.beat)
	}
	return beats
}

func (p *pulse) beat() {
	p.armed.Store(false)
	p.beats.Add(1)
}

// signal wakes whoever waits on a channel with room for one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// maxMessage bounds the text of an error that is sent or stored.
const maxMessage = 8 << 10

func clipped(text string) string {
	if len(text) <= maxMessage {
		return text
	}
	return strings.ToValidUTF8(text[:maxMessage], "") + "…"
}
