package nimbus

import (
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/scheduler/trial"
)

// judge ends a run's trial, once there is a verdict.
func (v view) judge(run fsm.Run, w *watch) fsm.Command {
	o := trial.Observation{
		Topology: &run.Topology, Baseline: run.Trial.Baseline, RollBacks: run.Attempt.RollBacks, Cause: run.Attempt.Cause, Elapsed: v.now.Sub(w.since),
		Complete: len(v.reports(run)) == len(run.Assignment.Workers),
	}
	for _, worker := range run.Assignment.Workers {
		if f := v.figures.Of(run.ID, worker); f != nil {
			o.Workers = append(o.Workers, *f)
		}
	}
	switch verdict := w.judge.Look(o); {
	case verdict.Failure != "":
		return fsm.FailTrial{Run: run.ID, Failure: verdict.Failure}
	case verdict.Passed != nil:
		return fsm.PassTrial{Run: run.ID, Result: *verdict.Passed}
	}
	return nil
}
