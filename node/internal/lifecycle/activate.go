package lifecycle

import (
	"context"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

const (
	// switchLimit is how long workers have to confirm an activation or a deactivation.
	switchLimit = 5 * time.Second
	switchPoll  = 20 * time.Millisecond
)

// SetActive lets a topology's spouts emit or holds them back, and waits a little for the workers to confirm it.
func (m *Manager) SetActive(ctx context.Context, name string, active bool) (api.Switched, error) {
	state, run, err := m.Running(ctx, name)
	if err == nil {
		err = m.Log.Propose(ctx, fsm.SetActive{Origin: run.Origin, Active: active, Seen: state.Index})
	}
	if err != nil {
		return api.Switched{}, err
	}
	for deadline := time.Now().Add(switchLimit); ; time.Sleep(switchPoll) {
		run, _ := m.Log.State().Incumbent(run.Origin)
		if pending := unconfirmed(run, m.GatherOf(ctx, run), active); len(pending) == 0 || time.Now().After(deadline) {
			return api.Switched{Pending: pending}, nil
		}
	}
}

// unconfirmed lists the workers that do not report the run's spouts to be as active says.
// A report from before the worker had the order confirms nothing: an activation may still be on its way to it.
func unconfirmed(run fsm.Run, figures stats.Figures, active bool) (workers []int) {
	for _, w := range run.Assignment.Workers {
		if f := figures.Of(run.ID, w); f == nil || f.Report == nil || f.Report.Active != active || f.Report.Switched < run.Switched {
			workers = append(workers, w.ID)
		}
	}
	return workers
}
