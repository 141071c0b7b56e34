// Package nimbus is the leader's reconcile loop: it places runs and moves them through their phases.
// All that it decides is in the replicated state, so the next leader carries on from any point.
package nimbus

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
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
	// Silence says how long a node has been dead: 0 if it is alive.
	Silence func(node string) time.Duration
	Gather  func(context.Context) conf.Figures
	// WorkerAnswers asks a worker directly whether it is alive.
	WorkerAnswers func(ctx context.Context, run, address string) bool
	Logger        *slog.Logger
}

// Run reconciles until ctx ends.
func (n Nimbus) Run(ctx context.Context) {
	var p planner
	var v view
	for {
		v = n.look(ctx, v)
		for _, command := range p.decide(v) {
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
		if v.hurried() {
			pause = hurriedInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (n Nimbus) look(ctx context.Context, earlier view) view {
	v := view{state: n.Log.State(), alive: map[string]bool{}}
	for id := range v.state.Nodes {
		v.alive[id] = n.Silence(id) < deathGrace
	}
	alive := func(id string) bool { return v.alive[id] }
	for id, node := range v.state.Nodes {
		v.nodes = append(v.nodes, scheduler.Node{ID: id, Labels: node.Labels, Alive: alive(id) && v.state.TakesWork(id, alive)})
	}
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
	case fsm.Activate:
		about(c.Run).Info("ready", "run", c.Run)
	case fsm.Abandon:
		about(c.Run).Warn("did not start", "reason", c.Failure)
	case fsm.End:
		about(c.Run).Info("stopped", "run", c.Run)
	}
}
