package tuple_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/tuple"
)

// sortable draws from few values of each kind as well as from many, so that ties and near misses are common.
func sortable(r *rand.Rand) tuple.Value {
	small := r.Int64N(41) - 20
	text := func() (s string) {
		for range r.IntN(4) {
			s += []string{"\x00", "\x01", "\xff", "a", "1"}[r.IntN(5)]
		}
		return s
	}
	long, _ := tuple.ParseDecimal(fmt.Sprint(small, ".", strings.Repeat("0", r.IntN(40)), r.IntN(11), "e", r.IntN(3)*400-400))
	choices := []any{
		nil, small > 0, small, small * 50, int64(r.Uint64()), r.Uint64(), int64(math.MinInt64), int64(1<<53) + small,
		float64(small) / 8, float64(1<<53 + small), math.Float64frombits(r.Uint64() &^ (1 << 52)), math.Inf(int(small)), math.Copysign(0, -1),
		tuple.NewDecimal(small*25, uint8(r.IntN(4))), long, text(), append([]byte{}, text()...), tuple.Untyped(fmt.Sprintf("%03d", small)),
		time.Unix(small, r.Int64N(3)).In(time.FixedZone("", 3600*r.IntN(3))), time.Unix(small<<32, 0), time.Unix(small, 0).UTC().Format(time.RFC3339),
	}
	v, _ := tuple.ValueOf(choices[r.IntN(len(choices))])
	return v
}

func TestSortKeysCompareAsTheirValuesDo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 15_000 {
		var keys [2]tuple.SortKey
		var values [2][]tuple.Value
		want := 0
		for range 1 + r.IntN(3) {
			pair, with, sign := [2]tuple.Value{sortable(r), sortable(r)}, tuple.SortKey.With, 1
			if r.IntN(3) == 0 {
				pair[1] = pair[0]
			}
			if r.IntN(3) == 0 {
				with, sign = tuple.SortKey.WithDescending, -1
			}
			var places [2]tuple.Ordered
			for i, v := range pair {
				longer, err := with(keys[i], v)
				if err != nil || longer < keys[i].Next() || longer >= keys[i].End() {
					t.Fatalf("%v and then %v has the key %q, error %v", values[i], v, longer, err)
				}
				keys[i], values[i] = longer, append(values[i], v)
				places[i], _ = v.Ordered()
			}
			want = cmp.Or(want, sign*places[0].Compare(places[1]))
		}
		if got := cmp.Compare(keys[0], keys[1]); got != want || want < 0 && keys[0].End() >= keys[1] {
			t.Fatalf("%v and %v compare as %d, and their keys %q as %d", values[0], values[1], want, keys, got)
		}
	}
}

func TestSortKeysKeepTheirStoredForm(t *testing.T) {
	var key tuple.SortKey
	for _, plain := range []any{int64(-120), int64(0), int64(math.MinInt64), "a\x00"} {
		v, _ := tuple.ValueOf(plain)
		key, _ = key.With(v)
	}
	if short := tuple.SortKey("").WithInts(-120, 0, math.MinInt64).WithText("a\x00"); short != key {
		t.Errorf("WithInts and WithText give %q, and With %q", short, key)
	}
	if got := tuple.SortKey("").WithInts(-120, 0, 1234).WithText("1"); got != "\x05\x7f\xfc\xf2\xff"+"\x06"+"\x07\x80\x04\x0d\x23\x00"+"\x0a1\x00\x01" {
		t.Errorf("got %q", got)
	}
	nan, _ := tuple.ValueOf(math.NaN())
	if _, err := key.With(nan); err == nil {
		t.Error("NaN has a key")
	}
}
