package txn

import (
	"maps"

	"github.com/zeebo/xxh3"
)

const (
	// manyTuples failing in a bolt that passes none is an outage, and no fault of theirs.
	manyTuples = 3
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
}

// Suspects holds one bolt's, by fingerprint. It does not change once it is made.
// Even when it is empty but not nil, the bolt's tuples are each watched.
type Suspects map[uint64]Suspect

// After returns the suspects for the next attempt, given those that a task found in this one,
// and whether it passed any tuple. In an outage they are all let off.
func (s Suspects) After(found Suspects, passedAny bool) (next Suspects, outage bool) {
	next = Suspects{}
	maps.Copy(next, s)
	for fingerprint, failed := range found {
		if known, ok := next[fingerprint]; ok || len(next) < maxSuspects {
			next[fingerprint] = Suspect{Strikes: known.Strikes + failed.Strikes, Cause: failed.Cause}
		}
	}
	struck := 0
	for _, suspect := range next {
		struck += min(suspect.Strikes, 1)
	}
	if outage = struck >= manyTuples && !passedAny; outage {
		for fingerprint := range next {
			next[fingerprint] = Suspect{}
		}
	}
	return next, outage
}
