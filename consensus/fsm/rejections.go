package fsm

import (
	"slices"

	"github.com/gale/gale/conf"
)

// Rejections names a topology's rejected tuples as of one moment. Each stored tuple notes the writes that added and resent it,
// so a savepoint and a rewind copy none: they only say which writes count.
type Rejections struct {
	Store string `json:"store"`
	// Number is the last write that counts, and Undone lists earlier ones that do not.
	Number uint64   `json:"number,omitempty"`
	Undone []Undone `json:"undone,omitempty"`
}

// Undone is the writes that a rewind took back: those after one number, through another.
type Undone struct {
	After   uint64 `json:"after"`
	Through uint64 `json:"through"`
	// Replayed lists the components whose input comes again. What any other has rejected stays.
	Replayed []string `json:"replayed,omitempty"`
}

// Rejections returns the name's, as they are now.
func (k Kept) Rejections() Rejections {
	return Rejections{Store: k.RejectStore() + "-rejected", Number: k.Rejected.Number, Undone: k.Undone}
}

// RewoundTo returns what a rewind to a savepoint makes of them.
func (r Rejections) RewoundTo(p Savepoint, replayed []string) Rejections {
	saved := p.Rejections
	if saved.Store != r.Store { // all that the savepoint had has been discarded
		saved = Rejections{}
	}
	r.Undone = saved.Undone
	if saved.Number < r.Number {
		r.Undone = append(slices.Clone(saved.Undone), Undone{After: saved.Number, Through: r.Number, Replayed: replayed})
	}
	return r
}

// DropRejected gives up a store of rejected tuples that cannot be read, and begins an empty one under the id To.
type DropRejected struct {
	Store string `json:"store"`
	To    string `json:"to"`
}

func (c DropRejected) apply(s *State) error {
	if part, ok := s.Part(c.Store); ok {
		kept := s.Kept[part.Name]
		kept.Rejects, kept.Rejected, kept.Undone = c.To, conf.Ledger{}, nil
		s.Kept = with(s.Kept, part.Name, kept)
	}
	return nil
}
