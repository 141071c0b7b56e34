package lifecycle

import (
	"testing"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/tuple"
)

func TestANewRecordIsMatchedToOneResentTuple(t *testing.T) {
	record := func(bolt string, fields []string, values ...string) rejects.Record {
		var row tuple.Row
		for _, value := range values {
			row.Text(value)
		}
		encoded, err := row.Encoded()
		if err != nil {
			t.Fatal(err)
		}
		return rejects.Record{Component: bolt, Source: "lines", Fields: fields, Encoded: encoded}
	}
	old, reordered := []string{"a", "b", "c"}, []string{"b", "a"}
	twin := record("x", old, "1", "2", "3")
	resent := []rejects.Record{twin, twin, record("x", old, "4", "5", "6")}
	for name, c := range map[string]struct {
		since []rejects.Record
		want  int
	}{
		"none":               {nil, 0},
		"one of two alike":   {[]rejects.Record{twin}, 1},
		"more than resent":   {[]rejects.Record{twin, twin, twin}, 2},
		"a new tuple":        {[]rejects.Record{record("x", old, "1", "2", "4")}, 0},
		"another bolt":       {[]rejects.Record{record("y", old, "1", "2", "3")}, 0},
		"the fields changed": {[]rejects.Record{record("x", reordered, "5", "4"), record("x", reordered, "1", "2")}, 1},
	} {
		if got := len(RejectedAgain(Fingerprints(resent...), Fingerprints(c.since...))); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
