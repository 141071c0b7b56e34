package checkpointed

import (
	"maps"
	"slices"
	"sync"

	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/stats"
)

// history is what a worker remembers of the attempts since the last commit.
type history struct {
	mu       sync.Mutex
	base     uint64
	attempts int
	suspects map[string]failure.Suspects
	// paused holds, by purpose, why transactions cannot go on.
	paused map[string]string
	// These are sets of bolts.
	copying, unprobed sync.Map
}

// begin notes a new attempt, and returns its suspects.
func (s *history) begin(base uint64) map[string]failure.Suspects {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.attempts++; base != s.base || s.suspects == nil {
		s.base, s.attempts, s.suspects = base, 0, map[string]failure.Suspects{}
	}
	return maps.Clone(s.suspects)
}

func (s *history) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.attempts
}

// accuse adds to a component's suspects. Base is the last commit that the accuser knew of.
func (s *history) accuse(base uint64, component string, found failure.Findings) (outage bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if base > s.base {
		s.base, s.attempts, s.suspects = base, 0, map[string]failure.Suspects{}
	}
	s.suspects[component], outage = s.suspects[component].After(found)
	return outage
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
