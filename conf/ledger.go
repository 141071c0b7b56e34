package conf

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Shards is the number of parts that a topology's state is stored in. It is part of the stored format.
const Shards = 16

// LeastCopies is how many nodes should hold each shard in any cluster that has so many.
const LeastCopies = 2

// keptEpochs is how many attempts a copy can fall behind and still catch up.
const keptEpochs = 64

// Ledger is the record of a topology's transactions, and of where its state is. Its methods return
// a new one, and change nothing that the old one refers to.
type Ledger struct {
	// Number is the last transaction that committed. One that changed nothing leaves a gap.
	Number uint64 `json:"number,omitempty"`
	// Epochs says which attempt each transaction committed under, oldest first.
	Epochs []Epoch `json:"epochs,omitempty"`
	// Shards holds those that have ever been written.
	Shards map[int]Shard `json:"shards,omitempty"`
	Slots  []Slot        `json:"slots,omitempty"`
	// LastSlot is the highest id that a slot has had.
	LastSlot uint32 `json:"last_slot,omitempty"`
	// Owing lists the components with committed output that may not have been applied, or with inputs that wait.
	// What any other component has stored of those has been dropped.
	Owing []string `json:"owing,omitempty"`
	// Numbered lists the bolts that carry the numbers by which waiting inputs are put back in order.
	Numbered []string `json:"numbered,omitempty"`
}

// Epoch is the transactions after those of the epoch before, through a number.
type Epoch struct {
	Attempt uint64 `json:"attempt"`
	Through uint64 `json:"through"`
}

// Version is how far a shard, or a copy of it, has come. A copy that has missed any piece of a commit has too few.
type Version struct {
	Number uint64 `json:"number"`
	Pieces uint64 `json:"pieces"`
}

// Shard says who has one part of the state.
type Shard struct {
	Version
	// Holders have every committed change on disk. It is never empty.
	Holders []string `json:"holders"`
	// Joiners have every change after the transaction given, and are fetching the rest.
	Joiners map[string]uint64 `json:"joiners,omitempty"`
}

// Towards returns the shard a step nearer to having just these holders.
func (s Shard) Towards(want []string) Shard {
	var joiners map[string]uint64
	for _, node := range want {
		if slices.Contains(s.Holders, node) {
			continue
		}
		if joiners == nil {
			joiners = map[string]uint64{}
		}
		if since, joining := s.Joiners[node]; joining {
			joiners[node] = since
		} else {
			joiners[node] = s.Number
		}
	}
	if s.Joiners = joiners; len(joiners) == 0 && len(want) >= LeastCopies {
		s.Holders = common(s.Holders, want)
	}
	return s
}

// Slot is the place of one state of one bolt among the stored keys. An id is never used again.
type Slot struct {
	ID        uint32   `json:"id"`
	Component string   `json:"component"`
	Key       []string `json:"key,omitempty"`
	// MatchesKeys is the bolt's, as it was when the slot was made: stored keys cannot change their form.
	MatchesKeys bool `json:"matches_keys,omitempty"`
	// Places has the meaning of each total in the stored lists, once a version has changed the Aggregates.
	Places []string `json:"places,omitempty"`
	// Layouts has the fields that a bolt which revises has emitted, oldest first, so that it can take back the rows of earlier versions. Only its first slot has them.
	Layouts [][]string `json:"layouts,omitempty"`
	State
}

// Receipt holds what was staged for each shard that a transaction changed.
type Receipt map[int]Staged

// Staged names the nodes that have all of a shard's changes on disk, and counts the pieces that those came in.
type Staged struct {
	Nodes  []string `json:"nodes"`
	Pieces uint64   `json:"pieces"`
}

// Sign notes, on the receipt for one piece, that a node has a shard's part of it.
func (r Receipt) Sign(shard int, node string) {
	r[shard] = Staged{Nodes: slices.Sorted(slices.Values(append([]string{node}, r[shard].Nodes...))), Pieces: 1}
}

