package supervisor

import (
	"context"
	"slices"

	"github.com/gale/gale/exec/rejects"
)

// resendLease holds the rejected tuples that a run's workers are to send through again.
type resendLease struct {
	run    string
	tuples []rejects.Record
}

// LeaseResend lists tuples in the orders of a run's workers until ctx ends. Their reports say how it went.
func (s *Supervisor) LeaseResend(ctx context.Context, run string, tuples []rejects.Record) {
	o := &resendLease{run, tuples}
	s.changeDirections(func() { s.leases = append(s.leases, o) })
	<-ctx.Done()
	s.changeDirections(func() { s.leases = slices.DeleteFunc(s.leases, func(other *resendLease) bool { return other == o }) })
}

// leased returns each tuple in a run's leases once, and whether the run has any lease. It needs mu.
func (s *Supervisor) leased(run string) (tuples []rejects.Record, open bool) {
	listed := map[string]bool{}
	for _, o := range s.leases {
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
