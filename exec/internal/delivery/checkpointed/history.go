package checkpointed

import (
	"maps"
	"slices"
	"sync"

	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/stats"
)

// history is what a worker remembers of earlier attempts.
type history struct {
	mu sync.Mutex
	// base is the last commit, and began the last before the latest attempt. Attempts counts those that have got no further.
	base, began uint64
	attempts    int
	// cases is by bolt.
	cases map[string]*failure.Case
	// paused holds, by purpose, why transactions cannot go on.
	paused map[string]string
	// These are sets of bolts.
	copying, unprobed sync.Map
}

// begin notes a new attempt, and returns its suspects with the last transaction in which to watch for them.
func (s *history) begin(base uint64) (suspects map[string]failure.Suspects, watchThrough uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attempts++
	if s.cases == nil {
		s.attempts, s.cases = 0, map[string]*failure.Case{}
	}
	s.committed(base)
	s.began, suspects = base, map[string]failure.Suspects{}
	for bolt, c := range s.cases {
		suspects[bolt], watchThrough = c.Suspects, max(watchThrough, c.Reopen(base))
	}
	return suspects, watchThrough
}

// committed closes the cases that a commit has settled. Pauses between attempts start again from what the rest have had.
func (s *history) committed(base uint64) {
	if base == s.base {
		return
	}
	strikes := 0
	for bolt, c := range s.cases {
		if base < s.base || !c.Committed(base) { // numbers go back after a restore
			delete(s.cases, bolt)
		} else {
			strikes = max(strikes, c.Suspects.MostStrikes())
		}
	}
	s.base, s.attempts = base, min(s.attempts, strikes)
}

func (s *history) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.attempts
}

// accuse adds to a bolt's suspects. Stored is the last commit that the accuser knew of, and number its transaction.
func (s *history) accuse(stored, number uint64, bolt string, found failure.Findings) (outage bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.committed(max(stored, s.base)); s.cases[bolt] == nil {
		s.cases[bolt] = new(failure.Case)
	}
	return s.cases[bolt].Accuse(found, s.began, number)
}

// meet notes that a suspect has come again.
func (s *history) meet(bolt string, fingerprint, number uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.cases[bolt]; c != nil {
		c.Meet(fingerprint, number)
	}
}

// suspects reports whether a bolt still has any.
func (s *history) suspects(stored uint64, bolt string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.committed(max(stored, s.base))
	return s.cases[bolt] != nil
}

func (s *history) pause(purpose, reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused == nil {
		s.paused = map[string]string{}
	}
	if s.paused[purpose] = reason; reason == "" {
		delete(s.paused, purpose)
	}
}

func (s *history) addTo(r *stats.Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.paused) > 0 {
		r.Paused = task.Clipped(s.paused[slices.Min(slices.Collect(maps.Keys(s.paused)))])
	}
}

// takeCare notes that a bolt changed state in a way that could not be undone. It is remembered across commits.
func (s *history) takeCare(bolt string) { s.copying.Store(bolt, true) }

func (s *history) careful(bolt string) bool {
	_, found := s.copying.Load(bolt)
	return found
}

// stopProbing notes that a bolt cannot be given an input ahead of its turn. It is remembered across commits.
func (s *history) stopProbing(bolt string) { s.unprobed.Store(bolt, true) }

func (s *history) mayProbe(bolt string) bool {
	_, found := s.unprobed.Load(bolt)
	return !found
}
