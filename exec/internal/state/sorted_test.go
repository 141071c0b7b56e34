package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
)

type sortedTask struct {
	hosted
	*Sorted
}

func (k *sortedTask) restart(budget int, expiry time.Duration) {
	k.rollBack(budget)
	k.Sorted = OpenSorted(&k.Scope, conf.Slot{ID: 1, State: conf.State{Expiry: expiry}})
}

func (k *sortedTask) measured() (bytes int) {
	k.byKey.removeIf(func(r ref[sortedCell]) bool {
		bytes += k.sizeOf(r.contents.key)
		for _, p := range r.contents.pages {
			bytes += pageOverhead
			for _, e := range p.entries {
				bytes += e.size()
			}
		}
		return false
	})
	if k.lacking != nil {
		bytes += k.lacking.bytes
	}
	return bytes
}

// plainEntry expires at a time, or is not yet saved.
type plainEntry struct {
	value   string
	expires time.Time
}

// plainSorted is by key and sort key.
type plainSorted map[[2]string]plainEntry

func (m plainSorted) within(key, from, to string) (sortKeys []string) {
	for k := range m {
		if k[0] == key && k[1] >= from && k[1] < to {
			sortKeys = append(sortKeys, k[1])
		}
	}
	slices.Sort(sortKeys)
	return sortKeys
}

func keyOf(n int) string { return string(rune(0x40 + n)) }

func changeOrRead(t *testing.T, r *rand.Rand, k *sortedTask, model plainSorted) {
	key, n := keyOf(r.IntN(2)*r.IntN(30)), r.IntN(600)
	at := func(n int) string { return fmt.Sprintf("%03d", n) }
	from, to := at(n), []string{at(n + 1), at(n + 40), "\xff\xff"}[r.IntN(3)]
	set := func(sortKey string) {
		value := fmt.Sprint(r.Int(), strings.Repeat("x", r.IntN(200)/199*40_000))
		if model[[2]string{key, sortKey}] = (plainEntry{value: value}); k.Set(key, sortKey, value) != nil {
			t.Fatal("Set failed")
		}
	}
	switch r.IntN(7) {
	case 0:
		set(from)
	case 1:
		for i := range r.IntN(150) / max(int(key[0]-0x40), 1) {
			set(at(n + i))
		}
	case 2:
		got, ok := k.Get(key, from)
		if want, has := model[[2]string{key, from}]; ok != has || got != want.value {
			t.Fatalf("Get(%q, %s) = %.20q, want %.20q", key, from, got, want.value)
		}
	case 3:
		most := r.IntN(100)
		before, rest := model.within(key, from, to), k.DeleteRange(key, from, to, most)
		gone := model.within(key, from, rest)
		if len(gone) > most || k.slot.Expiry == 0 && len(gone) < min(most, len(before)) {
			t.Fatalf("DeleteRange took %d of %d, with a limit of %d", len(gone), len(before), most)
		}
		for _, sortKey := range gone {
			delete(model, [2]string{key, sortKey})
		}
	default:
		want, meddles := model.within(key, from, to), r.IntN(4) == 0
		k.Range(key, from, to, func(sortKey, value string) bool {
			if len(want) == 0 || sortKey != want[0] || value != model[[2]string{key, sortKey}].value {
				t.Fatalf("Range(%q, %s, %q) gave %s, want %q", key, from, to, sortKey, want)
			}
			if want = want[1:]; meddles && r.IntN(20) == 0 {
				set(at(r.IntN(600)))
				k.DeleteRange(key, sortKey, sortKey+"\x00", 1)
				delete(model, [2]string{key, sortKey})
				want = model.within(key, sortKey+"\x00", to)
			}
			return true
		})
		if len(want) > 0 {
			t.Fatalf("Range(%q, %s, %q) missed %q", key, from, to, want)
		}
	}
}

func TestSortedStateAgreesWithAPlainMap(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, k := rand.New(rand.NewPCG(seed, 0)), &sortedTask{hosted: hosted{Scope: Scope{Now: time.Unix(1, 0)}}}
			budget, expiry := []int{1, 8 << 10, 64 << 10, 1 << 30}[seed%4], []time.Duration{0, 0, 9 * time.Second}[seed%3]
			k.restart(budget, expiry)
			// History has the last commit, and then each transaction that has ended since.
			model, history := plainSorted{}, []plainSorted{{}}
			for range 200 {
				*k.Step++
				maps.DeleteFunc(model, func(_ [2]string, e plainEntry) bool { return !e.expires.IsZero() && !e.expires.After(k.Now) })
				before := maps.Clone(model)
				for range r.IntN(4) {
					changeOrRead(t, r, k, model)
				}
				switch event := r.IntN(40); {
				case event < 6:
					if model = before; !k.Undo() {
						t.Fatal("a step could not be undone")
					}
				case event < 14:
					for at, e := range model {
						if expiry > 0 && e.expires.IsZero() {
							model[at] = plainEntry{e.value, k.Now.Add(expiry)}
						}
					}
					k.end()
					history, k.Now = append(history, maps.Clone(model)), k.Now.Add(time.Second)
				case event < 28 && len(k.open) > 0:
					k.commit()
					history = history[1:]
				case event == 28:
					k.restart(budget, expiry)
					model, history = maps.Clone(history[0]), history[:1]
				case event > 32:
					k.Fetch(slices.Values([]string{keyOf(r.IntN(30)), keyOf(0), keyOf(r.IntN(30)), keyOf(r.IntN(30)), keyOf(r.IntN(30))}))
				}
				if k.Scope.cached != k.measured() {
					t.Fatalf("the cache is taken to be %d bytes, and is %d", k.Scope.cached, k.measured())
				}
			}
		})
	}
}

func TestOneSortedKeyNeedNotFitInMemory(t *testing.T) {
	const budget, count = 128 << 10, 8000
	k := &sortedTask{}
	k.restart(budget, 0)
	k.reads = 0
	for n := range count {
		if _ = k.Set(keyOf(0), fmt.Sprintf("%05d", n), "a value"); k.Full() {
			k.end()
			k.commit()
		}
	}
	if _ = k.Set(keyOf(1), "new", ""); k.reads > 0 {
		t.Errorf("appending, and a new key, took %d reads", k.reads)
	}
	seen, peak := 0, 0
	k.Range(keyOf(0), "", endOfKeys, func(string, string) bool {
		seen, peak = seen+1, max(peak, k.Scope.cached)
		return true
	})
	if seen != count || peak > 2*budget || k.reads > count/100 {
		t.Errorf("saw %d of %d entries in %d reads, with up to %d bytes cached", seen, count, k.reads, peak)
	}
}
