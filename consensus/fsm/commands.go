package fsm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/conf"
)

// Command is one change to the state. A proposer that gets no answer sends it again,
// so each is written to do no harm when it is applied twice, or late.
type Command interface {
	// apply alters s, a shallow copy whose maps it must replace, or change by putRun and putKept. If it refuses, s is dropped.
	apply(s *State) error
}

// Refusal is the state's answer to a command that does not fit it. Sending that command again will not help.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Submit starts a run. Fresh first discards what is kept under its name.
type Submit struct {
	Run   Run  `json:"run"`
	Fresh bool `json:"fresh,omitempty"`
}

func (c Submit) apply(s *State) error {
	run, name := c.Run, c.Run.Topology.Name
	if s.knows(run.ID) {
		return nil
	}
	if err := s.CheckFree(name); err != nil {
		return err
	}
	if err := cmp.Or(s.checkSeal(run.SealedBy), s.CheckFunctions(run)); err != nil {
		return err
	}
	if _, kept := s.Kept[name]; !kept || c.Fresh {
		s.putKept(name, Kept{Store: run.ID})
	}
	if err := s.CheckState(run); err != nil {
		return err
	}
	s.restartSpouts(run)
	s.adopt(&run)
	s.recordVersion(&run)
	run.Origin, run.Resumed = run.ID, s.hasPositions(run.Topology)
	s.enter(run, Starting)
	return nil
}

// CheckFree refuses a name that is running.
func (s *State) CheckFree(name string) error {
	if other, taken := s.Named(name); taken {
		return refuse("topology %q is already %s: `gale swap %[1]s TOPOLOGY` replaces it with a new version; "+
			"to run both, pass --name", name, other.Status())
	}
	return nil
}

// CheckFunctions refuses a function that another topology serves, since a call names only the function.
func (s *State) CheckFunctions(run Run) error {
	for _, c := range run.Topology.Components {
		if c.Function == "" {
			continue
		}
		serves := func(other conf.Component) bool { return other.Function == c.Function }
		if other, taken := s.find(func(r Run) bool {
			return r.Topology.Name != run.Topology.Name && slices.ContainsFunc(r.Topology.Components, serves)
		}); taken {
			return refuse("topology %q already serves function %q: kill it, or give this function another name", other.Topology.Name, c.Function)
		}
	}
	return nil
}

func (s *State) enter(run Run, phase Phase) {
	run.Phase, run.PhaseIndex = phase, s.Index
	if phase == Active && !run.OnTrial() {
		s.editVersion(run.Topology.Name, run.Stamp.Run, func(v *Version) { v.Ran = true })
	}
	s.putRun(run)
}

// Assign replaces the assignment of generation Replaces with the next.
type Assign struct {
	Run        string          `json:"run"`
	Replaces   uint64          `json:"replaces"`
	Assignment conf.Assignment `json:"assignment"`
}

func (c Assign) apply(s *State) error {
	run, ok := s.Runs[c.Run]
	if !ok || run.Phase == Stopping || run.Phase == Reserved || run.Assignment.Generation != c.Replaces {
		return refuse("the plan for run %s is out of date", c.Run)
	}
	run.Assignment = c.Assignment
	run.Assignment.Generation = c.Replaces + 1
	s.begin(&run)
	run.Endpoints = maps.Clone(run.Endpoints)
	maps.DeleteFunc(run.Endpoints, func(worker int, _ conf.Endpoint) bool { return run.Assignment.Worker(worker) == nil })
	s.putRun(run)
	return nil
}

// Settle holds a run's spouts back for a move or, with Undo, lets them go on. Generation keeps a late repeat from doing either.
type Settle struct {
	Run        string `json:"run"`
	Generation uint64 `json:"generation"`
	Undo       bool   `json:"undo,omitempty"`
}

func (c Settle) apply(s *State) error {
	if run, ok := s.Runs[c.Run]; ok && run.Assignment.Generation == c.Generation {
		run.Settling = !c.Undo
		s.Runs = with(s.Runs, run.ID, run)
	}
	return nil
}

// Announce records where a worker takes tuples.
type Announce struct {
	Run      string        `json:"run"`
	Worker   int           `json:"worker"`
	Endpoint conf.Endpoint `json:"endpoint"`
}

func (c Announce) apply(s *State) error {
	run := s.Runs[c.Run]
	if run.Assignment.Worker(c.Worker) == nil {
		return refuse("worker %d is no longer part of the topology", c.Worker)
	}
	if earlier, restarted := run.Endpoints[c.Worker]; restarted && earlier != c.Endpoint {
		s.begin(&run)
	}
	run.Endpoints = with(run.Endpoints, c.Worker, c.Endpoint)
	s.putRun(run)
	return nil
}

// Activate puts a starting run into service. One that replaces another stands by instead, and that one begins to drain.
type Activate struct {
	Run string `json:"run"`
}

func (c Activate) apply(s *State) error {
	switch run := s.Runs[c.Run]; {
	case run.Phase != Starting:
	case run.Replaces == "":
		s.enter(run, Active)
	default:
		s.standBy(run)
	}
	return nil
}

// ErrSwitched refuses a SetActive that an opposite one has overtaken.
const ErrSwitched = Refusal("another activate or deactivate came at the same moment; `gale status` shows which holds")

