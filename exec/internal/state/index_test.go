package state

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
)

func TestTheIndexAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var x index[int]
	model := map[string]ref[int]{}
	for step := range 200_000 {
		key := make([]byte, random.IntN(20))
		for i := 0; i < min(len(key), 2+step/100_000*2); i++ {
			key[random.IntN(len(key))] = byte(random.IntN(3) * 127)
		}
		if got := x.find(string(key)); got != model[string(key)] {
			t.Fatalf("step %d: %q gives %v, want %v", step, key, got, model[string(key)])
		} else if got.cell == nil {
			model[string(key)] = x.add(string(key))
		}
		if step%5000 > 0 {
			continue
		}
		goes := func(r ref[int]) bool {
			if model[x.keyOf(r)] != r {
				t.Fatalf("step %d: a cell has the key %q, which is another's", step, x.keyOf(r))
			}
			delete(model, x.keyOf(r))
			return true
		}
		left := len(model) * 2 / 3
		x.evict(func() bool { return len(model) <= left }, goes)
		if x.removeIf(func(r ref[int]) bool { return random.IntN(20) == 0 && goes(r) }); x.count != len(model) {
			t.Fatalf("step %d: it has %d cells, want %d", step, x.count, len(model))
		}
	}
}

func TestALargeIndexKeepsItsCellsWhereTheyAre(t *testing.T) {
	const count = 5 << 19
	var x index[int]
	first := x.add("first")
	for n := range count {
		x.add(strconv.Itoa(n)).contents = n
	}
	runtime.GC()
	for n := 0; n < count; n += 11 {
		if got := x.find(strconv.Itoa(n)).contents; got != n {
			t.Fatalf("key %d has %d", n, got)
		}
	}
	if x.find("first") != first {
		t.Error("a cell has moved")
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
