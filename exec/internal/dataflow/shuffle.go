package dataflow

import (
	"slices"
	"time"
)

// shuffle deals rows in turn to the targets that have credit.
type shuffle struct {
	all []*target
	// pool is the part of all that is in use under the current assignment.
	pool        []*target
	next        int
	preferLocal bool
}

// choosePool leaves out tasks that wait for their node and, if asked, those in other workers, unless that leaves none.
func (s *shuffle) choosePool(v *View) {
	s.pool = s.all
	s.narrow(func(t *target) bool { return v.workerOf[t.route.To] != 0 })
	if s.preferLocal {
		s.narrow(func(t *target) bool { return v.Executors[t.lane.edge.to.First] != nil })
	}
	s.next %= len(s.pool)
}

func (s *shuffle) narrow(keep func(*target) bool) {
	if kept := slices.DeleteFunc(slices.Clone(s.pool), func(t *target) bool { return !keep(t) }); len(kept) > 0 {
		s.pool = kept
	}
}

func (l *lane) room() int { return l.limit - l.count - l.dealt }

// room counts a lane once for each of its tasks, which at worst makes a batch that much larger.
func (s *shuffle) room() (room int) {
	for _, t := range s.pool {
		room += max(t.lane.room(), 0)
	}
	return room
}

// deal appends a target for each of that many rows. Once none has room left, it goes by credit alone.
// Where all have room for an even share, they get neighbouring rows, which are faster to copy and to read.
func (s *shuffle) deal(to []uint16, rows int) []uint16 {
	if share := rows / len(s.pool); !slices.ContainsFunc(s.pool, func(t *target) bool { return t.lane.room() < share }) {
		for range s.pool {
			t := s.advance()
			t.lane.dealt, rows = t.lane.dealt+share, rows-share
			for range share {
				to = append(to, t.index)
			}
		}
	}
	for range rows {
		t := s.advance()
		for tries := 1; t.lane.room() <= 0 && tries < 2*len(s.pool) && (tries <= len(s.pool) || t.lane.limit == 0); tries++ {
			t = s.advance()
		}
		t.lane.dealt++
		to = append(to, t.index)
	}
	return to
}

func (s *shuffle) advance() *target {
	t := s.pool[s.next]
	if s.next++; s.next == len(s.pool) {
		s.next = 0
	}
	return t
}

// blockedUntil returns a time after now if the sender should wait. It waits while no target has credit,
// and for a short grace when a target that is as fast as the rest has none: otherwise the shares of equal
// tasks would follow the whims of the Go scheduler.
func (s *shuffle) blockedUntil(now time.Duration) (until time.Duration) {
	var best Cost
	open := false
	for _, t := range s.pool {
		open = open || t.lane.limit > 0
		if cost := Cost(t.lane.edge.cost.Load()); cost > 0 && (best == 0 || cost < best) {
			best = cost
		}
	}
	for _, t := range s.pool {
		if l := t.lane; l.limit == 0 && !Cost(l.edge.cost.Load()).Lags(best) {
			if l.closedAt == 0 {
				l.closedAt = now
			}
			until = max(until, l.closedAt+Grace)
		}
	}
	if !open {
		return Never
	}
	return until
}
