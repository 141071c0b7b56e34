package parse

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/gale/gale/exec/tuple"
)

func anyJSON(random *rand.Rand, depth int) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	space := func() string { return pick("", "", " ", "\t\r\n") }
	if depth > 0 && (depth > 3 || random.IntN(3) > 0) {
		return pick(`""`, `"a"`, `"\\"`, `"\\\""`, `"é\n}],"`, `"\ud83d\ude00"`, `"\ud800"`, "0", "-0", "-12", "1.5", "1e3", "1e999", "999999999999999999", "18446744073709551615", "null", "true", "false")
	}
	var items []string
	isList := depth > 0 && random.IntN(2) == 0
	for range random.IntN(5) {
		item := space() + anyJSON(random, depth+1) + space()
		if !isList {
			item = space() + pick(`"a"`, `"b"`, `"\u0061"`, `"\""`) + space() + ":" + item
		}
		items = append(items, item)
	}
	if isList {
		return "[" + space() + strings.Join(items, ",") + "]"
	}
	return "{" + space() + strings.Join(items, ",") + "}"
}

func TestFieldsOfJSONAreThoseOfTheWholeValue(t *testing.T) {
	random, fields := rand.New(rand.NewPCG(1, 0)), []string{"a", `"`, "b.a", "a.1", "b.0.b"}
	format := JSON(fields...)
	for range 5000 {
		text := anyJSON(random, 0)
		var whole any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&whole); err != nil {
			t.Fatal(err)
		}
		var got, want tuple.Row
		found := false
		for _, field := range fields {
			value, has := whole, false
			for key := range strings.SplitSeq(field, ".") {
				object, _ := value.(map[string]any)
				list, _ := value.([]any)
				value, has = object[key]
				for i, item := range list {
					if fmt.Sprint(i) == key {
						value, has = item, true
					}
				}
			}
			found = found || has
			want.Any(tuple.FromJSON(value))
		}
		values := func(r *tuple.Row) []any {
			encoded, _ := r.Encoded()
			return tuple.New(&tuple.Schema{Fields: fields}, 0, string(encoded)).Values()
		}
		if err := format.Parse(text, &got); (err == nil) != found || !reflect.DeepEqual(values(&got), values(&want)) {
			t.Fatalf("%s gave %v, %v; want %v", text, values(&got), err, values(&want))
		}
	}
}

func TestParsingJSONAllocatesNothing(t *testing.T) {
	format, row := JSON("a", "b.c", "d", "e", "missing"), new(tuple.Row)
	parse := func() {
		_ = format.Parse(`{"a": "text", "x": [1, {}], "b": {"c": 12}, "d": 0.5, "e": null}`, row.Reset())
	}
	if count := testing.AllocsPerRun(100, parse); count != 0 || row.Len() != 5 {
		t.Errorf("%v allocations, and %d values", count, row.Len())
	}
}
