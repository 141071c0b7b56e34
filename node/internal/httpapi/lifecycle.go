package httpapi

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

const (
	// maxWait is the longest that a command may wait for tuples in flight.
	maxWait = 24 * time.Hour
	// leaderCheck is how often a request that waits makes sure that the cluster can still act.
	leaderCheck = 5 * time.Second
	// switchLimit is how long workers have to confirm an activation or a deactivation.
	switchLimit = 5 * time.Second
	switchPoll  = 20 * time.Millisecond
)

func (c *Cluster) activate(r *http.Request) (api.Switched, error)   { return c.setActive(r, true) }
func (c *Cluster) deactivate(r *http.Request) (api.Switched, error) { return c.setActive(r, false) }

func (c *Cluster) setActive(r *http.Request, active bool) (api.Switched, error) {
	ctx := r.Context()
	state, run, err := c.named(r)
	if err == nil {
		err = c.Log.Propose(ctx, fsm.SetActive{Origin: run.Origin, Active: active, Seen: state.Index})
	}
	if err != nil {
		return api.Switched{}, err
	}
	for deadline := time.Now().Add(switchLimit); ; time.Sleep(switchPoll) {
		run, _ := c.Log.State().Incumbent(run.Origin)
		if pending := unconfirmed(run, c.Gather(ctx), active); len(pending) == 0 || time.Now().After(deadline) {
			return api.Switched{Pending: pending}, nil
		}
	}
}

// unconfirmed lists the workers that do not report the run's spouts to be as active says.
func unconfirmed(run fsm.Run, figures conf.Figures, active bool) (workers []int) {
	for _, w := range run.Assignment.Workers {
		if f := figures.Of(run.ID, w); f == nil || f.Report == nil || f.Report.Active != active || figures[w.Node].Seen < run.Switched {
			workers = append(workers, w.ID)
		}
	}
	return workers
}

// drainWait returns how long a run may drain, given a request's wait_secs.
func drainWait(run fsm.Run, secs *float64) (time.Duration, error) {
	return waitOf(secs, run.Topology.Settings().Timeout)
}

func waitOf(secs *float64, unset time.Duration) (time.Duration, error) {
	switch {
	case secs == nil:
		return unset, nil
	case *secs < 0 || *secs > maxWait.Seconds():
		return 0, failure(http.StatusBadRequest, "the wait is %v, but must be from 0 to %v seconds", *secs, maxWait.Seconds())
	}
	return time.Duration(*secs * float64(time.Second)), nil
}

func (c *Cluster) kill(r *http.Request) (killed api.Killed, err error) {
	ctx, name := r.Context(), r.PathValue("name")
	options, err := decode[api.KillOptions](r)
	if err != nil {
		return killed, err
	}
	state, err := c.Log.Sync(ctx)
	if err != nil {
		return killed, err
	}
	run, running := state.Named(name)
	if !running {
		if kept, known := state.Kept[name]; known && options.Purge {
			return killed, c.Log.Propose(ctx, fsm.Purge{Name: name, Store: kept.Store})
		}
		return killed, notRunning(state, name)
	}
	wait, err := drainWait(run, options.WaitSecs)
	if err != nil {
		return killed, err
	}
	store := state.Kept[name].Store
	if err := c.Log.Propose(ctx, fsm.Kill{Origin: run.Origin, Wait: wait, Purge: options.Purge}); err != nil {
		return killed, err
	}
	state, err = c.await(ctx, func(s *fsm.State) bool {
		if last, ok := s.Incumbent(run.Origin); ok { // a swap may have ended just before the kill
			run = last
		}
		return !slices.ContainsFunc(slices.Collect(maps.Values(s.Runs)), func(r fsm.Run) bool { return r.Origin == run.Origin })
	})
	if err != nil {
		return killed, err
	}
	if options.Purge && state.Kept[name].Store == store { // another kill ended it before ours arrived
		err = c.Log.Propose(ctx, fsm.Purge{Name: name, Store: store})
	}
	ending, _ := state.Ending(run.ID)
	killed = api.Killed{WasRunning: true, Drained: ending.Drained}
	alive := c.Alive()
	for _, worker := range run.Assignment.Workers {
		if !slices.Contains(alive, worker.Node) && !slices.Contains(killed.Unreached, worker.Node) {
			killed.Unreached = append(killed.Unreached, worker.Node)
		}
	}
	return killed, err
}

// await waits for Nimbus, which has limits of its own, for as long as there is one.
func (c *Cluster) await(ctx context.Context, condition func(*fsm.State) bool) (*fsm.State, error) {
	for {
		turn, cancel := context.WithTimeout(ctx, leaderCheck)
		state, err := c.Log.Await(turn, condition)
		cancel()
		if err == nil {
			return state, nil
		}
		if _, err := c.Log.Sync(ctx); err != nil {
			return nil, fmt.Errorf("the command was accepted, and will be finished by the next leader: %w", err)
		}
	}
}
