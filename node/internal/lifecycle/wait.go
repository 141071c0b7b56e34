package lifecycle

import (
	"context"
	"fmt"
	"time"

	"github.com/gale/gale/consensus/fsm"
)

const (
	// maxWait is the longest that a command may wait for tuples in flight.
	maxWait = 24 * time.Hour
	// leaderCheck is how often a command that waits makes sure that the cluster can still act.
	leaderCheck = 5 * time.Second
)

// drainWait returns how long a run may drain, given a request's wait_secs.
func drainWait(run fsm.Run, secs *float64) (time.Duration, error) {
	return waitOf(secs, run.Topology.Settings().Timeout)
}

func waitOf(secs *float64, unset time.Duration) (time.Duration, error) {
	switch {
	case secs == nil:
		return unset, nil
	case *secs < 0 || *secs > maxWait.Seconds():
		return 0, failure(Invalid, "the wait is %v, but must be from 0 to %v seconds", *secs, maxWait.Seconds())
	}
	return time.Duration(*secs * float64(time.Second)), nil
}

// await waits for Nimbus, which has limits of its own, for as long as there is one.
func (m *Manager) await(ctx context.Context, condition func(*fsm.State) bool) (*fsm.State, error) {
	for {
		turn, cancel := context.WithTimeout(ctx, leaderCheck)
		state, err := m.Log.Await(turn, condition)
		cancel()
		if err == nil {
			return state, nil
		}
		if _, err := m.Log.Sync(ctx); err != nil {
			return nil, fmt.Errorf("the command was accepted, and will be finished by the next leader: %w", err)
		}
	}
}
