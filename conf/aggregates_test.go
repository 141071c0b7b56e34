package conf

import (
	"slices"
	"testing"
)

// The first release's slots name their aggregates only in their shape.
func TestAggregatesFindTheirPlacesInAReleasedSlot(t *testing.T) {
	ledger := Ledger{Shards: map[int]Shard{0: {}}, LastSlot: 1, Slots: []Slot{{ID: 1, Component: "w",
		State: State{Name: "panes", Shape: map[string]string{AggregatesPart: "count() sum(net price) percentile(x) percentile(x)"}}}}}
	later := State{Name: "panes", Shape: map[string]string{AggregatesPart: "others"}, Uncovered: "is null",
		Aggregates: []Aggregate{{"p", "percentile(x)"}, {"low", "min(x)"}, {"sum", "sum(net price)"}}}
	topology := &Topology{Components: []Component{{ID: "w", Kind: Bolt, Inputs: []Input{{}}, States: []State{later}}}}
	if err := ledger.CheckState(topology); err != nil {
		t.Fatal(err)
	}
	if notes := ledger.Uncovered(topology); !slices.Equal(notes, []string{`In w, the new aggregate "low" is null.`}) {
		t.Errorf("the notes are %q", notes)
	}
	slot := ledger.For(topology).For(topology).Slots[0]
	if positions, places := slot.Place(later.Aggregates); slot.ID != 1 || !slices.Equal(positions, []int{2, 4, 1}) || len(places) != 5 {
		t.Errorf("slot %d has them at %v of %q", slot.ID, positions, places)
	}
}
