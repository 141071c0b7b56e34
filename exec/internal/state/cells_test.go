package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
)

// keyedTask has a value, a map and a list for each key.
type keyedTask struct {
	hosted
	values *Values[int]
	maps   *Maps[int, []int]
	lists  *Lists[int]
}

func (k *keyedTask) restart(budget int, expiry time.Duration) {
	slot := func(id uint32, kind conf.StateKind) conf.Slot {
		return conf.Slot{ID: id, State: conf.State{Kind: kind, Expiry: expiry}}
	}
	k.rollBack(budget)
	k.values = OpenValues(&k.Scope, slot(1, conf.ValueState), codingFor[int]())
	k.maps = OpenMaps(&k.Scope, slot(2, conf.MapState), codingFor[int](), codingFor[[]int]())
	k.lists = OpenLists(&k.Scope, slot(3, conf.ListState), codingFor[int]())
}

// plainCells has every value, entry and item in one map. A list's items are in the order of their parts.
type plainCells map[plainKey]plainNumber

type plainKey struct {
	kind byte
	key  string
	part int
}

type plainNumber struct {
	n       int
	expires time.Time
}

func (m plainCells) parts(kind byte, key string) (parts []int) {
	for k := range m {
		if k.kind == kind && k.key == key {
			parts = append(parts, k.part)
		}
	}
	slices.Sort(parts)
	return parts
}

func cellKey(r *rand.Rand) string {
	n := r.IntN(2) * r.IntN(40)
	return keyOf(n%10) + strings.Repeat("k", n/10*5)
}

func useValues(t *testing.T, r *rand.Rand, k *keyedTask, model plainCells) {
	for range r.IntN(10) {
		useValue(t, r, k, model, cellKey(r)+strings.Repeat("v", r.IntN(2)*r.IntN(70)))
	}
}

func useValue(t *testing.T, r *rand.Rand, k *keyedTask, model plainCells, key string) {
	at := plainKey{'v', key, 0}
	got, ok := k.values.Get(key)
	if want, has := model[at]; ok != has || got != want.n {
		t.Fatalf("the value of %q is %d, %t; want %d, %t", key, got, ok, want.n, has)
	}
	switch r.IntN(4) {
	case 0:
		k.values.Delete(key)
		delete(model, at)
	case 1, 2:
		*k.values.Edit(key)++
		model[at] = plainNumber{n: got + 1}
	}
}

func useMap(t *testing.T, r *rand.Rand, k *keyedTask, model plainCells) {
	key := cellKey(r)
	edit := func(part int) {
		was, has := model[plainKey{'m', key, part}]
		value, added := k.maps.Edit(key, part)
		if added == has || has && (*value)[0] != was.n {
			t.Fatalf("Edit(%q, %d) found %v, want %v, %t", key, part, *value, was.n, has)
		} else if added {
			*value = []int{0}
		}
		(*value)[0]++
		model[plainKey{'m', key, part}] = plainNumber{n: was.n + 1}
	}
	remove := func(part int) {
		k.maps.Delete(key, part)
		delete(model, plainKey{'m', key, part})
	}
	switch dice, part := r.IntN(40), r.IntN(200); {
	case dice == 0:
		k.maps.Clear(key)
		maps.DeleteFunc(model, func(at plainKey, _ plainNumber) bool { return at.kind == 'm' && at.key == key })
	case dice < 16:
		for i := range 1 + r.IntN(30)/(len(key)+int(key[0]-0x40)) {
			edit(part + i)
		}
	case dice < 24:
		remove(part)
	case dice < 32:
		got, ok := k.maps.Get(key, part)
		if want, has := model[plainKey{'m', key, part}]; ok != has || ok && got[0] != want.n {
			t.Fatalf("Get(%q, %d) = %v, want %v, %t", key, part, got, want.n, has)
		}
	case dice < 36:
		if got, want := k.maps.Len(key), len(model.parts('m', key)); got != want {
			t.Fatalf("the map of %q has %d entries, want %d", key, got, want)
		}
	default:
		unseen, seen := model.parts('m', key), map[int]bool{}
		for part, value := range k.maps.All(key) {
			if want, has := model[plainKey{'m', key, part}]; !has || seen[part] || value[0] != want.n {
				t.Fatalf("All(%q) gave %d: %v, want %v, %t; seen: %t", key, part, value, want.n, has, seen[part])
			}
			other := part
			if seen[part] = true; dice == 39 && r.IntN(5) == 0 {
				other = r.IntN(200)
				[]func(int){edit, remove}[r.IntN(2)](other)
				seen[other] = false
			}
			unseen = slices.DeleteFunc(unseen, func(p int) bool { _, has := model[plainKey{'m', key, other}]; return p == part || p == other && !has })
		}
		if len(unseen) > 0 {
			t.Fatalf("All(%q) missed %v", key, unseen)
		}
	}
}

