// Package failure decides what follows a failure: how long to wait, and whether a tuple is bad or its bolt is in an outage.
// It does no I/O, and reads no clock.
//
// The policy is in this file. It is applied wherever a tuple's attempts can be counted: by a Queue for an input that is
// tried again in place, by a Record and a Judge for one that its spout replays, and by Suspects across rollbacks.
package failure

import (
	"time"

	"github.com/cenkalti/backoff/v5"
)

// ManyTuples failing, with none passing after them, is an outage until something shows otherwise.
const ManyTuples = 3

// isOutage reports whether tuples that have failed, with none passing after them, must be kept. Ended means that no later
// one will come to show which it is. They are then set aside, since a resend costs little and a run that never ends costs much.
func isOutage(failing int, ended bool) bool { return failing >= ManyTuples && !ended }

// SlowestRetry caps every back-off.
const SlowestRetry = 5 * time.Second

// Backoff returns the pause after that many failures in a row of a call that has no input.
func Backoff(failures int) time.Duration {
	return nthPause(backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, Multiplier: 2, MaxInterval: SlowestRetry}, max(failures, 1))
}

// retryPause precedes a tuple's retry that has had that many before it. It is none at first, and then up to 0.25 s, four times that, and so on.
// Each is a random time in the second half of that, so that what failed together is not tried together again.
func retryPause(retries int, longest time.Duration) time.Duration {
	const first = 250 * time.Millisecond
	return nthPause(backoff.ExponentialBackOff{InitialInterval: first * 3 / 4, Multiplier: 4, MaxInterval: longest * 3 / 4, RandomizationFactor: 1.0 / 3}, retries)
}

func nthPause(pauses backoff.ExponentialBackOff, n int) (pause time.Duration) {
	const enough = 16 // to reach any cap
	for range min(n, enough) {
		pause = pauses.NextBackOff()
	}
	return pause
}
