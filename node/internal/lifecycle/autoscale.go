package lifecycle

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/scheduler/autoscale"
)

const (
	autoscaleTick = 2 * time.Second
	// rescaleRetry is the pause after a change that could not be made.
	rescaleRetry = time.Minute
	// exactWait bounds the drain of a topology that repeats nothing without one. Its slow bolt may have much waiting, which the next run takes over.
	exactWait = 2 * time.Second
)

// scaling is the leader's memory of one run. Losing it only delays the next change.
type scaling struct {
	autoscale.Controller
	generation uint64
	notBefore  time.Time
}

// Autoscale runs on the leader. It rebalances the topologies that have an automatic parallelism, until ctx ends.
func (m *Manager) Autoscale(ctx context.Context, logger *slog.Logger) {
	var before map[string]*scaling
	for tick(ctx, autoscaleTick) {
		state, now := m.Log.State(), map[string]*scaling{}
		for _, run := range state.Runs {
			if !hasAuto(&run.Topology) {
				continue
			}
			s := before[run.ID]
			if s == nil {
				s = new(scaling)
			}
			now[run.ID] = s
			if err := m.followLoad(ctx, state, run, s, logger); err != nil && ctx.Err() == nil {
				logger.Warn("cannot change an automatic parallelism for now", "topology", run.Topology.Name, "error", err)
			}
		}
		before = now
	}
}

func hasAuto(t *conf.Topology) bool {
	return slices.ContainsFunc(t.Components, func(c conf.Component) bool { return c.Auto })
}

func (m *Manager) followLoad(ctx context.Context, state *fsm.State, run fsm.Run, s *scaling, logger *slog.Logger) error {
	if !run.Emits() || changing(state, run.Topology.Name) || len(run.Assignment.Waiting) > 0 || s.generation != run.Assignment.Generation {
		s.Controller, s.generation = autoscale.Controller{}, run.Assignment.Generation
		return nil
	}
	sample, complete := m.sample(state, run)
	if !complete {
		return nil
	}
	changes := s.Observe(sample)
	if len(changes) == 0 || sample.At.Before(s.notBefore) {
		return nil
	}
	s.notBefore = sample.At.Add(rescaleRetry)
	next, err := m.rescaled(state, run, changes)
	if err == nil {
		err = m.Log.Propose(ctx, fsm.Swap{Run: next})
	}
	if err != nil {
		_ = m.Log.Propose(ctx, fsm.FailRenewal{Run: run.ID, Failure: err.Error()}) // it is only for status to show
		return err
	}
	for _, c := range changes {
		logger.Info("changing a parallelism", "topology", run.Topology.Name, "component", c.Component, "from", c.From, "to", c.To, "reason", c.Reason)
	}
	return nil
}

func (m *Manager) sample(state *fsm.State, run fsm.Run) (_ autoscale.Sample, complete bool) {
	sample := autoscale.Sample{At: time.Now(), Topology: &run.Topology, History: run.Rescales}
	sample.Recent, complete = m.Recent(state, run)
	anywhere := run.Topology.Settings().Workers == 0
	for _, node := range m.Planner.Nodes(state) {
		used := slices.ContainsFunc(run.Assignment.Workers, func(w conf.Worker) bool { return w.Node == node.ID })
		if used || anywhere && node.Alive && !node.Draining {
			sample.Cores += float64(node.Capacity.CPU) / 100
		}
	}
	return sample, complete
}

func (m *Manager) rescaled(state *fsm.State, old fsm.Run, changes []conf.Rescale) (fsm.Run, error) {
	version, err := m.deploymentOf(state, old)
	if err != nil {
		return fsm.Run{}, err
	}
	options := api.RebalanceOptions{Executors: map[string]int{}}
	for _, c := range changes {
		options.Executors[c.Component] = c.To
	}
	if version.Topology, err = rebalanced(version.Topology, options); err != nil {
		return fsm.Run{}, err
	}
	next, err := m.successor(state, old, version, api.DeployOptions{})
	next.Automatic, next.Submitted, next.Rescales = true, old.Submitted, autoscale.Recorded(old.Rescales, changes)
	if guarantee, _ := old.Topology.Guarantee(); guarantee == conf.ExactlyOnce {
		next.Wait = min(next.Wait, exactWait)
	}
	return next, err
}

// describeAutoscaling returns nil for a topology with no automatic parallelism.
func (m *Manager) describeAutoscaling(state *fsm.State, run fsm.Run) *api.Autoscaling {
	if !hasAuto(&run.Topology) {
		return nil
	}
	sample, _ := m.sample(state, run)
	described, notes := &api.Autoscaling{Changes: run.Rescales}, autoscale.Explain(sample)
	for _, c := range run.Topology.Components {
		if c.Auto {
			described.Components = append(described.Components, api.AutoComponent{ID: c.ID, Parallelism: c.Parallelism, LeftAlone: notes[c.ID]})
		}
	}
	if run.RenewalFailure != "" {
		described.Failure = fmt.Sprintf("the last change failed, and will be tried again: %s", run.RenewalFailure)
	}
	return described
}
