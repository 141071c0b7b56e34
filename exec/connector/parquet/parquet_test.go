package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	pq "github.com/parquet-go/parquet-go"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/exec/tuple"
)

var oneField = &tuple.Schema{Fields: []string{"v"}}

// written returns a file with the column v, and its plan.
func written(t testing.TB, declared conf.Type, kept []byte, values ...any) ([]byte, lake.Plan) {
	var rows []tuple.Tuple
	for _, v := range values {
		encoded, _ := new(tuple.Row).Any(v).Encoded()
		rows = append(rows, tuple.New(oneField, 0, string(encoded)))
	}
	var file bytes.Buffer
	plan, err := Format{}.Plan(lake.Table{Fields: oneField.Fields, Types: conf.Types{"v": declared}}, slices.Values(rows), kept)
	if err != nil || plan.Write(&file, slices.Values(rows)) != nil {
		t.Fatal("cannot write", err)
	}
	return file.Bytes(), plan
}

// readBack returns the JSON of a file's fields from a row on, or the flaw in place of a row.
func readBack(file []byte, from int64, path string, fields ...string) (rows []string, err error) {
	s, err := newScanner(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	chosen, _ := lake.Choose(fields, s.Columns(), path)
	for err = s.Begin(chosen, from); err == nil && len(rows) < 10_000; {
		var r lake.Record
		if r, err = s.Next(new(tuple.Row)); r.Flaw != nil {
			rows = append(rows, r.Flaw.Error())
		} else if err == nil {
			rows = append(rows, strings.TrimSuffix(strings.TrimPrefix(tuple.New(&tuple.Schema{Fields: fields}, 0, r.Content).String(), `{"v":`), "}"))
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return rows, err
}

func decimal(text string) tuple.Decimal {
	d, _ := tuple.ParseDecimal(text)
	return d
}

func TestAColumnHoldsEveryValueUnchanged(t *testing.T) {
	at := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		values []any
		want   string
	}{
		{[]any{nil, true}, `null true`},
		{[]any{math.MinInt64, 1}, `-9223372036854775808 1`},
		{[]any{1, 2.5, math.Inf(1)}, `1 2.5 "Infinity"`},
		{[]any{1<<53 + 1, 0.5}, `9007199254740993.000000000 0.500000000`},
		{[]any{0.1, decimal("1234567890.123456789")}, `0.100000000 1234567890.123456789`},
		{[]any{uint64(math.MaxUint64)}, `18446744073709551615.000000000`},
		{[]any{decimal("-0.1234567890123"), 7}, `-0.123456789012300000 7.000000000000000000`},
		{[]any{decimal("-33.333333333333333333333333333333")}, `-33.333333333333333333333333333333`},
		{[]any{decimal("1e30"), decimal("1e-20")}, `"1000000000000000000000000000000" "0.00000000000000000001"`},
		{[]any{decimal("1"), math.NaN()}, `"1" "NaN"`},
		{[]any{at, at.AddDate(7000, 0, 0)}, `"2026-03-01T00:00:00Z" "9026-03-01T00:00:00Z"`},
		{[]any{at.Add(1)}, `"2026-03-01T00:00:00.000000001Z"`},
		{[]any{at.Add(1), at.AddDate(7000, 0, 0)}, `"2026-03-01T00:00:00.000000001Z" "9026-03-01T00:00:00Z"`},
		{[]any{tuple.Untyped("01067"), "", "a\xff", 5, []any{"x"}}, `"01067" "" "a�" "5" "[\"x\"]"`},
		{[]any{[]byte{0xff}, "a"}, `"/w==" "YQ=="`},
		{[]any{[]any{1, nil}, []any{}, nil, []any{0.5}}, `[1,null] [] null [0.5]`},
		{[]any{[]any{map[string]any{"a": 1}, []any{2}}}, `[{"a":1},[2]]`},
		{[]any{map[string]any{"a": decimal("0.12345678901234567890123")}, []any{}}, `{"a":0.12345678901234567890123} []`},
	} {
		file, _ := written(t, "", nil, c.values...)
		if got, err := readBack(file, 0, "", "v"); err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%v came back as %s, %v", c.values, got, err)
		}
	}
}

func TestAFloatOf32BitsIsReadAsItIsWritten(t *testing.T) {
	var file bytes.Buffer
	type row struct {
		V float32 `parquet:"v"`
	}
	if err := pq.Write(&file, []row{{0.1}, {-16777216}, {3.4e38}}); err != nil {
		t.Fatal(err)
	}
	if got, err := readBack(file.Bytes(), 0, "", "v"); err != nil || strings.Join(got, " ") != "0.1 -16777216 3.4e+38" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestColumnsKeepTheirTypeAndOnlyWiden(t *testing.T) {
	_, floats := written(t, "", nil, 0.5)
	later, _ := written(t, "", floats.Keep, decimal("1234567890.123456789"))
	if got, err := readBack(later, 0, "", "v"); err != nil || got[0] != "1234567890.123456789" {
		t.Errorf("a decimal after floats came back as %s, %v", got, err)
	}
	if _, next := written(t, "", floats.Keep, 1, nil); next.Widenings != 0 || next.Warning != "" {
		t.Errorf("integers changed a column of floats: %+v", next)
	}
	if _, next := written(t, "", floats.Keep, "a"); next.Widenings != 1 || !strings.Contains(next.Warning, "v from float to text") {
		t.Errorf("text in a column of floats gives %+v", next)
	}
	_, nulls := written(t, conf.TimeType, nil, nil)
	if _, next := written(t, conf.TimeType, nulls.Keep, time.Unix(1, 0)); next.Widenings != 0 {
		t.Errorf("a declared type was not used: %+v", next)
	}
}

func TestLargeFilesHaveRowGroupsAndAreReadFromAnyRow(t *testing.T) {
	var values []any
	for n := range 70 {
		values = append(values, fmt.Sprint(n%10, strings.Repeat("x", 512<<10)))
	}
	file, _ := written(t, "", nil, values...)
	f, _ := readFooter(bytes.NewReader(file), int64(len(file)))
	if rows, err := readBack(file, 67, "", "v"); err != nil || len(f.Groups) != 2 || len(rows) != 3 || rows[0][1] != '7' {
		t.Errorf("%d groups gave %d rows, %v", len(f.Groups), len(rows), err)
	}
}

func TestAFieldMayBeAFolder(t *testing.T) {
	file, _ := written(t, "", nil, 1)
	if rows, _ := readBack(file, 0, "v=2/day=a%2Fb/none="+lake.NullName+"/x.parquet", "v", "day", "none"); rows[0] != `1,"day":"a/b","none":null` {
		t.Error(rows)
	}
}

func TestARowThatUnpacksBeyondATupleIsRejectedAlone(t *testing.T) {
	var file bytes.Buffer
	type row struct {
		V []string `parquet:"v,dict"`
	}
	err := pq.Write(&file, []row{{slices.Repeat([]string{strings.Repeat("x", 100<<10)}, 200)}, {[]string{"y"}}})
	if rows, _ := readBack(file.Bytes(), 0, "", "v"); err != nil || len(rows) != 2 || !strings.Contains(rows[0], "limit of 16 MiB") || rows[1] != `["y"]` {
		t.Errorf("%.100q, %v", rows, err)
	}
}

func TestDamageNeitherPanicsNorAllocatesMuch(t *testing.T) {
	whole, _ := written(t, "", nil, []any{"a", nil, "b"}, nil, []any{}, []any{"a"})
	want, _ := readBack(whole, 0, "", "v")
	if _, err := readBack(whole[:len(whole)-1], 0, "", "v"); !errors.Is(err, lake.ErrUnfinished) {
		t.Errorf("a file that is cut short gives %v", err)
	}
	random, failures := rand.New(rand.NewPCG(1, 2)), 0
	var before, after runtime.MemStats
	for at := range whole {
		for _, damage := range [][]byte{{byte(random.Uint32())}, {0xff, 0xff, 0xff, 0xff, 0x07}, {0xfe, 0xff, 0xff, 0xff, 0x07}} {
			file := slices.Clone(whole)
			copy(file[at:], damage)
			runtime.ReadMemStats(&before)
			if rows, err := readBack(file, 0, "", "v"); err != nil {
				failures++
			} else if len(rows) > len(want) {
				t.Errorf("%x at %d gives %d rows", damage, at, len(rows))
			}
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 64<<20 {
				t.Errorf("%x at %d takes %d MiB", damage, at, (after.TotalAlloc-before.TotalAlloc)>>20)
			}
		}
	}
	if failures < len(whole) {
		t.Errorf("only %d were found", failures)
	}
}

func FuzzAnyFileGivesRowsOrAnError(f *testing.F) {
	for _, values := range [][]any{{1, nil, 3}, {"a", "a", "b"}, {[]any{decimal("1.5"), nil}, []any{}}, {time.Unix(5, 0)}} {
		file, _ := written(f, "", nil, values...)
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		all, err := readBack(file, 0, "", "v")
		if err != nil || len(all) == 0 || len(all) == 10_000 {
			return
		}
		if rest, err := readBack(file, 1, "", "v"); err == nil && len(rest) != len(all)-1 {
			t.Errorf("it has %d rows, and %d after the first", len(all), len(rest))
		}
	})
}