// Merged returns the receipt for the changes of both.
func (r Receipt) Merged(other Receipt) Receipt {
	merged := Receipt{}
	maps.Copy(merged, r)
	for shard, staged := range other {
		if earlier, both := r[shard]; both {
			staged = Staged{Nodes: common(earlier.Nodes, staged.Nodes), Pieces: earlier.Pieces + staged.Pieces}
		}
		merged[shard] = staged
	}
	return merged
}

func common(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(node string) bool { return !slices.Contains(b, node) })
}

// Commit is a transaction whose changes have all been staged.
type Commit struct {
	Attempt uint64  `json:"attempt"`
	Number  uint64  `json:"number"`
	Receipt Receipt `json:"receipt,omitempty"`
	// Positions holds those that moved, by spout.
	Positions map[string]Positions `json:"positions,omitempty"`
	Owing     []string             `json:"owing,omitempty"`
	Numbered  []string             `json:"numbered,omitempty"`
}

// NextWrite returns the commit of changes that were staged outside any transaction, under the next number.
func (l Ledger) NextWrite(attempt uint64, receipt Receipt) Commit {
	return Commit{Attempt: attempt, Number: l.Number + 1, Receipt: receipt, Owing: l.Owing, Numbered: l.Numbered}
}

// ErrNoWholeCopy refuses a commit that would leave some state with no holder.
var ErrNoWholeCopy = errors.New("no node that holds the state has all the transaction's changes")

// Committed returns the ledger after a commit of the current attempt. A holder that missed it is one no longer.
func (l Ledger) Committed(c Commit) (Ledger, error) {
	shards := map[int]Shard{}
	maps.Copy(shards, l.Shards)
	for index, staged := range c.Receipt {
		nodes := staged.Nodes
		s, written := shards[index]
		if !written {
			s.Holders = nodes
		}
		if s.Holders = common(s.Holders, nodes); len(s.Holders) == 0 {
			return l, ErrNoWholeCopy
		}
		s.Joiners = maps.Clone(s.Joiners)
		for joiner := range s.Joiners {
			if !slices.Contains(nodes, joiner) {
				s.Joiners[joiner] = c.Number
			}
		}
		s.Version = Version{Number: c.Number, Pieces: s.Pieces + staged.Pieces}
		shards[index] = s
	}
	epochs := l.Epochs[max(0, len(l.Epochs)-keptEpochs):]
	if last := len(epochs) - 1; last >= 0 && epochs[last].Attempt == c.Attempt {
		epochs = epochs[:last]
	}
	l.Number, l.Shards, l.Owing, l.Numbered = c.Number, shards, c.Owing, c.Numbered
	l.Epochs = append(slices.Clone(epochs), Epoch{Attempt: c.Attempt, Through: c.Number})
	return l, nil
}

// Has reports whether changes that were staged under an attempt and a number were committed.
func (l Ledger) Has(attempt, number uint64) bool {
	i := slices.IndexFunc(l.Epochs, func(e Epoch) bool { return number <= e.Through })
	return i >= 0 && l.Epochs[i].Attempt == attempt
}

// WithShard returns the ledger with other holders or joiners for a shard.
func (l Ledger) WithShard(index int, s Shard) Ledger {
	l.Shards = maps.Clone(l.Shards)
	l.Shards[index] = s
	return l
}

// lossIn says what a topology would lose or get wrong of a slot, or "".
func (s *Slot) lossIn(t *Topology) string {
	c := t.Component(s.Component)
	if c == nil || c.Kind != Bolt {
		return fmt.Sprintf("there is no longer a bolt %q, whose state would be dropped", s.Component)
	}
	i := slices.IndexFunc(c.States, func(state State) bool { return state.Name == s.Name })
	if i < 0 {
		return fmt.Sprintf("bolt %q no longer has the state %q, which would be dropped", c.ID, s.Name)
	}
	if key := c.StateKey(&c.Inputs[0]); !slices.Equal(key, s.Key) {
		return fmt.Sprintf("bolt %q kept its state by [%s], and now has the key [%s]", c.ID, strings.Join(s.Key, ", "), strings.Join(key, ", "))
	}
	if change := s.misreads(&c.States[i]); change != "" {
		return fmt.Sprintf("the state %q of bolt %q %s", s.Name, c.ID, change)
	}
	return ""
}

