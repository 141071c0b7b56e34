// Package nimbus is the leader's reconcile loop: it places runs and moves them through their phases.
// All that it decides is in the replicated state, so the next leader carries on from any point.
package nimbus

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/scheduler"
)

const (
	interval = 100 * time.Millisecond
	// hurriedInterval keeps the pause of a swap short.
	hurriedInterval = 20 * time.Millisecond
	// deathGrace is how long a node keeps its tasks after gossip gives it up: time for its daemon to restart.
	// One whose workers are silent too gets none.
	deathGrace = 3 * time.Second
	// answerLimit is how long a node may be silent and still be asked for its figures.
	answerLimit = time.Second
	// maxProposals is how many commands may be on their way at once. Those commit together.
	maxProposals = 64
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
	// Lost reports whether a dead node has been alive since this one started, and SilentFor how long one has not answered Raft.
	Lost      func(node string) bool
	SilentFor func(node string) time.Duration
	// Gather returns the figures of some runs, from those of their nodes that pass a test.
	Gather func(ctx context.Context, runs []fsm.Run, asks func(node string) bool) stats.Figures
	// WorkerAnswers asks a worker directly whether it is alive.
	WorkerAnswers func(ctx context.Context, run, address string) bool
	// Renew makes the run that is to replace one, of the same code and for the nodes as they are now.
	Renew  func(*fsm.State, fsm.Run) (fsm.Run, error)
	Logger *slog.Logger
}

// Run reconciles until ctx ends.
func (n Nimbus) Run(ctx context.Context) {
	var p planner
	probes := prober{Nimbus: n}
	defer probes.asking.Wait()
	for {
		v := n.look(ctx, &probes)
		if !p.rests(v) {
			n.round(ctx, &p, v)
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

func (n Nimbus) round(ctx context.Context, p *planner, v view) {
	before := p.stuck()
	commands := p.decide(v)
	for run, reason := range p.stuck() {
		if before[run] == "" {
			n.Logger.Error("its tasks cannot move", "topology", v.state.Runs[run].Topology.Name, "reason", reason)
		}
	}
	for _, old := range p.renewals(v) {
		if next, err := n.Renew(v.state, old); err != nil {
			commands = append(commands, fsm.FailRenewal{Run: old.ID, Failure: err.Error()})
		} else {
			commands = append(commands, fsm.Swap{Run: next})
		}
	}
	var proposing errgroup.Group
	proposing.SetLimit(maxProposals)
	for _, command := range commands {
		proposing.Go(func() error {
			err := n.Log.Propose(ctx, command)
			if _, outdated := errors.AsType[fsm.Refusal](err); err == nil {
				n.tell(v.state, command)
			} else if !outdated && ctx.Err() == nil {
				n.Logger.Warn("cannot commit a decision", "error", err)
			}
			return nil
		})
	}
	_ = proposing.Wait() // none fails: the next round decides again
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
func (n Nimbus) localView(state *fsm.State) view { return n.viewWithout(state, nil) }

func (n Nimbus) viewWithout(state *fsm.State, gone map[string]bool) view {
	v := view{state: state, alive: make(map[string]bool, len(state.Nodes)), gone: gone}
	for id := range state.Nodes {
		v.alive[id] = n.DeadFor(id) < deathGrace && !gone[id]
	}
	v.nodes = nodesOf(state, func(id string) bool { return v.alive[id] })
	return v
}

func (n Nimbus) look(ctx context.Context, probes *prober) view {
	state := n.Log.State()
	answering, gone := probes.look(ctx, state)
	v := n.viewWithout(state, gone)
	v.answering = answering
	if runs := v.watched(); len(runs) > 0 {
		v.figures = n.gather(ctx, probes, v, runs)
	}
	v.now = time.Now()
	return v
}

// gather does not let a node that is dying hold up the move of its tasks: the probes go on meanwhile, and it ends once that node is gone.
func (n Nimbus) gather(ctx context.Context, probes *prober, v view, runs []fsm.Run) stats.Figures {
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	answer := make(chan stats.Figures, 1)
	go func() {
		answer <- n.Gather(asking, runs, func(node string) bool { return n.SilentFor(node) < answerLimit })
	}()
	for {
		select {
		case figures := <-answer:
			return figures
		case <-time.After(interval):
			if _, gone := probes.look(ctx, v.state); len(gone) > len(v.gone) {
				cancel()
			}
		}
	}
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
