package ingest

import (
	"slices"
	"strings"
	"testing"
)

func TestBodiesAsPeopleSendThemGiveTheSameRecords(t *testing.T) {
	want := []string{`{"n":9007199254740993,"s":"a b"}`, `{"n":2}`}
	for name, body := range map[string]string{
		"clean":    want[0] + "\n" + want[1] + "\n",
		"windows":  "\uFEFF" + want[0] + "\r\n\r\n" + want[1],
		"indented": "{\n  \"n\": 9007199254740993,\n  \"s\": \"a b\"\n}\n{ \"n\": 2 }",
		"array":    " [" + want[0] + ",\n" + want[1] + "]\n",
	} {
		if got, err := split([]byte(body)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestABadBodyIsRefusedWholeWithItsLine(t *testing.T) {
	for body, want := range map[string]string{
		"{}\n\nn=1\n":                        "line 3: this is not JSON",
		"{}\n{\"n\":":                        "line 2: this is not JSON",
		"{}\n7\n":                            "line 2: this is JSON, but not an object",
		"[{},\n[]]":                          "line 2: this is JSON, but not an object",
		"[{}":                                "the array is not closed",
		"[{},":                               "this is not JSON",
		"{\"s\":\"\xe9\"}":                   "line 1: this is not UTF-8",
		strings.Repeat("{}\n", maxRecords+1): "at most 100000 objects",
	} {
		if got, err := split([]byte(body)); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %d records and %v, want %q", body, len(got), err, want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add([]byte("[{},{\"a\":1}]\n{}"))
	f.Fuzz(func(t *testing.T, body []byte) {
		records, _ := split(body)
		if again, err := split([]byte(strings.Join(records, "\n"))); err != nil || !slices.Equal(again, records) {
			t.Errorf("%q became %q, %v", records, again, err)
		}
	})
}
