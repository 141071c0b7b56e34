package state

import (
	"math/rand/v2"
	"testing"
)

func TestTheIndexAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var x index[int]
	model := map[string]*cell[int]{}
	for step := range 100_000 {
		key := make([]byte, random.IntN(20))
		if len(key) > 0 {
			key[random.IntN(len(key))], key[random.IntN(len(key))] = byte(random.IntN(3)), byte(random.IntN(2))
		}
		if got := x.find(string(key)); got != model[string(key)] {
			t.Fatalf("step %d: %q gives %v, want %v", step, key, got, model[string(key)])
		} else if got == nil {
			model[string(key)] = &cell[int]{key: string(key)}
			x.add(model[string(key)])
		}
		if step%1000 > 0 {
			continue
		}
		for at, c := range x.scattered() {
			if random.IntN(3) == 0 {
				delete(model, c.key)
				x.removeAt(at)
			}
		}
		if x.used != len(model) {
			t.Fatalf("step %d: it has %d cells, want %d", step, x.used, len(model))
		}
	}
}

func TestTheSmallMapAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		var live liveEntries[int, int]
		model, keys := map[int]*entry[int, int]{}, 1+random.IntN(3*fewEntries)
		toggle := func(k int) {
			if live.find(k) != model[k] || live.len() != len(model) {
				t.Fatalf("%d gives %v of %d, want %v of %d", k, live.find(k), live.len(), model[k], len(model))
			}
			if model[k] == nil {
				model[k] = &entry[int, int]{key: k}
				live.insert(model[k])
			} else {
				live.remove(model[k])
				delete(model, k)
			}
		}
		for range 50 {
			toggle(random.IntN(keys))
		}
		unseen, seen := map[*entry[int, int]]bool{}, map[*entry[int, int]]bool{}
		for _, e := range model {
			unseen[e] = true
		}
		for e := range live.all {
			if seen[e] || model[e.key] != e {
				t.Fatalf("%v is yielded twice, or after its removal", e)
			}
			k := random.IntN(keys)
			seen[e] = true
			delete(unseen, e)
			delete(unseen, model[k])
			toggle(k)
		}
		if len(unseen) > 0 {
			t.Fatalf("%d entries were not yielded", len(unseen))
		}
	}
}
