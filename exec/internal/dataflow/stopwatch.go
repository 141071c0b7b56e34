package dataflow

import (
	"sync"
	"time"
)

// Occupation is what an executor's time goes to.
type Occupation uint8

const (
	// Working includes waiting for the outside world or for a child, since more input would wait behind either.
	Working Occupation = iota
	// Idling is waiting for input.
	Idling
	// HeldBack is waiting for room downstream, or for anything else that bounds the work in flight.
	HeldBack
	// Occupations counts them.
	Occupations
)

// Stopwatch divides an executor's time. It is turned only around parking, so its figures are exact and cost a tuple nothing.
type Stopwatch struct {
	mu    sync.Mutex
	doing Occupation
	since time.Duration
	spent [Occupations]time.Duration
}

func (s *Stopwatch) turn(to Occupation, now time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(now)
	s.doing = to
}

func (s *Stopwatch) advance(now time.Duration) {
	if now > s.since {
		s.spent[s.doing] += now - s.since
		s.since = now
	}
}

// Drain returns the times since the last call. They include a call of a component that has yet to return.
func (s *Stopwatch) Drain(now time.Duration) (spent [Occupations]time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(now)
	spent, s.spent = s.spent, spent
	return spent
}
