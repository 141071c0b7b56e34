package engine

import (
	"slices"
	"time"

	"github.com/gale/gale/exec/internal/route"
)

// spread is a shuffle: it deals tuples in turn to the targets that have credit.
type spread struct {
	all []*target
	// pool is the part of all that is in use under the current assignment.
	pool        []*target
	next        int
	preferLocal bool
}

// choosePool leaves out tasks that wait for their node and, if asked, those in other workers, unless that leaves none.
func (s *spread) choosePool(v *view) {
	s.pool = s.all
	s.narrow(func(t *target) bool { return v.workerOf[t.route.To] != 0 })
	if s.preferLocal {
		s.narrow(func(t *target) bool { return v.executors[t.lane.edge.to.First] != nil })
	}
	s.next %= len(s.pool)
}

func (s *spread) narrow(keep func(*target) bool) {
	if kept := slices.DeleteFunc(slices.Clone(s.pool), func(t *target) bool { return !keep(t) }); len(kept) > 0 {
		s.pool = kept
	}
}

func (s *spread) choose() (t *target) {
	for range s.pool {
		t = s.pool[s.next]
		if s.next++; s.next == len(s.pool) {
			s.next = 0
		}
		if t.lane.room > 0 {
			break
		}
	}
	return t
}

// blockedUntil returns a time after now if the sender should wait. It waits while no target has credit,
// and for a short grace when a target that is as fast as the rest has none: otherwise the shares of equal
// tasks would follow the whims of the Go scheduler.
func (s *spread) blockedUntil(now time.Duration) (until time.Duration) {
	var best route.Cost
	open := false
	for _, t := range s.pool {
		open = open || t.lane.room > 0
		if cost := route.Cost(t.lane.edge.cost.Load()); cost > 0 && (best == 0 || cost < best) {
			best = cost
		}
	}
	for _, t := range s.pool {
		if l := t.lane; l.room <= 0 && !route.Cost(l.edge.cost.Load()).Lags(best) {
			if l.closedAt == 0 {
				l.closedAt = now
			}
			until = max(until, l.closedAt+route.Grace)
		}
	}
	if !open {
		return never
	}
	return until
}
