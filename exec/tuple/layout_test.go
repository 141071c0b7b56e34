package tuple

import (
	"math"
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
	"testing/quick"
)

type storedTree struct {
	Name     string
	Small    int8
	Flag     bool
	Weights  []float64
	Counts   map[string]int
	Raw      []byte
	Pair     [2]int32
	Optional *struct{ A, B uint16 }
	Rows     []struct {
		Text  *string
		Lists [][]int64
	}
}

func TestACodecWritesAndReadsWhatReflectionDoes(t *testing.T) {
	codec, _ := NewCodec[storedTree]()
	var got storedTree // what it held before must not show
	err := quick.Check(func(tree storedTree) bool {
		planned, err := codec.Append(nil, &tree)
		reflected, _ := appendReflected(nil, reflect.ValueOf(tree), 0)
		rest, fits := codec.layout.decode(string(planned), reflect.ValueOf(&got).UnsafePointer())
		return err == nil && string(planned) == string(reflected) && fits && rest == "" && reflect.DeepEqual(got, tree)
	}, &quick.Config{MaxCount: 30})
	if err != nil {
		t.Errorf("%.300v", err)
	}
}

func TestACodecOmitsZerosAndPassesOverUnknownFields(t *testing.T) {
	type wide struct{ A, B, C int }
	type sparse struct {
		A int   `omit:"zero"`
		C int   `omit:"zero"`
		V Value `omit:"zero"`
	}
	wides, _ := NewCodec[[]wide]()
	codec, _ := NewCodec[[]sparse]()
	encoded, _ := codec.Append(nil, &[]sparse{{C: 3}, {}})
	if shown := (Value{string(encoded)}).String(); shown != `[{"c":3},{}]` {
		t.Errorf("it wrote %s", shown)
	}
	var got []sparse
	encoded, _ = wides.Append(nil, &[]wide{{1, 2, 3}})
	if err := codec.Decode(string(encoded), &got); err != nil || !reflect.DeepEqual(got, []sparse{{A: 1, C: 3}}) {
		t.Errorf("it read %v, %v", got, err)
	}
	for size := range encoded {
		if wides.Decode(string(encoded[:size]), new([]wide)) == nil {
			t.Errorf("it read the first %d bytes as a whole value", size)
		}
	}
}

func TestIntegersHaveTheSortKeysOfTheirDigits(t *testing.T) {
	numbers, r := []int64{0, math.MinInt64, math.MaxInt64}, rand.New(rand.NewPCG(1, 2))
	for power := int64(1); power < 1e18+1 && power > 0; power *= 10 {
		numbers = append(numbers, power, -power, power-1, r.Int64()/power, -r.Int64()/power*power)
	}
	for _, n := range numbers {
		if got, want := AppendSortInt(nil, n), appendSortNumber(nil, strconv.AppendInt(nil, n, 10)); string(got) != string(want) {
			t.Errorf("%d has %x, not %x", n, got, want)
		}
	}
}
