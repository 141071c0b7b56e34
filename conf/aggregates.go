package conf

import (
	"fmt"
	"slices"
	"strings"
)

// AggregatesPart is the part of a state's shape that says what is added up in it.
const AggregatesPart = "aggregates"

// Aggregate is one of those whose totals a state holds as a list. A later version may add and remove some.
type Aggregate struct {
	Name string `json:"name"`
	// Meaning is the same for two whose totals are alike.
	Meaning string `json:"meaning"`
}

// places returns the meaning of each place in the stored lists. That of an aggregate which has been removed is "", and is never used again.
func (s *Slot) places() []string {
	if s.Places != nil || s.Shape[AggregatesPart] == "" {
		return s.Places
	}
	// A slot that has never had others only names its own, as in "count() sum(bytes)".
	if s.Aggregates == nil {
		return strings.Split(strings.ReplaceAll(s.Shape[AggregatesPart], ") ", ")\n"), "\n")
	}
	var places []string
	for _, a := range s.Aggregates {
		places = append(places, a.Meaning)
	}
	return places
}

// Place returns where some aggregates are in the slot's lists, and the meaning of each place once those have been added and any others removed.
// A new one with the meaning of another, as a second percentile of a field has, shares that one's place.
func (s *Slot) Place(aggregates []Aggregate) (positions []int, places []string) {
	free := slices.Clone(s.places())
	places = make([]string, len(free))
	for _, a := range aggregates {
		at := slices.Index(free, a.Meaning)
		if at >= 0 {
			free[at] = ""
		} else if at = slices.Index(places, a.Meaning); at < 0 {
			at, places = len(places), append(places, "")
		}
		positions, places[at] = append(positions, at), a.Meaning
	}
	return positions, places
}

// Uncovered says, for each aggregate that a version of the topology adds to stored state, what it does not cover.
func (l Ledger) Uncovered(t *Topology) (notes []string) {
	for _, later := range l.For(t).Slots {
		was, _ := FindSlot(l.Slots, later.Component, later.Name)
		if was.ID != later.ID || len(l.Shards) == 0 {
			continue
		}
		positions, _ := was.Place(later.Aggregates)
		for i, at := range positions {
			if at >= len(was.places()) {
				notes = append(notes, fmt.Sprintf("In %s, the new aggregate %q %s.", later.Component, later.Aggregates[i].Name, later.Uncovered))
			}
		}
	}
	return notes
}

// keptLayouts is how many versions' fields are remembered.
const keptLayouts = 32

// withLayout returns a history of fields that ends with some.
func withLayout(history [][]string, fields []string) [][]string {
	history = slices.DeleteFunc(slices.Clone(history), func(earlier []string) bool { return slices.Equal(earlier, fields) })
	return append(history[max(len(history)-keptLayouts, 0):], fields)
}
