package column_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/tuple"
)

var (
	fields     = []string{"a", "b", "c"}
	someValues = []any{nil, true, false, 0, 63, 64, -1, uint64(math.MaxUint64), 2.0, 0.5, math.NaN(), "", "abc", "a word", strings.Repeat("long", 50),
		tuple.Untyped("02"), tuple.Untyped(strings.Repeat("long", 50)), []byte("abc"), tuple.NewDecimal(200, 2), time.Unix(1e9, 5).In(time.FixedZone("", 3600)), []any{1.0, "a"}}
)

// wantSame checks that columns are encoded, keyed and hashed as the rows are.
func wantSame(t *testing.T, got *column.Batch, want dataflow.Rows) {
	t.Helper()
	if string(got.AppendAll(nil)) != string(want.AppendAll(nil)) {
		t.Fatalf("the rows are encoded as %q, and their columns as %q", want.AppendAll(nil), got.AppendAll(nil))
	}
	for _, names := range [][]string{{"b"}, {"c", "a"}} {
		for _, matching := range []bool{false, true} {
			key := tuple.NewKey(names, fields).Matching(matching)
			if !slices.Equal(got.Hashes(nil, key, 0, got.Len()), want.Hashes(nil, key, 0, want.Len())) {
				t.Fatalf("columns hash %q otherwise than rows do", names)
			}
			for row := range got.Len() {
				if byColumn, byRow := strings.Clone(got.Key(key, row)), key.Of(string(want.Append(nil, row))); byColumn != byRow {
					t.Fatalf("the key %q is %q by column", byRow, byColumn)
				}
			}
		}
	}
}

func TestColumnsKeepEveryValueThroughSlicesAndCopies(t *testing.T) {
	random, reader := rand.New(rand.NewPCG(1, 0)), column.NewReader(len(fields))
	gathered, want := reader.Read(new(dataflow.Encoded)).Empty(), new(dataflow.Encoded)
	for range 200 {
		rows, values := new(dataflow.Encoded), someValues[random.IntN(len(someValues)):]
		for range 2 + random.IntN(20) {
			var row tuple.Row
			for range fields {
				if random.IntN(10) == 0 {
					row.UntypedAs("1.200", tuple.Comma)
				} else {
					row.Any(values[random.IntN(min(len(values), 4))])
				}
			}
			encoded, _ := row.Encoded()
			rows.Items = append(rows.Items, string(encoded))
		}
		var picks []int32
		for row := range rows.Len() - 1 {
			if random.IntN(2) == 0 {
				picks = append(picks, int32(row))
			}
		}
		kept := random.IntN(want.Len() + 1)
		gathered.Truncate(kept)
		want.Truncate(kept)
		gathered.Take(reader.Read(rows).Slice(1, rows.Len()), picks)
		want.Take(rows.Slice(1, rows.Len()), picks)
		wantSame(t, gathered.(*column.Batch), want)
	}
}

func TestStructsAreReadAsColumns(t *testing.T) {
	type plain struct {
		A int16
		B string
		C float32
	}
	encoder, _ := tuple.NewEncoder[plain]()
	rows := &dataflow.Typed[plain]{Plan: encoder.Plain(), Items: []plain{{-300, "a word", 0.5}, {1, "", 2}}}
	wantSame(t, column.NewReader(len(fields)).Read(rows), rows)
}

func TestStructsWithAWholeNumberAsTheirKeyAreReadAsColumns(t *testing.T) {
	type plain struct{ A, B, C int64 }
	encoder, _ := tuple.NewEncoder[plain]()
	rows := &dataflow.Typed[plain]{Plan: encoder.Plain()}
	for shift := range 64 {
		rows.Items = append(rows.Items, plain{B: math.MaxInt64 >> shift}, plain{B: math.MinInt64 >> shift}, plain{B: int64(shift)})
	}
	wantSame(t, column.NewReader(len(fields)).Read(rows), rows)
}
