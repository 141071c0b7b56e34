package fsm

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gale/gale/conf"
)

// MaxLabelled is how many savepoints of one name may have a label of the operator's.
const MaxLabelled = 100

// Savepoint is the manifest of one topology at one commit. Its state is in files of its own, on the holders that its ledger names.
type Savepoint struct {
	ID    string    `json:"id"`
	Name  string    `json:"name"`
	Label string    `json:"label"`
	Time  time.Time `json:"time"`
	// Expires is zero for one that an operator has labelled.
	Expires time.Time `json:"expires,omitzero"`
	// Pending lasts until its files are on disk.
	Pending bool `json:"pending,omitempty"`
	// Stamp, Code and Topology are those of the run that was in service, if one was.
	Stamp    Stamp          `json:"stamp,omitzero"`
	Code     Code           `json:"code,omitzero"`
	Topology *conf.Topology `json:"topology,omitempty"`
	// Store names its copies within its files.
	Store     string                    `json:"store"`
	Positions map[string]conf.Positions `json:"positions,omitempty"`
	// Ledger has no joiners, and a shard that has been lost has no holders.
	Ledger conf.Ledger `json:"ledger,omitzero"`
	// Rejections stay in the name's own store, which keeps those that a savepoint has.
	Rejections Rejections `json:"rejections,omitzero"`
}

// Automatic reports whether gale took it unasked, and so may delete it.
func (p Savepoint) Automatic() bool { return !p.Expires.IsZero() }

// Copies returns on how many of the nodes that count all of its state is. With no state that is math.MaxInt.
func (p Savepoint) Copies(counts func(node string) bool) int {
	least := math.MaxInt
	for _, shard := range p.Ledger.Shards {
		least = min(least, len(slices.DeleteFunc(slices.Clone(shard.Holders), func(node string) bool { return !counts(node) })))
	}
	return least
}

// HeldBy reports whether a node has any of its state.
func (p Savepoint) HeldBy(node string) bool {
	for _, shard := range p.Ledger.Shards {
		if slices.Contains(shard.Holders, node) {
			return true
		}
	}
	return false
}

// Savepoint returns the one with an id.
func (s *State) Savepoint(id string) (Savepoint, bool) {
	if i := slices.IndexFunc(s.Savepoints, func(p Savepoint) bool { return p.ID == id }); i >= 0 {
		return s.Savepoints[i], true
	}
	return Savepoint{}, false
}

// SavepointsOf returns the finished savepoints of a name, oldest first.
func (s *State) SavepointsOf(name string) []Savepoint {
	return slices.DeleteFunc(slices.Clone(s.Savepoints), func(p Savepoint) bool { return p.Name != name || p.Pending })
}

// Lost reports whether some of a savepoint's state is on no node of the cluster.
func (s *State) Lost(p Savepoint) bool {
	return p.Copies(func(node string) bool { return !s.Removed[node] }) == 0
}

// SavedOnlyOn returns the labelled savepoints that have some state on a node and on no other that counts.
func (s *State) SavedOnlyOn(node string, counts func(node string) bool) []Savepoint {
	return slices.DeleteFunc(slices.Clone(s.Savepoints), func(p Savepoint) bool {
		others := p.Copies(func(holder string) bool { return holder != node && counts(holder) })
		with := p.Copies(func(holder string) bool { return holder == node || counts(holder) })
		return p.Pending || p.Automatic() || others > 0 || with == 0
	})
}

func (s *State) dropSavepoints(drop func(Savepoint) bool) {
	s.Savepoints = slices.DeleteFunc(slices.Clone(s.Savepoints), drop)
}

func (s *State) editSavepoint(id string, edit func(*Savepoint)) {
	if i := slices.IndexFunc(s.Savepoints, func(p Savepoint) bool { return p.ID == id }); i >= 0 {
		s.Savepoints = slices.Clone(s.Savepoints)
		edit(&s.Savepoints[i])
	}
}

// withHolders returns a ledger whose shards have the holders that choose gives, and no joiners.
func withHolders(ledger conf.Ledger, choose func(index int, holders []string) []string) conf.Ledger {
	ledger.Shards = maps.Clone(ledger.Shards)
	for index, shard := range ledger.Shards {
		ledger.Shards[index] = conf.Shard{Version: shard.Version, Holders: choose(index, slices.Clone(shard.Holders))}
	}
	return ledger
}

