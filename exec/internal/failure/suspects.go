package failure

import (
	"maps"
	"slices"

	"github.com/zeebo/xxh3"
)

// maxSuspects bounds one bolt's. Those beyond it are found in later attempts.
const maxSuspects = 1 << 16

// Fingerprint knows a tuple again in a later attempt. It is never 0.
func Fingerprint(encoded string) uint64 { return xxh3.HashString(encoded) | 1 }

// Suspect is a tuple that has failed in a bolt, and has not committed since.
type Suspect struct {
	// Strikes counts the attempts in which it failed on its own.
	Strikes int
	Cause   string
	// unmatched means that its task passed no tuple in that attempt. Opener means that an outage began with it,
	// which goes on for as long as nothing passes after it, however short a transaction is.
	unmatched, opener bool
	// followed means that a tuple has passed after it, so its next failures are no sign of an outage.
	followed bool
}

// Suspects holds one bolt's, by fingerprint. It does not change once it is made.
// Even when it is empty but not nil, the bolt's tuples are each watched.
type Suspects map[uint64]Suspect

// Findings is what one task saw of failures in one attempt.
type Findings struct {
	Failed Suspects
	// Streak lists, in order, the tuples that it failed or set aside untried after the last that it passed.
	Streak    []uint64
	PassedAny bool
	// Ended means that the task had all its input.
	Ended bool
}

// After returns the suspects for the next attempt. In an outage those of the streak are let off.
// Tuples that passed before a streak prove nothing: each attempt replays them.
func (s Suspects) After(found Findings) (next Suspects, outage bool) {
	next = Suspects{}
	maps.Copy(next, s)
	inStreak := map[uint64]bool{}
	for _, fingerprint := range found.Streak {
		inStreak[fingerprint] = true
	}
	streak := slices.DeleteFunc(slices.Clone(found.Streak), func(fingerprint uint64) bool { return s[fingerprint].followed })
	for fingerprint, failed := range found.Failed {
		if known, ok := next[fingerprint]; ok || len(next) < maxSuspects {
			followed := known.followed || failed.Strikes > 0 && !inStreak[fingerprint]
			next[fingerprint] = Suspect{Strikes: known.Strikes + failed.Strikes, Cause: failed.Cause, unmatched: !found.PassedAny && !followed, followed: followed}
		}
	}
	unmatched := 0
	for _, suspect := range next {
		if suspect.unmatched && suspect.Strikes > 0 {
			unmatched++
		}
	}
	if len(streak) == 0 {
		return next, false
	}
	failing := len(streak)
	if s[streak[0]].opener {
		failing = ManyTuples
	} else if !found.PassedAny {
		failing = max(failing, unmatched)
	}
	if !isOutage(failing, found.Ended) {
		return next, false
	}
	maps.DeleteFunc(next, func(_ uint64, suspect Suspect) bool { return suspect.unmatched && suspect.Strikes > 0 })
	for _, fingerprint := range streak {
		if _, known := next[fingerprint]; known || len(next) < maxSuspects {
			next[fingerprint] = Suspect{}
		}
	}
	next[streak[0]] = Suspect{opener: true}
	return next, true
}
