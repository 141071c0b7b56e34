package checkpointed

import (
	"maps"
	"slices"
	"sync"

	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/stats"
)

// setbacks is what a worker remembers of the attempts since the last commit.
type setbacks struct {
	mu       sync.Mutex
	base     uint64
	attempts int
	suspects map[string]txn.Suspects
	// paused holds, by purpose, why transactions cannot go on.
	paused map[string]string
	// These are sets of bolts.
	copying, unprobed sync.Map
}

// begin notes a new attempt, and returns its suspects.
func (s *setbacks) begin(base uint64) map[string]txn.Suspects {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.attempts++; base != s.base || s.suspects == nil {
		s.base, s.attempts, s.suspects = base, 0, map[string]txn.Suspects{}
	}
	return maps.Clone(s.suspects)
}

func (s *setbacks) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.attempts
}

// accuse adds to a component's suspects. Base is the last commit that the accuser knew of.
func (s *setbacks) accuse(base uint64, component string, found txn.Findings) (outage bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if base > s.base {
		s.base, s.attempts, s.suspects = base, 0, map[string]txn.Suspects{}
	}
	s.suspects[component], outage = s.suspects[component].After(found)
	return outage
}

func (s *setbacks) pause(purpose, reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused == nil {
		s.paused = map[string]string{}
	}
	if s.paused[purpose] = reason; reason == "" {
		delete(s.paused, purpose)
	}
}

func (s *setbacks) addTo(r *stats.Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.paused) > 0 {
		r.Paused = task.Clipped(s.paused[slices.Min(slices.Collect(maps.Keys(s.paused)))])
	}
}

// takeCare notes that a bolt changed state in a way that could not be undone. It is remembered across commits.
func (s *setbacks) takeCare(bolt string) { s.copying.Store(bolt, true) }

func (s *setbacks) careful(bolt string) bool {
	_, found := s.copying.Load(bolt)
	return found
}

// stopProbing notes that a bolt cannot be given an input ahead of its turn. It is remembered across commits.
func (s *setbacks) stopProbing(bolt string) { s.unprobed.Store(bolt, true) }

func (s *setbacks) mayProbe(bolt string) bool {
	_, found := s.unprobed.Load(bolt)
	return !found
}