// CheckState refuses a version of the topology that would drop or misread stored state.
func (l Ledger) CheckState(t *Topology) error {
	for i := range l.Slots {
		if loss := l.Slots[i].lossIn(t); loss != "" && len(l.Shards) > 0 && !l.Slots[i].Incidental() {
			return fmt.Errorf("%s; change that back, or pass --drop-state to start that bolt from empty", loss)
		}
	}
	return nil
}

// CheckOwing refuses a version that could not finish what an earlier one, now at rest, had committed.
func (l Ledger) CheckOwing(t *Topology) error {
	for _, id := range l.Owing {
		if t.Component(id) == nil || !t.Transactional() {
			return fmt.Errorf("%q has committed output that may not be written yet, and this version would never write it; "+
				"run the earlier version until it has drained, or pass --drop-state", id)
		}
	}
	return nil
}

// WithoutOwed returns the ledger with nothing owed by the components that a version of the topology lacks.
func (l Ledger) WithoutOwed(t *Topology) Ledger {
	l.Owing = slices.DeleteFunc(slices.Clone(l.Owing), func(id string) bool { return t.Component(id) == nil })
	return l
}

// For returns the ledger with the slots of a version of the topology. A bolt that cannot read one of its
// states loses them all, since they may refer to each other.
func (l Ledger) For(t *Topology) Ledger {
	earlier, emptied := l.Slots, map[string]bool{}
	for i := range earlier {
		emptied[earlier[i].Component] = emptied[earlier[i].Component] || !earlier[i].Incidental() && earlier[i].lossIn(t) != ""
	}
	l.Slots = nil
	revising := t.Revising()
	for i := range t.Components {
		c := &t.Components[i]
		for n, state := range c.States {
			slot := Slot{Component: c.ID, Key: c.StateKey(&c.Inputs[0]), MatchesKeys: c.MatchesKeys, State: state}
			if was, ok := FindSlot(earlier, c.ID, state.Name); ok && !emptied[c.ID] && was.lossIn(t) == "" {
				slot.ID, slot.MatchesKeys = was.ID, was.MatchesKeys || c.MatchesKeys && len(l.Shards) == 0
				if len(l.Shards) > 0 && state.Aggregates != nil && (was.Places != nil || was.Shape[AggregatesPart] != state.Shape[AggregatesPart]) {
					_, slot.Places = was.Place(state.Aggregates)
				}
				slot.Layouts = was.Layouts
			} else {
				l.LastSlot++
				slot.ID = l.LastSlot
			}
			if results := c.Stream(DefaultStream); n == 0 && revising[c.ID] != "" && results != nil {
				slot.Layouts = withLayout(slot.Layouts, results.Fields)
			}
			l.Slots = append(l.Slots, slot)
		}
	}
	if !t.Transactional() {
		l.Owing = nil
	}
	return l
}

// FindSlot returns the slot of a bolt's state.
func FindSlot(slots []Slot, component, name string) (Slot, bool) {
	i := slices.IndexFunc(slots, func(s Slot) bool { return s.Component == component && s.Name == name })
	if i < 0 {
		return Slot{}, false
	}
	return slots[i], true
}

// Positions holds a spout's opaque position for each partition of its source.
// In a set of changes, nil forgets the partition.
type Positions map[string][]byte

// Merged returns the positions after some changes. It alters neither.
func (p Positions) Merged(changes Positions) Positions {
	merged := make(Positions, len(p)+len(changes))
	maps.Copy(merged, p)
	maps.Copy(merged, changes)
	maps.DeleteFunc(merged, func(_ string, position []byte) bool { return position == nil })
	return merged
}
