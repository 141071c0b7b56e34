package supervisor

import (
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// silenceLimit is how long a worker may go without a report, and firstReportLimit how long a new one may.
	silenceLimit     = 10 * time.Second
	firstReportLimit = time.Minute
	// stopLimit is how long a worker has to close its tasks and save its positions.
	stopLimit = 10 * time.Second
	// hastyStopLimit is how long it has when the wait for its tuples has already run out, perhaps on a hung sink.
	hastyStopLimit = 2 * time.Second
	// A worker that lasts for steadyAfter has left any crash loop.
	steadyAfter  = 30 * time.Second
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second
)

// life is what decides a worker's fate.
type life struct {
	// wanted means that the cluster's state has it running on this node.
	wanted bool
	// hasty means that its run was stopped with tuples in flight.
	hasty bool
	// saving counts its last positions that are still on their way to the leader.
	saving int
	// launching lasts from the decision to start it until it has a process, or has failed to get one.
	launching, running, reported bool
	started, heard               time.Time
	// unwantedSince is zero while it is wanted.
	unwantedSince     time.Time
	restarts, crashes int
	pauses            backoff.ExponentialBackOff
	notBefore         time.Time
}

type action int

const (
	leave action = iota
	launch
	killFrozen
	killStubborn
	forget
)

// next returns what to do about the worker now.
func (l *life) next(now time.Time) action {
	if l.wanted {
		l.unwantedSince = time.Time{}
	} else if l.unwantedSince.IsZero() {
		l.unwantedSince = now
	}
	if l.running && now.Sub(l.started) >= steadyAfter && l.reported {
		l.crashes = 0
	}
	patience := firstReportLimit
	if l.reported {
		patience = silenceLimit
	}
	switch {
	case l.launching:
		return leave
	case l.running && !l.wanted && now.Sub(l.unwantedSince) >= l.stopLimit():
		return killStubborn
	case l.running && now.Sub(l.heard) >= patience:
		return killFrozen
	case l.running, l.saving > 0:
		return leave
	case !l.wanted:
		return forget
	case now.Before(l.notBefore):
		return leave
	}
	return launch
}

func (l *life) stopLimit() time.Duration {
	if l.hasty {
		return hastyStopLimit
	}
	return stopLimit
}

func (l *life) began(now time.Time) {
	l.launching, l.running, l.reported, l.started, l.heard = false, true, false, now, now
}

// failed notes a death or a failed start. The first is retried at once, and those that follow ever more slowly.
func (l *life) failed(now time.Time) {
	l.launching, l.running = false, false
	l.restarts++
	l.crashes++
	if l.crashes == 1 {
		l.pauses = backoff.ExponentialBackOff{InitialInterval: firstBackoff, Multiplier: 2, MaxInterval: maxBackoff}
	} else {
		l.notBefore = now.Add(l.pauses.NextBackOff())
	}
}
