package lake

import (
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gale/gale/exec/tuple"
)

func nameFor(written string, value any) (string, error) {
	t, err := parseTemplate(written, ".usual")
	if err != nil {
		return "", err
	}
	encoded, _ := new(tuple.Row).Any(value).Encoded()
	name, err := t.appendName(nil, tuple.New(&tuple.Schema{Fields: []string{"v"}}, 0, string(encoded)), time.FixedZone("", 3600))
	return t.root + "|" + string(name) + t.extension, err
}

func TestPaths(t *testing.T) {
	at := time.Date(2026, 3, 1, 23, 30, 0, 0, time.UTC)
	for _, c := range []struct {
		path  string
		value any
		want  string
	}{
		{"out.parquet", nil, "|out.parquet"},
		{"a/b", nil, "a/b/|part.usual"},
		{"s3://b", nil, "s3://b/|part.usual"},
		{"../a/{{x}}/k={v}/e.jsonl.gz", "a/b:c", "../a/{x}/|k=a%2Fb%3Ac/e.jsonl.gz"},
		{"a/{v}.csv", "_x", "a/|%5Fx.csv"},
		{"a/{v}", "..", "a/|%2E./part.usual"},
		{"a/k={v}/", "", "a/|k=__HIVE_DEFAULT_PARTITION__/part.usual"},
		{"a/k={v:2006}/", nil, "a/|k=__HIVE_DEFAULT_PARTITION__/part.usual"},
		{"a/{v}/", tuple.NewDecimal(150, 2), "a/|1.5/part.usual"},
		{"a/{v:2006/01/02}/{v:15}.csv", at, "a/|2026/03/02/00.csv"},
		{"a/{v:02T15}/", at.UnixMilli(), "a/|02T00/part.usual"},
		{"a/{v:02T15}/", "2026-03-01T23:30:00Z", "a/|02T00/part.usual"},
		{"a/{v:02T15}/", tuple.Untyped("2026-03-01 23:30:00"), "a/|01T23/part.usual"},
		{"a/{v:2006}/", "soon", "the path needs a time in v"},
		{"a/{v}/", strings.Repeat("/", 86), "limit of 255 bytes"},
		{"a/{v}.csv", strings.Repeat("x", 161), "limit of 160 bytes"},
		{"a/{v}/../x.csv", 1, "no folder that is empty"},
		{"a/{v", 1, "must begin {field}"},
		{"a/{v:%Y}/", at, "no Go time layout"},
	} {
		if got, err := nameFor(c.path, c.value); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %v gives %s, %v; want %s", c.path, c.value, got, err, c.want)
		}
	}
}

func TestAnyTextStaysOneVisibleName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{".", "/", `\`, "_", "%", "\x00", "\xff", "é", "a", "=", "\n"}), 1, 6).Draw(t, "text"), "")
		name, err := nameFor("{v}/x.csv", text)
		folder, file := path.Split(strings.TrimPrefix(name, "|"))
		back, _ := url.PathUnescape(folder)
		if err != nil || file != "x.csv" || strings.Count(folder, "/") != 1 || strings.ContainsAny(folder[:1], "._") || back != text+"/" || strings.ToValidUTF8(folder, "") != folder {
			t.Fatalf("it gives %q, %v", name, err)
		}
	})
}

func TestHiddenNamesAreThoseThatAWildcardFinds(t *testing.T) {
	for _, c := range []struct {
		pattern, path string
		hidden        bool
	}{
		{"a/**", "a/_temporary/x", true}, {"a/*", "a/.x", true}, {"a/**", "a/_k=1/x", false},
		{"_a/.b/*", "_a/.b/x", false}, {"a/_*", "a/_x", false}, {"a/.x", "a/.x", false},
	} {
		if Hidden(c.pattern, c.path) != c.hidden {
			t.Errorf("%+v is wrong", c)
		}
	}
}
