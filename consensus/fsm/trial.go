package fsm

import (
	"maps"
	"slices"

	"github.com/gale/gale/conf"
)

// Trial is a new version's first moments in service, in which the swap can still be undone:
//
//	command    old        new
//	End        Reserved   Active, on trial
//	PassTrial  gone       Active
//
// or else, as a swap the other way:
//
//	FailTrial  Standby    Stopping
//	End        Active     gone
//
// Until it passes, the new version commits nothing and the ledger stays the old one's.
type Trial struct {
	Baseline conf.Baseline `json:"baseline,omitzero"`
	// Dropped holds the positions that the new version has discarded, for the old one to get back.
	Dropped map[string]conf.Positions `json:"dropped,omitempty"`
	// Result is set once it has passed.
	Result *conf.TrialResult `json:"result,omitempty"`
}

// OnTrial reports whether a run has taken over, and has not passed its trial.
func (r Run) OnTrial() bool { return r.Unproven() && r.Replaces == "" }

// Unproven reports whether a run is on trial, or will be once it takes over.
func (r Run) Unproven() bool { return r.Trial != nil && r.Trial.Result == nil }

// LedgerOf returns the ledger of a run's name as that run must read it.
func (s *State) LedgerOf(run Run) conf.Ledger {
	ledger := s.Kept[run.Topology.Name].Ledger
	if run.OnTrial() {
		return run.adopted(ledger)
	}
	return ledger
}

// beginTrial keeps the run that has just ended in reserve. Before is the positions that it left.
func (s *State) beginTrial(old Run, next *Run, before map[string]conf.Positions) {
	if next.Inactive {
		next.Trial = &Trial{Result: new(conf.TrialResult)}
		return
	}
	dropped, now := maps.Clone(before), s.Kept[old.Topology.Name].Positions
	maps.DeleteFunc(dropped, func(spout string, _ conf.Positions) bool {
		return len(now[spout]) > 0 && !slices.Contains(next.Restarts, spout)
	})
	next.Trial = &Trial{Baseline: next.Trial.Baseline, Dropped: dropped}
	// Worker ids and generations go on rising, which fences the workers that it had.
	was := old.Assignment
	old.Assignment = conf.Assignment{Generation: was.Generation + 1, LastWorker: max(was.LastWorker, next.Assignment.LastWorker), Pins: was.Pins}
	old.Replaces, old.Endpoints, old.Settling, old.Drained, old.Wait, old.Trial = next.ID, nil, false, false, 0, nil
	s.enter(old, Reserved)
}

// undoTrial follows the end of a run that never passed. The reserve takes over again, unless the topology was killed.
func (s *State) undoTrial(failed Run) {
	name := failed.Topology.Name
	if kept, known := s.Kept[name]; known {
		for spout, positions := range failed.Trial.Dropped {
			kept.Positions = with(kept.Positions, spout, positions)
		}
		s.Kept = with(s.Kept, name, kept)
	}
	old, reserved := s.Successor(failed.ID)
	if !reserved || old.Phase == Stopping {
		return
	}
	s.Ended = slices.DeleteFunc(slices.Clone(s.Ended), func(e Ending) bool { return e.Run == old.ID })
	old.Replaces, old.Inactive, old.Switched = "", failed.Inactive, failed.Switched
	s.begin(&old)
	s.enter(old, Active)
}

// withoutTrials returns the state as it would be if every trial under way had failed, which is what backups and savepoints keep.
func (s *State) withoutTrials() *State {
	undone := *s
	undone.draft = draft{} // its maps are not its own to write
	for _, run := range s.Runs {
		if run.OnTrial() {
			undone.Runs = without(undone.Runs, run.ID)
			undone.undoTrial(run)
		}
	}
	return &undone
}

// PassTrial makes a swap final.
type PassTrial struct {
	Run    string           `json:"run"`
	Result conf.TrialResult `json:"result"`
}

func (c PassTrial) apply(s *State) error {
	run := s.Runs[c.Run]
	if !run.OnTrial() || run.Phase != Active {
		return nil
	}
	old, _ := s.Successor(run.ID)
	s.Runs, run.Trial = without(s.Runs, old.ID), &Trial{Result: &c.Result}
	s.adopt(&run)
	s.enter(run, Active)
	return nil
}

// FailTrial stops a new version, and starts the old one again.
type FailTrial struct {
	Run     string `json:"run"`
	Failure string `json:"failure"`
}

func (c FailTrial) apply(s *State) error {
	run := s.Runs[c.Run]
	if !run.OnTrial() || run.Phase != Active {
		return nil
	}
	old, _ := s.Successor(run.ID)
	run.Failure = c.Failure
	s.enter(run, Stopping)
	s.enter(old, Standby)
	return nil
}

// ErrOnTrial refuses a commit that must wait for the verdict.
const ErrOnTrial = Refusal("the new version is still on trial")
