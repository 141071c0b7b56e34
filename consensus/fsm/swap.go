package fsm

import (
	"cmp"
	"fmt"

	"github.com/gale/gale/conf"
)

// Swap starts a run beside the one that it replaces. From there the two move in step:
//
//	command    old        new
//	Swap       Active     Starting
//	Activate   Draining   Standby
//	Stop       Stopping   Standby
//	End        gone       Active
//
// Until Activate the old run is untouched, so a version that cannot start costs it nothing.
// At Stop the swap is called off if the old run owes output that the new one would never write.
type Swap struct {
	Run Run `json:"run"`
}

func (c Swap) apply(s *State) error {
	next := c.Run
	if s.knows(next.ID) {
		return nil
	}
	if err := s.CheckSwap(next); err != nil {
		return err
	}
	if err := s.checkSeal(next.SealedBy); err != nil {
		return err
	}
	next.Origin = s.Runs[next.Replaces].Origin
	s.recordVersion(&next)
	s.enter(next, Starting)
	return nil
}

// CheckSwap refuses a run that cannot replace the one that it names.
func (s *State) CheckSwap(next Run) error {
	name := next.Topology.Name
	old, _ := s.Named(name)
	if _, swapping := s.Successor(old.ID); swapping {
		return refuse("topology %q is in the middle of a swap or rebalance; try again when `gale status %[1]s` shows it done", name)
	}
	switch {
	case old.ID == "" || old.ID != next.Replaces:
		return refuse("topology %q was killed or replaced a moment ago; see `gale status %[1]s`, and try again", name)
	case old.Phase != Active:
		return refuse("topology %q is %s, so it cannot be replaced now", name, old.Phase)
	}
	return cmp.Or(s.CheckFunctions(next), s.checkKept(old, next))
}

func (s *State) checkKept(old, next Run) error {
	if next.Rewind != nil {
		return s.CheckRewind(*next.Rewind, &next)
	}
	if err := s.CheckState(next); err != nil {
		return err
	}
	if dropped := s.droppedSpouts(old, next); len(dropped) > 0 && !next.DropsPositions {
		return refuse("the new version has no spout %q, whose positions would be dropped: keep its id, or pass --drop-positions", dropped[0])
	}
	return nil
}

// CheckOwed refuses to have r replace a run while some of its components owe committed output that r would never write.
func (r Run) CheckOwed(old Run, owing []string) error {
	if !r.ChecksOwed {
		return nil
	}
	for _, id := range owing {
		was, successor := old.Topology.Component(id), r.Topology.Component(id)
		switch dropped := successor == nil || !r.Topology.Transactional(); {
		case was == nil: // an earlier swap has dropped it
		case dropped && !r.DropsState:
			return refuse("%q has committed output that is not written yet, and the new version would never write it, so the old one runs on; "+
				"let it finish, or pass --drop-state to drop that output", id)
		case !dropped && was.Commits && !successor.Commits:
			return refuse("%q has committed output that is not written yet, and is no committer in the new version, so the old one runs on; "+
				"let it finish, or give the new bolt another id and pass --drop-state to drop that output", id)
		case !dropped && was.Commits && was.Rolls != successor.Rolls:
			return refuse("%q has committed output that is not written yet, which the new version would write in another way, so the old one runs on; "+
				"let it finish, or give the new bolt another id and pass --drop-state to drop that output", id)
		}
	}
	return nil
}

// droppedSpouts lists the spouts of old that have positions, and that next lacks.
func (s *State) droppedSpouts(old, next Run) (ids []string) {
	for _, c := range old.Topology.Components {
		successor := next.Topology.Component(c.ID)
		if len(s.Kept[old.Topology.Name].Positions[c.ID]) > 0 && (successor == nil || successor.Kind != conf.Spout) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

func (s *State) standBy(next Run) {
	old := s.Runs[next.Replaces]
	if err := s.checkKept(old, next); err != nil { // a spout has saved its first since the Swap
		next.Failure = err.Error()
		s.enter(next, Stopping)
		return
	}
	old.Wait = next.Wait
	s.enter(old, Draining)
	s.enter(next, Standby)
}

func (s *State) takeOver(old, next Run) {
	// With ChecksOwed, Stop and Commit have seen to it that nothing is owed which next cannot write.
	if err := s.Kept[old.Topology.Name].Ledger.CheckOwing(&next.Topology); err != nil && !old.Drained && !next.DropsState && !next.ChecksOwed {
		next.Failure = fmt.Sprintf("the old version has stopped without draining, and neither runs now: %v", err)
		s.enter(next, Stopping)
		return
	}
	positions := s.Kept[old.Topology.Name].Positions
	if next.DropsPositions {
		kept := s.Kept[old.Topology.Name]
		for _, id := range s.droppedSpouts(old, next) {
			kept.Positions = without(kept.Positions, id)
		}
		s.Kept = with(s.Kept, old.Topology.Name, kept)
	}
	s.restartSpouts(next)
	if next.Rewind != nil {
		s.rewind(*next.Rewind, &next.Topology, old.Drained)
		next.Rewind = nil
		s.begin(&next) // the attempt that it started with may have another MarkID
	}
	next.Replaces, next.Wait, next.Resumed = "", 0, s.hasPositions(next.Topology)
	next.Inactive, next.Switched = old.Inactive, old.Switched
	if next.Trial != nil {
		s.beginTrial(old, &next, positions)
	}
	s.adopt(&next)
	s.enter(next, Active)
}

// FailRenewal records why Nimbus cannot make a successor for a run.
type FailRenewal struct {
	Run     string `json:"run"`
	Failure string `json:"failure"`
}

func (c FailRenewal) apply(s *State) error {
	s.setRenewalFailure(c.Run, c.Failure)
	return nil
}

func (s *State) setRenewalFailure(id, failure string) {
	if run, ok := s.Runs[id]; ok {
		run.RenewalFailure = failure
		s.Runs = with(s.Runs, id, run)
	}
}

// clearRenewalFailures is for when an operator changes the nodes: the command then waits for the next try, and tells of that one.
func (s *State) clearRenewalFailures() {
	for id, run := range s.Runs {
		if run.RenewalFailure != "" {
			s.setRenewalFailure(id, "")
		}
	}
}