// BeginSavepoint chooses a savepoint's commit: the last one before this command.
type BeginSavepoint struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Store   string    `json:"store"`
	Label   string    `json:"label"`
	Time    time.Time `json:"time"`
	Expires time.Time `json:"expires,omitzero"`
}

func (c BeginSavepoint) apply(s *State) error {
	if _, known := s.Savepoint(c.ID); known {
		return nil
	}
	if err := s.CheckSavepoint(c); err != nil {
		return err
	}
	s.stampIncumbent(c.Name)
	settled := s.withoutTrials()
	kept := settled.Kept[c.Name]
	p := Savepoint{ID: c.ID, Name: c.Name, Label: c.Label, Time: c.Time, Expires: c.Expires, Pending: true,
		Store: kept.Store, Positions: kept.Positions, Ledger: kept.Ledger, Rejections: kept.Rejections()}
	if run, running := settled.Named(c.Name); running {
		p.Stamp, p.Code, p.Topology = run.Stamp, run.Code, &run.Topology
	}
	s.dropSavepoints(func(other Savepoint) bool { return other.Name == c.Name && other.Label == c.Label }) // one that was never finished
	s.Savepoints = append(s.Savepoints, p)
	return nil
}

// CheckSavepoint refuses one that cannot be begun.
func (s *State) CheckSavepoint(c BeginSavepoint) error {
	labelled := slices.DeleteFunc(s.SavepointsOf(c.Name), Savepoint.Automatic)
	switch kept, known := s.Kept[c.Name]; {
	case !known || kept.Store != c.Store:
		return refuse("the state of %q was replaced a moment ago; try again", c.Name)
	case slices.ContainsFunc(labelled, func(p Savepoint) bool { return p.Label == c.Label }):
		return refuse("%q already has a savepoint %q; choose another label, or delete it with `gale savepoint %[1]s %[2]s --delete`", c.Name, c.Label)
	case c.Expires.IsZero() && len(labelled) >= MaxLabelled:
		return refuse("%q has the limit of %d labelled savepoints; `gale savepoint %[1]s LABEL --delete` makes room", c.Name, MaxLabelled)
	}
	return nil
}

// FinishSavepoint names the nodes that have each shard of a savepoint on disk.
type FinishSavepoint struct {
	ID      string           `json:"id"`
	Holders map[int][]string `json:"holders,omitempty"`
}

func (c FinishSavepoint) apply(s *State) error {
	if p, known := s.Savepoint(c.ID); !known {
		return refuse("the savepoint was deleted or replaced while it was being taken")
	} else if p.Pending {
		s.editSavepoint(c.ID, func(p *Savepoint) {
			p.Pending, p.Ledger = false, withHolders(p.Ledger, func(index int, _ []string) []string { return c.Holders[index] })
		})
	}
	return nil
}

// HoldSavepoint says that a node has copied a shard of a savepoint. Those Replaced give it up, as far as enough others have it.
type HoldSavepoint struct {
	ID       string   `json:"id"`
	Shard    int      `json:"shard"`
	Node     string   `json:"node"`
	Replaced []string `json:"replaced,omitempty"`
}

func (c HoldSavepoint) apply(s *State) error {
	s.editSavepoint(c.ID, func(p *Savepoint) {
		p.Ledger = withHolders(p.Ledger, func(index int, holders []string) []string {
			if index != c.Shard || slices.Contains(holders, c.Node) {
				return holders
			}
			holders = append(holders, c.Node)
			if rest := slices.DeleteFunc(slices.Clone(holders), func(node string) bool { return slices.Contains(c.Replaced, node) }); len(rest) >= s.Copies() {
				return rest
			}
			return holders
		})
	})
	return nil
}

// LoseSavepoint says that a node's files of a savepoint are gone or damaged.
type LoseSavepoint struct {
	ID   string `json:"id"`
	Node string `json:"node"`
}

func (c LoseSavepoint) apply(s *State) error {
	s.editSavepoint(c.ID, func(p *Savepoint) {
		p.Ledger = withHolders(p.Ledger, func(_ int, holders []string) []string {
			return slices.DeleteFunc(holders, func(node string) bool { return node == c.Node })
		})
	})
	return nil
}

// DeleteSavepoint forgets one. Its holders then remove their files.
type DeleteSavepoint struct {
	ID string `json:"id"`
}

func (c DeleteSavepoint) apply(s *State) error {
	if s.RewindsTo(c.ID) {
		return refuse("a rewind to that savepoint is under way; try again when it is done")
	}
	s.dropSavepoints(func(p Savepoint) bool { return p.ID == c.ID })
	return nil
}
