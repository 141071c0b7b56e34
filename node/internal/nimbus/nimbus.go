// Package nimbus is the leader's reconcile loop: it places runs and moves them through their phases.
// All that it decides is in the replicated state, so the next leader carries on from any point.
package nimbus

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/scheduler"
)

const (
	interval = 100 * time.Millisecond
	// hurriedInterval keeps the pause of a swap short.
	hurriedInterval = 20 * time.Millisecond
	// deathGrace is how long a node keeps its tasks after gossip gives it up: time for its daemon to restart.
	deathGrace = 3 * time.Second
)

// Log is the replicated state.
type Log interface {
	State() *fsm.State
	Propose(context.Context, fsm.Command) error
}

// Nimbus is what the loop needs.
type Nimbus struct {
	Log Log
	// DeadFor says how long a node has been dead: 0 if it is alive.
	DeadFor func(node string) time.Duration
	Gather  func(context.Context) stats.Figures
	// WorkerAnswers asks a worker directly whether it is alive.
	WorkerAnswers func(ctx context.Context, run, address string) bool
	// Renew makes the run that is to replace one, of the same code and for the nodes as they are now.
	Renew  func(*fsm.State, fsm.Run) (fsm.Run, error)
	Logger *slog.Logger
}

// Run reconciles until ctx ends.
func (n Nimbus) Run(ctx context.Context) {
	var p planner
	var v view
	for {
		v = n.look(ctx, v)
		commands := p.decide(v)
		for _, old := range p.renewals(v) {
			if next, err := n.Renew(v.state, old); err != nil {
				commands = append(commands, fsm.FailRenewal{Run: old.ID, Failure: err.Error()})
			} else {
				commands = append(commands, fsm.Swap{Run: next})
			}
		}
		for _, command := range commands {
			err := n.Log.Propose(ctx, command)
			if _, outdated := errors.AsType[fsm.Refusal](err); ctx.Err() != nil {
				return
			} else if err == nil {
				n.tell(v.state, command)
			} else if !outdated {
				n.Logger.Warn("cannot commit a decision", "error", err)
			}
		}
		pause := interval
		if v.urgent() {
			pause = hurriedInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// Nodes returns the nodes as the scheduler sees them. It, Advice and AwaitsRenewal work on any node.
func (n Nimbus) Nodes(state *fsm.State) []scheduler.Node { return n.localView(state).nodes }

// Advice says what an operator could do for a run that Nimbus will not do by itself, or returns "".
func (n Nimbus) Advice(state *fsm.State, run fsm.Run) string { return n.localView(state).advice(run) }

// AwaitsRenewal reports whether Nimbus is about to replace a run, so that its every-node components follow the nodes.
func (n Nimbus) AwaitsRenewal(state *fsm.State, run fsm.Run) bool {
	return n.localView(state).awaitsRenewal(run)
}

// localView is a view that asks nothing of other nodes.
func (n Nimbus) localView(state *fsm.State) view {
	v := view{state: state, alive: map[string]bool{}}
	for id := range state.Nodes {
		v.alive[id] = n.DeadFor(id) < deathGrace
	}
	v.nodes = nodesOf(state, func(id string) bool { return v.alive[id] })
	return v
}

func (n Nimbus) look(ctx context.Context, earlier view) view {
	v := n.localView(n.Log.State())
	v.answered = n.probe(ctx, v, earlier.answered)
	if v.needsFigures() {
		v.figures = n.Gather(ctx)
	}
	v.now = time.Now()
	return v
}

func (n Nimbus) tell(state *fsm.State, command fsm.Command) {
	about := func(run string) *slog.Logger { return n.Logger.With("topology", state.Runs[run].Topology.Name) }
	switch c := command.(type) {
	case fsm.Assign:
		about(c.Run).Info("placed", "generation", c.Replaces+1, "workers", len(c.Assignment.Workers), "waiting", len(c.Assignment.Waiting))
	case fsm.Swap:
		about(c.Run.Replaces).Info("following the nodes", "run", c.Run.ID)
	case fsm.FailRenewal:
		about(c.Run).Warn("cannot follow the nodes", "reason", c.Failure)
	case fsm.Activate:
		about(c.Run).Info("ready", "run", c.Run)
	case fsm.Abandon:
		about(c.Run).Warn("did not start", "reason", c.Failure)
	case fsm.FailTrial:
		about(c.Run).Warn("failed its trial", "reason", c.Failure)
	case fsm.End:
		about(c.Run).Info("stopped", "run", c.Run)
	}
}
