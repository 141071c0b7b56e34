package fsm

import (
	"slices"

	"github.com/gale/gale/conf"
)

// Rewind replaces the state and positions of a name with a savepoint's, in one step. As a command it is for a name
// that is not running. One that runs is rewound by a Swap to a run that carries this.
type Rewind struct {
	Savepoint string `json:"savepoint"`
	// From is the Store that it replaces. Holders already have the savepoint's state in the new one, To.
	From    string           `json:"from"`
	To      string           `json:"to"`
	Holders map[int][]string `json:"holders,omitempty"`
	// Replayed lists the components whose input comes again.
	Replayed []string `json:"replayed,omitempty"`
}

func (c Rewind) apply(s *State) error {
	if _, done := s.Part(c.To); done {
		return nil
	}
	if err := s.CheckRewind(c, nil); err != nil {
		return err
	}
	p, _ := s.Savepoint(c.Savepoint)
	if _, running := s.Named(p.Name); running {
		return refuse("topology %q has been submitted again, so it was not rewound; try again", p.Name)
	}
	s.rewind(c, nil, false)
	return nil
}

// CheckRewind refuses a rewind that no longer fits, or whose run, if it has one, would drop or misread the savepoint's state.
func (s *State) CheckRewind(r Rewind, run *Run) error {
	p, known := s.Savepoint(r.Savepoint)
	switch {
	case !known:
		return refuse("the savepoint has been deleted or has expired")
	case s.Kept[p.Name].Store != r.From:
		return refuse("the state of %q was replaced a moment ago; try again", p.Name)
	case run == nil || run.DropsState:
		return nil
	}
	if err := p.Ledger.CheckState(&run.Topology); err != nil {
		return refuse("today's version cannot take the state of savepoint %q: %v", p.Label, err)
	}
	return nil
}

// RewindsTo reports whether a run is waiting to take over with a savepoint's state.
func (s *State) RewindsTo(savepoint string) bool {
	_, found := s.find(func(r Run) bool { return r.Rewind != nil && r.Rewind.Savepoint == savepoint })
	return found
}

// rewind goes on with today's numbers, which are above every sink's mark, so what is replayed is written. What the savepoint
// owes has its old numbers, so it is written only if it has not been. If some of today's output may be unwritten, later
// marks would hide it from a rewind to a later savepoint, so the transactions then get another MarkID.
func (s *State) rewind(r Rewind, today *conf.Topology, drained bool) {
	p, _ := s.Savepoint(r.Savepoint)
	kept := s.Kept[p.Name]
	kept.Rejects, kept.Marks = kept.RejectStore(), kept.MarkID()
	kept.Undone = kept.Rejections().RewoundTo(p, r.Replayed).Undone
	if !drained && len(kept.Ledger.Owing) > 0 {
		kept.Marks = ""
	}
	ledger := withHolders(p.Ledger, func(index int, _ []string) []string { return r.Holders[index] })
	ledger.Number, ledger.Epochs = max(ledger.Number, kept.Ledger.Number), nil
	if today != nil { // what was owed by a committer that has gone since was settled when it went
		ledger.Owing = slices.DeleteFunc(slices.Clone(ledger.Owing), func(id string) bool { return !succeeds(p.Topology, today, id) })
	}
	kept.Store, kept.Positions, kept.Ledger = r.To, p.Positions, ledger
	s.Kept = with(s.Kept, p.Name, kept)
}

// succeeds reports whether a component can finish what it owed in an earlier version, which may be unknown.
func succeeds(earlier, today *conf.Topology, id string) bool {
	committed := earlier != nil && earlier.Component(id) != nil && earlier.Component(id).Commits
	now := today.Component(id)
	return now != nil && (!committed || now.Commits && now.Rolls == earlier.Component(id).Rolls)
}
