package txn

import (
	"maps"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/internal/failure"
)

const (
	// maxSuspects bounds one bolt's. Those beyond it are found in later attempts.
	maxSuspects = 1 << 16
)

// Fingerprint knows a tuple again in a later attempt. It is never 0.
func Fingerprint(encoded string) uint64 { return xxh3.HashString(encoded) | 1 }

// Suspect is a tuple that has failed in a bolt since the last commit.
type Suspect struct {
	// Strikes counts the attempts in which it failed on its own.
	Strikes int
	Cause   string
	// unmatched means that its task passed no tuple in that attempt. Opener means that an outage began with it,
	// which goes on for as long as nothing passes after it, however short a transaction is.
	unmatched, opener bool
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
}

// After returns the suspects for the next attempt. In an outage those of the streak are let off.
// Tuples that passed before a streak prove nothing: each attempt replays them.
func (s Suspects) After(found Findings) (next Suspects, outage bool) {
	next = Suspects{}
	maps.Copy(next, s)
	for fingerprint, failed := range found.Failed {
		if known, ok := next[fingerprint]; ok || len(next) < maxSuspects {
			next[fingerprint] = Suspect{Strikes: known.Strikes + failed.Strikes, Cause: failed.Cause, unmatched: !found.PassedAny}
		}
	}
	unmatched := 0
	for _, suspect := range next {
		if suspect.unmatched && suspect.Strikes > 0 {
			unmatched++
		}
	}
	if len(found.Streak) == 0 || len(found.Streak) < failure.ManyTuples && !s[found.Streak[0]].opener && (found.PassedAny || unmatched < failure.ManyTuples) {
		return next, false
	}
	maps.DeleteFunc(next, func(_ uint64, suspect Suspect) bool { return suspect.unmatched && suspect.Strikes > 0 })
	for _, fingerprint := range found.Streak {
		if _, known := next[fingerprint]; known || len(next) < maxSuspects {
			next[fingerprint] = Suspect{}
		}
	}
	next[found.Streak[0]] = Suspect{opener: true}
	return next, true
}
