package supervisor

import (
	"context"
	"slices"

	"github.com/gale/gale/exec/rejects"
)

// offer is rejected tuples that a run's workers are to send through again.
type offer struct {
	run    string
	tuples []rejects.Record
}

// Offer lists tuples in the orders of a run's workers until ctx ends. Their reports say how it went.
func (s *Supervisor) Offer(ctx context.Context, run string, tuples []rejects.Record) {
	o := &offer{run, tuples}
	s.redirect(func() { s.offers = append(s.offers, o) })
	<-ctx.Done()
	s.redirect(func() { s.offers = slices.DeleteFunc(s.offers, func(other *offer) bool { return other == o }) })
}

// offered returns each tuple on offer to a run once, and whether it has any offer. It needs mu.
func (s *Supervisor) offered(run string) (tuples []rejects.Record, open bool) {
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
	return tuples, open
}
