package engine

import (
	"sync"
	"time"
)

// occupation is what an executor's time goes to.
type occupation uint8

const (
	// working includes waiting for the outside world or for a child, since more input would wait behind either.
	working occupation = iota
	idling
	// heldBack is waiting for room downstream, for acks or for a commit.
	heldBack
	occupations
)

// stopwatch divides an executor's time. It is turned only around parking, so its figures are exact and cost a tuple nothing.
type stopwatch struct {
	mu    sync.Mutex
	doing occupation
	since time.Duration
	spent [occupations]time.Duration
}

func (s *stopwatch) turn(to occupation, now time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(now)
	s.doing = to
}

func (s *stopwatch) advance(now time.Duration) {
	if now > s.since {
		s.spent[s.doing] += now - s.since
		s.since = now
	}
}

// drain returns the times since the last call. They include a call of a component that has yet to return.
func (s *stopwatch) drain(now time.Duration) (spent [occupations]time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(now)
	spent, s.spent = s.spent, spent
	return spent
}

// holdBack is stall, for want of room.
func (x *executor) holdBack(until time.Duration) bool {
	x.parking = heldBack
	return x.stall(until)
}
