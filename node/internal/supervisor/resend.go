package supervisor

import (
	"context"
	"slices"

	"github.com/gale/gale/conf"
)

// offer is rejected tuples that a run's workers are to send through again.
type offer struct {
	run    string
	tuples []conf.Rejected
}

// Offer lists tuples in the orders of a run's workers until ctx ends. Their reports say how it went.
func (s *Supervisor) Offer(ctx context.Context, run string, tuples []conf.Rejected) {
	o := &offer{run, tuples}
	change := func(edit func([]*offer) []*offer) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.offers = edit(s.offers)
		close(s.offersChanged)
		s.offersChanged = make(chan struct{})
	}
	change(func(all []*offer) []*offer { return append(all, o) })
	<-ctx.Done()
	change(func(all []*offer) []*offer {
		return slices.DeleteFunc(all, func(other *offer) bool { return other == o })
	})
}

// offered returns each tuple on offer to a run once, whether it has any offer, and a channel that is closed when the offers change.
func (s *Supervisor) offered(run string) (tuples []conf.Rejected, open bool, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := map[string]bool{}
	for _, o := range s.offers {
		if o.run != run {
			continue
		}
		open = true
		for _, tuple := range o.tuples {
			if !listed[tuple.ID] {
				tuples, listed[tuple.ID] = append(tuples, tuple), true
			}
		}
	}
	return tuples, open, s.offersChanged
}
