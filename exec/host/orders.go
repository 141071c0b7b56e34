package host

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
)

// currentPoll is how often a worker's wait for orders looks whether the log has become current.
const currentPoll = 100 * time.Millisecond

// drainPoll is how often a draining worker gets its orders again. It reports whenever it gets them,
// and an idle one otherwise reports too seldom for Nimbus to see at once that nothing is in flight.
// Nimbus hears a large run's workers less often, so they are asked less often.
func drainPoll(run fsm.Run) time.Duration {
	return time.Duration(min(max(len(run.Assignment.Workers), 3), 50)) * 8 * time.Millisecond
}

// holdsOutput reports whether a run's output waits until Nimbus has seen new reports.
func holdsOutput(run fsm.Run) bool {
	return run.Phase == fsm.Draining || run.Settling || run.OnTrial() && run.Attempt.ID != 0
}

func (h host) Orders(ctx context.Context, seen uint64) (control.Orders, error) {
	for {
		var recheck <-chan time.Time
		current := h.node.Log.Current()
		state, changed := h.node.Log.Watch()
		directions, redirected := h.node.Supervisor.Directions(state, h.run, h.worker)
		if !current && !directions.Urgent {
			recheck = time.After(currentPoll)
		} else if orders, err := h.orders(state, directions); err != nil || orders.Version != seen {
			return orders, err
		} else if holdsOutput(state.Runs[h.run]) {
			recheck = time.After(drainPoll(state.Runs[h.run]))
		}
		select {
		case <-changed:
		case <-redirected:
		case <-recheck:
		case <-ctx.Done():
			return control.Orders{}, ctx.Err()
		}
	}
}

func (h host) orders(state *fsm.State, d Directions) (control.Orders, error) {
	run := state.Runs[h.run]
	orders := control.Orders{
		Assignment: run.Assignment, Endpoints: run.Endpoints, Resending: d.Resending, Switched: run.Switched, Attempt: h.attemptOf(state, run),
		Active: run.Emits() && !d.Stop && !d.Paused, Stop: d.Stop, Knobs: state.Kept[run.Topology.Name].Knobs, Memory: memoryOf(state, run, h.worker),
		TurnedKnobs: slices.Sorted(maps.Keys(state.Kept[run.Topology.Name].Turned)),
	}
	// A hash of the content needs no memory, so it holds across restarts of the node.
	hash := fnv.New64a()
	err := json.NewEncoder(hash).Encode(orders)
	orders.Resend = d.Resend
	for _, tuple := range d.Resend { // an id stands for its record, which may be large
		fmt.Fprintln(hash, tuple.ID)
	}
	if holdsOutput(run) {
		fmt.Fprint(hash, time.Now().Truncate(drainPoll(run)))
	}
	orders.Version = hash.Sum64() | 1
	return orders, err
}