func useList(t *testing.T, r *rand.Rand, k *keyedTask, model plainCells) {
	key := cellKey(r)
	parts := model.parts('l', key)
	switch r.IntN(6) {
	case 0, 1, 2:
		for i := range 1 + r.IntN(60)/(len(key)+int(key[0]-0x40)) {
			n := r.IntN(1000)
			k.lists.Append(key, n)
			model[plainKey{'l', key, slices.Max(append(parts, 0)) + 1 + i}] = plainNumber{n: n}
		}
	case 3:
		n := r.IntN(50) << (r.IntN(20) / 19 * 10)
		k.lists.Drop(key, n)
		for _, part := range parts[:min(n, len(parts))] {
			delete(model, plainKey{'l', key, part})
		}
	default:
		for i, part := range parts {
			parts[i] = model[plainKey{'l', key, part}].n
		}
		if got := slices.Collect(k.lists.All(key)); !slices.Equal(got, parts) || k.lists.Len(key) != len(parts) {
			t.Fatalf("the list of %q has %d items: %v, want %d: %v", key, k.lists.Len(key), got, len(parts), parts)
		}
	}
}

func TestValuesMapsAndListsAgreeWithPlainOnesInAnyMemory(t *testing.T) {
	seeds, _ := strconv.Atoi(os.Getenv("SEEDS"))
	for seed := range uint64(max(seeds, 21)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, k := rand.New(rand.NewPCG(seed, 0)), &keyedTask{hosted: hosted{Scope: Scope{Now: time.Unix(1, 0)}}}
			budget, expiry := []int{1, 2 << 10, 8 << 10, 32 << 10, 1 << 30, 64 << 10, 128 << 10}[seed%7], []time.Duration{0, 0, 9 * time.Second}[seed%3]
			k.restart(budget, expiry)
			// History has the last commit, and then each transaction that has ended since.
			model, history := plainCells{}, []plainCells{{}}
			for range 400 {
				*k.Step++
				maps.DeleteFunc(model, func(_ plainKey, e plainNumber) bool { return !e.expires.IsZero() && !e.expires.After(k.Now) })
				before := maps.Clone(model)
				for range r.IntN(5) {
					[]func(*testing.T, *rand.Rand, *keyedTask, plainCells){useValues, useMap, useList}[r.IntN(3)](t, r, k, model)
				}
				switch event := r.IntN(60); {
				case event < 8 && expiry == 0: // what is written and undone expires later
					if model = before; !k.Undo() {
						t.Fatal("a step could not be undone")
					}
				case event < 22:
					for at, e := range model {
						if expiry > 0 && e.expires.IsZero() {
							model[at] = plainNumber{e.n, k.Now.Add(expiry)}
						}
					}
					k.end()
					history, k.Now = append(history, maps.Clone(model)), k.Now.Add(time.Second)
				case event < 48 && len(k.open) > 0:
					k.commit()
					history = history[1:]
				case event == 48:
					k.restart(budget, expiry)
					model, history = maps.Clone(history[0]), history[:1]
				case event == 49:
					k.Budget = budget >> r.IntN(5) // as when more workers come to a node
				case event > 49:
					k.Fetch(slices.Values([]string{cellKey(r), cellKey(r), cellKey(r), cellKey(r), cellKey(r)}))
				}
			}
		})
	}
}

