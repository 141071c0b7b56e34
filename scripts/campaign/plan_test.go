//go:build linux

package main

import (
	"math/rand/v2"
	"testing"
)

func TestAPlanDealsEveryFaultAndNeverTooMuchAtOnce(t *testing.T) {
	plan, dealt, pairs := planner{dice: rand.New(rand.NewPCG(1, 0)), all: faults}, map[string]bool{}, 0
	for range 200 {
		blows := plan.next().blows
		for i, b := range blows {
			if dealt[b.name] = true; i > 0 && (b.destroys || b.member == blows[0].member) {
				t.Fatalf("%s on member %d follows %s on member %d", b.name, b.member, blows[0].name, blows[0].member)
			}
		}
		pairs += len(blows) - 1
	}
	if len(dealt) != len(faults) || pairs == 0 || pairs == 200 {
		t.Errorf("it dealt %v, with %d pairs", dealt, pairs)
	}
}
