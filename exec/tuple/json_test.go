package tuple_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/gale/gale/exec/tuple"
)

func TestNumbersFromJSONLoseNoDigits(t *testing.T) {
	for text, want := range map[json.Number]any{
		"-9007199254740993":    int64(-9007199254740993),
		"18446744073709551615": uint64(18446744073709551615),
		"18446744073709551616": "18446744073709551616",
		"2.5":                  2.5,
		"1e999":                "1e999",
	} {
		got := tuple.FromJSON(map[string]any{"list": []any{text}})
		if !reflect.DeepEqual(got, map[string]any{"list": []any{want}}) {
			t.Errorf("%s gives %#v, want %#v", text, got, want)
		}
	}
}
