package fsm

import (
	"iter"

	"github.com/gale/gale/conf"
)

// Part is a store of shards with its ledger. A name has two: its state, and its rejected tuples.
type Part struct {
	Name, Store string
	Ledger      conf.Ledger
}

// StatePart returns the part that has a name's managed state and its components' storage.
func (s *State) StatePart(name string) Part {
	return Part{name, s.Kept[name].Store, s.Kept[name].Ledger}
}

// Parts yields those of every name, in no order.
func (s *State) Parts() iter.Seq[Part] {
	return func(yield func(Part) bool) {
		for name, kept := range s.Kept {
			if !yield(s.StatePart(name)) || !yield(Part{name, kept.Rejections().Store, kept.Rejected}) {
				return
			}
		}
	}
}

// Part returns the one that is in a store.
func (s *State) Part(store string) (Part, bool) {
	for part := range s.Parts() {
		if part.Store == store {
			return part, true
		}
	}
	return Part{}, false
}

func (s *State) setLedger(part Part, ledger conf.Ledger) {
	kept := s.Kept[part.Name]
	if part.Store == kept.Store {
		kept.Ledger = ledger
	} else {
		kept.Rejected = ledger
	}
	s.putKept(part.Name, kept)
}
