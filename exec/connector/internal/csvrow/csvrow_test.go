package csvrow

import (
	"testing"
	"time"

	"github.com/gale/gale/exec/tuple"
)

func TestCells(t *testing.T) {
	table := Table{Fields: []string{"v", "absent"}}
	for _, c := range []struct {
		value any
		want  string
	}{
		{nil, ``}, {"", `""`}, {-1.5, `-1.5`}, {true, `true`}, {tuple.Untyped("01067"), `01067`}, {" a", `" a"`}, {"a\"b\n", "\"a\"\"b\n\""},
		{"=1+1", `'=1+1`}, {"\t@x", "\"'\t@x\""}, {"-2+cmd|x", `"'-2+cmd|x"`}, {"a;=1", `"a;=1"`}, {"-12.5", `-12.5`}, {"+49", `+49`}, {"-", `-`},
		{time.Unix(0, 0).UTC(), `1970-01-01T00:00:00Z`}, {[]byte{0xfb, 0}, `'+wA=`}, {[]any{1, "a"}, `"[1,""a""]"`},
	} {
		encoded, _ := new(tuple.Row).Any(c.value).Encoded()
		if got := string(table.AppendRow(nil, tuple.New(&tuple.Schema{Fields: []string{"v"}}, 0, string(encoded)))); got != c.want+",\n" {
			t.Errorf("%#v gives %q, want %q", c.value, got, c.want)
		}
	}
}
