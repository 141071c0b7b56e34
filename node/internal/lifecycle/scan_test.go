package lifecycle

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/node/api"
)

type scanned struct {
	Total *int
	Items []string
}

// A store that answers a few entries at a time holds a value and a list for some keys, and one list of several pages.
func TestAScanGivesEachKeyWithAllItsStates(t *testing.T) {
	slots := []conf.Slot{
		{ID: 1, Key: []string{"n"}, State: conf.State{Name: "total", Kind: conf.ValueState}},
		{ID: 2, Key: []string{"n"}, State: conf.State{Name: "items", Kind: conf.ListState}},
	}
	encode := func(v any) string { encoded, _ := new(tuple.Row).Any(v).Encoded(); return string(encoded) }
	random, want := rand.New(rand.NewPCG(1, 2)), map[int]scanned{}
	var shards [conf.Shards]map[string][]byte
	put := func(slot uint32, n int, rest []byte, value any, expiry int64) {
		key := tuple.Canonical(encode(n))
		shard := &shards[tuple.GroupOf(key)/control.GroupsPerShard]
		if *shard == nil {
			*shard = map[string][]byte{}
		}
		(*shard)[string(append(control.AppendCell(nil, slot, tuple.GroupOf(key), key), rest...))] = append(control.AppendExpiry(nil, expiry), encode(value)...)
	}
	for n := range 300 {
		var s scanned
		if random.IntN(2) == 0 {
			s.Total = new(n * n)
			put(1, n, nil, n*n, 0)
		} else {
			put(1, n, nil, -1, time.Now().Add(-time.Hour).UnixMilli())
		}
		items, padding := random.IntN(3), ""
		if n == 25 {
			items, padding = 30, strings.Repeat("x", pageBytes/10)
		}
		for i := range items {
			s.Items = append(s.Items, fmt.Sprint(n, "/", i, padding))
			put(2, n, binary.BigEndian.AppendUint64(nil, uint64(i)), s.Items[i], 0)
		}
		if s.Total != nil || items > 0 {
			want[n] = s
		}
	}
	read := func(q control.Query) (a control.Answer, _ error) {
		room := 1 + random.IntN(4)
		for from, to := range q.Spans.All() {
			for _, key := range slices.Sorted(maps.Keys(shards[q.Shard])) {
				if key >= string(from) && key < string(to) && !a.Cut {
					room--
					a.Entries, a.Cut = a.Entries.With([]byte(key), shards[q.Shard][key]), room == 0
				}
			}
		}
		return a, nil
	}
	list := func(options api.ScanOptions) (order []int, got map[int]scanned) {
		got = map[int]scanned{}
		for found, err := range scan(slots, read, options) {
			var key struct{ N int }
			var part scanned
			state, _ := json.Marshal(found.State)
			if err != nil || json.Unmarshal(found.Key, &key) != nil || json.Unmarshal(state, &part) != nil || len(state) > 2*pageBytes {
				t.Fatalf("%s has %.80s: %v", found.Key, state, err)
			}
			got[key.N] = scanned{cmp.Or(got[key.N].Total, part.Total), append(got[key.N].Items, part.Items...)}
			if !found.More {
				order = append(order, key.N)
			}
		}
		return order, got
	}
	if order, got := list(api.ScanOptions{}); !reflect.DeepEqual(got, want) || len(order) != len(want) {
		t.Errorf("the export has %d keys in %d ends, want %d, or other values", len(got), len(order), len(want))
	}
	inRange := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(n int) bool { return n < 9 || n > 120 })
	for _, limit := range []int{1, 20, 1000} {
		order, got := list(api.ScanOptions{From: []string{"9"}, To: []string{"120"}, Limit: limit})
		if !slices.Equal(order, inRange[:min(limit, len(inRange))]) || limit > 1 && !reflect.DeepEqual(got[25], want[25]) {
			t.Errorf("the lowest %d are %v", limit, order)
		}
	}
}
