package jvm

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestHeldInputsAgreeWithAMap(t *testing.T) {
	var held heldInputs
	random, want := rand.New(rand.NewPCG(1, 2)), map[uint64]bool{}
	for id := uint64(1); id < 5*recentInputs; id++ {
		held.add(input{id: id})
		want[id] = true
		settled := id - random.Uint64N(min(id, []uint64{10, 3 * recentInputs}[random.IntN(2)]))
		if in := held.find(settled); (in != nil) != want[settled] || in != nil && in.id != settled {
			t.Fatalf("input %d is %+v", settled, in)
		} else if in != nil {
			held.remove(in)
			delete(want, settled)
		}
	}
	if !slices.Equal(held.ids(), slices.Sorted(maps.Keys(want))) || held.count != len(want) {
		t.Errorf("it holds %d inputs, and should hold %d", held.count, len(want))
	}
}
