// Package failure decides what follows a failure: how long to wait, and whether a tuple is bad or its bolt is in an outage.
// It does no I/O, and reads no clock.
package failure

import (
	"math/rand/v2"
	"time"
)

// SlowestRetry caps every back-off.
const SlowestRetry = 5 * time.Second

// Backoff returns the pause after that many failures in a row.
func Backoff(failures int) time.Duration {
	return min(10*time.Millisecond<<min(max(failures-1, 0), 16), SlowestRetry)
}

// Jittered returns a time in the second half of d, so that what failed together is not tried together again.
func Jittered(d time.Duration) time.Duration { return d - rand.N(d/2+1) }