// SetActive lets a topology's spouts emit, or holds them back. A swap keeps the setting.
type SetActive struct {
	Origin string `json:"origin"`
	Active bool   `json:"active,omitempty"`
	// Seen is the index that the proposer had reached, so that a late repeat cannot undo a newer command.
	Seen uint64 `json:"seen"`
}

func (c SetActive) apply(s *State) error {
	run, ok := s.Incumbent(c.Origin)
	next, swapping := s.Successor(run.ID)
	switch ending := run.Phase == Draining || run.Phase == Stopping; {
	case !ok || ending && (!swapping || next.Phase != Standby):
		return refuse("the topology has been killed; `gale submit` starts it again")
	case run.Inactive != c.Active:
		return nil
	case c.Seen < run.Switched:
		return ErrSwitched
	}
	run.Inactive, run.Switched = !c.Active, s.Index
	s.Runs = with(s.Runs, run.ID, run)
	return nil
}

// Abandon stops a run that cannot start.
type Abandon struct {
	Run     string `json:"run"`
	Failure string `json:"failure"`
}

func (c Abandon) apply(s *State) error {
	if run := s.Runs[c.Run]; run.Phase == Starting {
		run.Failure = c.Failure
		s.enter(run, Stopping)
	}
	return nil
}

// Kill begins to end a topology, with any version that is to replace it. A second Kill can shorten the wait or add a purge.
type Kill struct {
	Origin string        `json:"origin"`
	Wait   time.Duration `json:"wait"`
	Purge  bool          `json:"purge,omitempty"`
	// KeepsVersion records the version of a run that an older gale made. Kills already in the log lack it, and so replay as they first did.
	KeepsVersion bool `json:"keeps_version,omitempty"`
}

func (c Kill) apply(s *State) error {
	run, ok := s.Incumbent(c.Origin)
	if !ok {
		return nil
	}
	if c.KeepsVersion {
		s.stampIncumbent(run.Topology.Name)
		run = s.Runs[run.ID]
	}
	if next, swapping := s.Successor(run.ID); swapping && next.Phase != Stopping {
		next.Failure = "the topology was killed"
		s.enter(next, Stopping)
	}
	run.Purge = run.Purge || c.Purge
	switch run.Phase {
	case Starting:
		run.Failure, run.Drained = "it was killed while it was starting", true
		s.enter(run, Stopping)
	case Active:
		if run.Wait = c.Wait; run.OnTrial() {
			run.Failure = "the topology was killed"
			if run.Topology.Transactional() { // it can commit nothing
				run.Wait = 0
			}
		}
		s.enter(run, Draining)
	default:
		run.Wait = min(run.Wait, c.Wait)
		s.Runs = with(s.Runs, run.ID, run)
	}
	return nil
}

// Stop tells the workers of a draining run to exit. If its successor could not write what it still owes,
// the successor stops instead, and the run goes back into service.
type Stop struct {
	Run     string `json:"run"`
	Drained bool   `json:"drained,omitempty"`
}

func (c Stop) apply(s *State) error {
	run := s.Runs[c.Run]
	if run.Phase != Draining {
		return nil
	}
	next, _ := s.Successor(run.ID)
	if err := next.CheckOwed(run, s.Kept[run.Topology.Name].Ledger.Owing); err != nil && next.Phase == Standby {
		next.Failure, run.Wait = err.Error(), 0
		s.enter(next, Stopping)
		s.enter(run, Active)
		return nil
	}
	run.Drained = c.Drained
	s.enter(run, Stopping)
	return nil
}

// End removes a stopping run whose workers have exited, which fences any that have not.
// In the same step a run that stands by takes over its name and positions.
type End struct {
	Run string `json:"run"`
}

func (c End) apply(s *State) error {
	run := s.Runs[c.Run]
	if run.Phase != Stopping {
		return nil
	}
	s.Runs = without(s.Runs, run.ID)
	recent := s.Ended[max(0, len(s.Ended)+1-maxEnded):]
	s.Ended = append(slices.Clone(recent), Ending{Run: run.ID, Failure: run.Failure, Drained: run.Drained, OnTrial: run.OnTrial()})
	s.editVersion(run.Topology.Name, run.ID, func(v *Version) { v.Failure = run.Failure })
	if run.OnTrial() {
		s.undoTrial(run)
	}
	if run.Purge {
		s.purge(run.Topology.Name)
	}
	if run.Automatic {
		s.setRenewalFailure(run.Replaces, run.Failure)
	}
	if next, _ := s.Successor(run.ID); next.Phase == Standby {
		s.takeOver(run, next)
	}
	return nil
}

// Purge discards what is kept under a name that is not running, if Store still names it.
type Purge struct {
	Name  string `json:"name"`
	Store string `json:"store"`
}

func (c Purge) apply(s *State) error {
	if s.Kept[c.Name].Store != c.Store {
		return nil
	}
	if _, running := s.Named(c.Name); running {
		return refuse("topology %q has been submitted again, so nothing was purged", c.Name)
	}
	s.purge(c.Name)
	return nil
}

func (s *State) purge(name string) {
	s.Kept, s.Versions = without(s.Kept, name), without(s.Versions, name)
	s.dropSavepoints(func(p Savepoint) bool { return p.Name == name })
}