func TestNoMapOrListHasToFitInMemory(t *testing.T) {
	const budget, count = 256 << 10, 20_000
	k, key, peak := &keyedTask{}, keyOf(0), 0
	k.restart(budget, 0)
	for n := range count {
		*k.Step++
		k.lists.Append(key, n)
		value, _ := k.maps.Edit(key, n)
		if *value, peak = []int{n}, max(peak, k.cached); k.Full() {
			k.settle()
		}
	}
	k.settle()
	k.restart(budget, 0)
	k.reads = 0
	if k.lists.Len(key) != count || k.reads > 70 {
		t.Errorf("the list has %d items, by %d reads", k.lists.Len(key), k.reads)
	}
	items, entries := 0, 0
	for n := range k.lists.All(key) {
		items, peak = items+n, max(peak, k.cached)
	}
	for n := range k.maps.All(key) {
		value, _ := k.maps.Get(key, n)
		entries, peak = entries+value[0], max(peak, k.cached)
	}
	if want := count * (count - 1) / 2; items != want || entries != want || k.maps.Len(key) != count || peak > 2*budget {
		t.Errorf("the items add up to %d and the %d entries to %d, want %d; up to %d bytes were cached", items, k.maps.Len(key), entries, want, peak)
	}
	k.lists.Drop(key, count)
	k.maps.Clear(key)
	if k.end(); k.open[0].Bytes > 100 {
		t.Errorf("clearing both took %d bytes", k.open[0].Bytes)
	}
	if k.commit(); k.entries() > 0 {
		t.Errorf("%d entries are left", k.entries())
	}
}

func TestASmallKeyAndValueTakeLittleAndANewOneNeedsNoRead(t *testing.T) {
	const budget, count = 256 << 10, 40_000
	k := &keyedTask{}
	k.restart(budget, 0)
	k.reads = 0
	for n := range count {
		*k.Step++
		if *k.values.Edit(keyOf(0) + strconv.Itoa(n)) = n; k.Full() {
			k.settle()
		}
	}
	if k.settle(); k.reads > count/20 || k.cached > budget {
		t.Errorf("%d new keys took %d reads and %d bytes", count, k.reads, k.cached)
	}
	k.reads = 0
	for n := range count {
		if got, _ := k.values.Get(keyOf(0) + strconv.Itoa(count-1-n)); got != count-1-n {
			t.Fatalf("key %d has %d", count-1-n, got)
		}
	}
	if kept := count - k.reads; kept < budget/25 || kept == count {
		t.Errorf("%d of %d keys were cached", kept, count)
	}
	for k.restart(budget, 0); len(k.values.unlisted) > 0; {
		k.settle()
	}
	k.reads = 0
	for n := range 1000 {
		k.values.Get("new " + strconv.Itoa(n))
	}
	if k.reads > 100 {
		t.Errorf("after a restart, 1000 new keys took %d reads", k.reads)
	}
	for n := 0; n < count; n += 7 {
		if got, _ := k.values.Get(keyOf(0) + strconv.Itoa(n)); got != n {
			t.Fatalf("key %d has %d", n, got)
		}
	}
}

func TestKeysThatComeAndGoTakeNoMoreMemoryThanThoseThatStay(t *testing.T) {
	k := &keyedTask{}
	k.restart(1<<30, 0)
	for n := range 50_000 {
		*k.Step++
		*k.values.Edit(strconv.Itoa(n)) = n
		if k.values.Delete(strconv.Itoa(n - 100)); n%500 == 0 {
			k.settle()
		}
	}
	if count := k.values.byKey.count; count > 2*fewCells {
		t.Errorf("%d cells are kept for 100 keys", count)
	}
}

func TestABusyTaskRefillsItsCacheInBulk(t *testing.T) {
	const count = 300_000
	k := &keyedTask{}
	k.restart(64<<20, 0)
	for n := range count {
		*k.Step++
		*k.values.Edit(strconv.Itoa(n)) = n
	}
	k.settle()
	k.restart(64<<20, 0)
	k.reads = 0
	for n := range count {
		if got, _ := k.values.Get(strconv.Itoa(n)); got != n {
			t.Fatalf("key %d has %d", n, got)
		} else if n%2000 == 1999 {
			k.settle()
		}
	}
	if k.reads == 0 || k.reads > count/20 || k.values.partial {
		t.Errorf("it took %d reads, and the cache is partial: %t", k.reads, k.values.partial)
	}
}
