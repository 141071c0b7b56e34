package combine

import (
	"math/rand/v2"
	"testing"

	"github.com/gale/gale/exec/tuple"
)

func TestGroupsAreNumberedAsByAMap(t *testing.T) {
	type key struct {
		cell tuple.Cell
		text string
	}
	random, g := rand.New(rand.NewPCG(1, 0)), groups{places: new([2 * maxGroups]uint16)}
	for range 3 {
		for want := map[key]int32{}; len(want) < maxGroups+1024; {
			text := make([]byte, random.IntN(24))
			for i := range text {
				text[i] = byte(random.IntN(2))
			}
			k := key{tuple.TextCell + tuple.Cell(random.IntN(3)), string(text)}
			if _, known := want[k]; !known {
				want[k] = int32(len(want))
			}
			if got := g.of(k.cell, k.text); got != want[k] || g.keys[got] != k.text {
				t.Fatalf("%v is group %d, want %d", k, got, want[k])
			}
		}
		g.reset()
	}
}
