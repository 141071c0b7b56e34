package fsm

import (
	"maps"
	"slices"

	"github.com/gale/gale/conf"
)

// Attempt is a run's try at going on from the last commit of its name.
type Attempt struct {
	// ID is the index of the command that began it.
	ID uint64 `json:"id"`
	// Base, Owing and Numbered are the ledger's from when the run could first commit under it.
	Base     uint64   `json:"base,omitempty"`
	Owing    []string `json:"owing,omitempty"`
	Numbered []string `json:"numbered,omitempty"`
	// RollBacks counts the attempts that a worker has ended, and Cause is why the last of those was.
	RollBacks int    `json:"roll_backs,omitempty"`
	Cause     string `json:"cause,omitempty"`
}

// begin gives a run a new attempt, which shuts out all that is left of the one before.
func (s *State) begin(run *Run) {
	if run.Topology.Transactional() {
		run.Attempt.ID = s.Index
		s.rebase(run)
	}
}

func (s *State) rebase(run *Run) {
	ledger := s.LedgerOf(*run)
	run.Attempt.Base, run.Attempt.Owing, run.Attempt.Numbered = ledger.Number, ledger.Owing, ledger.Numbered
}

// CheckState refuses a run that would drop or misread what is kept under its name, unless it may.
func (s *State) CheckState(run Run) error {
	ledger := s.Kept[run.Topology.Name].Ledger
	err := ledger.CheckState(&run.Topology)
	if err == nil && run.Replaces == "" {
		err = ledger.CheckOwing(&run.Topology)
	}
	if err != nil && !run.DropsState {
		return Refusal(err.Error())
	}
	return nil
}

// adopt makes what is kept under a name a run's. For one on trial that waits until it has passed.
func (s *State) adopt(run *Run) {
	if !run.OnTrial() {
		kept := s.Kept[run.Topology.Name]
		kept.Ledger, kept.Starts = run.adopted(kept.Ledger), kept.Starts.For(&run.Topology)
		s.putKept(run.Topology.Name, kept)
	}
	s.rebase(run)
}

func (r Run) adopted(ledger conf.Ledger) conf.Ledger {
	if ledger = ledger.For(&r.Topology); r.DropsOwed {
		return ledger.WithoutOwed(&r.Topology)
	}
	return ledger
}

// ErrAttemptOver refuses a commit that a rollback has overtaken.
const ErrAttemptOver = Refusal("the transaction's attempt is over")

// Commit makes one transaction's positions, state and output count, all at once.
type Commit struct {
	Run string `json:"run"`
	conf.Commit
}

func (c Commit) apply(s *State) error {
	run, ok := s.Runs[c.Run]
	kept := s.Kept[run.Topology.Name]
	if !ok || run.Attempt.ID != c.Attempt || run.Replaces != "" {
		return ErrAttemptOver
	}
	if c.Number <= kept.Ledger.Number {
		return nil
	}
	if run.OnTrial() {
		return ErrOnTrial
	}
	if run.Phase == Stopping { // it is too late to call a swap off, so the successor replays this transaction
		if next, _ := s.Successor(run.ID); next.Phase == Standby && next.CheckOwed(run, c.Owing) != nil {
			return ErrAttemptOver
		}
	}
	var err error
	if kept.Ledger, err = kept.Ledger.Committed(c.Commit); err != nil {
		return Refusal(err.Error())
	}
	for _, component := range slices.Sorted(maps.Keys(c.Positions)) {
		if err := kept.move(component, c.Positions[component]); err != nil {
			return err
		}
	}
	s.putKept(run.Topology.Name, kept)
	return nil
}

// RollBack ends an attempt, and begins the next.
type RollBack struct {
	Run     string `json:"run"`
	Attempt uint64 `json:"attempt"`
	Cause   string `json:"cause"`
	// Gained has, by bolt, the states that a newer release of its code has added. The next attempt has slots for them.
	Gained map[string][]conf.State `json:"gained,omitempty"`
}

func (c RollBack) apply(s *State) error {
	if run, ok := s.Runs[c.Run]; ok && run.Attempt.ID == c.Attempt && run.Phase != Stopping {
		if len(c.Gained) == 0 {
			run.Attempt.RollBacks, run.Attempt.Cause = run.Attempt.RollBacks+1, c.Cause
		} else {
			s.addStates(&run, c.Gained)
		}
		s.begin(&run)
		s.Runs = with(s.Runs, run.ID, run)
	}
	return nil
}

func (s *State) addStates(run *Run, gained map[string][]conf.State) {
	run.Topology.Components = slices.Clone(run.Topology.Components)
	for i := range run.Topology.Components {
		c := &run.Topology.Components[i]
		c.AddStates(gained[c.ID])
	}
	s.adopt(run)
}

// editShard lets edit alter a shard's holders and joiners, if there is such a shard.
func (s *State) editShard(store string, index int, edit func(*conf.Shard)) {
	part, _ := s.Part(store)
	if shard, ok := part.Ledger.Shards[index]; ok {
		shard.Holders, shard.Joiners = slices.Clone(shard.Holders), maps.Clone(shard.Joiners)
		edit(&shard)
		s.setLedger(part, part.Ledger.WithShard(index, shard))
	}
}

// Place says which nodes should hold some shards. Those that do not yet begin to join. The others go only once two are whole.
type Place struct {
	Store string           `json:"store"`
	Want  map[int][]string `json:"want"`
}

func (c Place) apply(s *State) error {
	for index, want := range c.Want {
		s.editShard(c.Store, index, func(shard *conf.Shard) { *shard = shard.Towards(want) })
	}
	return nil
}

// Joined says that a node has a shard as it was after a transaction. That makes it a holder if it has every change since.
type Joined struct {
	Store  string `json:"store"`
	Shard  int    `json:"shard"`
	Node   string `json:"node"`
	Number uint64 `json:"number"`
}

func (c Joined) apply(s *State) error {
	s.editShard(c.Store, c.Shard, func(shard *conf.Shard) {
		if since, joining := shard.Joiners[c.Node]; joining && c.Number >= since {
			delete(shard.Joiners, c.Node)
			shard.Holders = append(shard.Holders, c.Node)
		}
	})
	return nil
}

// Disown says that a holder's copy is not whole after all. The last holder stays one, so that the loss has a name.
type Disown struct {
	Store string `json:"store"`
	Shard int    `json:"shard"`
	Node  string `json:"node"`
}

func (c Disown) apply(s *State) error {
	s.editShard(c.Store, c.Shard, func(shard *conf.Shard) {
		if len(shard.Holders) > 1 {
			shard.Holders = slices.DeleteFunc(shard.Holders, func(node string) bool { return node == c.Node })
		}
	})
	return nil
}
