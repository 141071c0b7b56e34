package parse_test

import (
	"strings"
	"testing"

	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/tuple"
)

// parsed returns the values as text, or the error.
func parsed(format parse.Format, line string) string {
	var row tuple.Row
	if err := format.Parse(line, &row); err != nil {
		return err.Error()
	}
	encoded, _ := row.Encoded()
	var values []string
	for _, value := range tuple.New(&tuple.Schema{Fields: format.Fields()}, 0, string(encoded)).All() {
		values = append(values, value.String())
	}
	return strings.Join(values, "|")
}

const (
	start    = `::1 - jo ann [17/May/2015:10:05:03 +0200] `
	goodLine = start + `"GET /a b HTTP/1.1" 200 12 "-" "say \"hi\" \\"`
)

func TestCombined(t *testing.T) {
	const who, bad = `::1|jo ann|"2015-05-17T10:05:03+02:00"|`, "not a combined log line: "
	for line, want := range map[string]string{
		goodLine: who + `GET|/a b|HTTP/1.1|200|12|-|say \"hi\" \\`,
		start + `"GET / HTTP/2" 304 - "" "x" "10.0.0.1" 0.003`:   who + "GET|/|HTTP/2|304|null||x",
		start + `"GET /" 200 5`:                                  who + "GET|/|null|200|5|null|null",
		start + `"\x16\x03 \x01" 400 0 "-" "-"`:                  who + `null|\x16\x03 \x01|null|400|0|-|-`,
		start + `"GET / HTTP/1.1" 200 5 "-" "Mozil`:              bad + "it is cut off in the agent, which has no closing quote",
		start + `"GET / HTTP/1.1" 200 5 "-"`:                     bad + "it is cut off before the agent",
		start + `"GET / HTTP/1.1" 200`:                           bad + "it is cut off before the size",
		start + `"GET / HTTP/1.1" OK 5`:                          bad + `the status "OK" is not a whole number`,
		`a - - [31/Feb/2015:10:05:03 +0000] "-" 400 0`:           bad + `the time "31/Feb/2015:10:05:03 +0000" is not like 02/Jan/2006:15:04:05 -0700`,
		`a - - [] "-" 400 0`:                                     bad + `the time "" is not like 02/Jan/2006:15:04:05 -0700`,
		`Mar 1 web a - - [17/May/2015:10:05:03 +0200] "-" 400 0`: bad + "it has more than a client, an identity and a user before its [time]",
		goodLine + goodLine:                                      bad + "text follows the agent's closing quote with no space, as when two lines run together",
		"hello":                                                  bad + "it has no [time]",
	} {
		if got := parsed(parse.Combined(), line); got != want {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestCombinedBehindProxies(t *testing.T) {
	for _, who := range []string{
		"203.0.113.7, 10.0.0.1, unknown - jo", "203.0.113.7,10.0.0.1 - jo", `"203.0.113.7, 10.0.0.1" - jo`, "203.0.113.7 10.0.0.1 - jo", "203.0.113.7 (10.0.0.1, 10.0.0.2) - jo",
		"- 203.0.113.7 - jo", "example.com:443 203.0.113.7 - jo", "example.com 203.0.113.7, 10.0.0.1 - jo", "10.0.0.1:80 203.0.113.7 - jo", "203.0.113.7 ident jo",
	} {
		if got := parsed(parse.Combined(), who+` [2026-03-01T10:00:00+01:00] "-" 400 0`); !strings.HasPrefix(got, `203.0.113.7|jo|"2026-03-01T10:00:00+01:00"|`) {
			t.Errorf("%s: got %s", who, got)
		}
	}
}

func TestCombinedAllocatesNothing(t *testing.T) {
	var row tuple.Row
	format := parse.Combined()
	if n := testing.AllocsPerRun(100, func() { _ = format.Parse(goodLine, row.Reset()) }); n != 0 {
		t.Errorf("%v allocations a line", n)
	}
}

func FuzzCombinedGivesEveryFieldOrAnError(f *testing.F) {
	for n := range len(goodLine) + 1 {
		f.Add(goodLine[:n])
	}
	f.Fuzz(func(t *testing.T, line string) {
		var row tuple.Row
		if format := parse.Combined(); format.Parse(line, &row) == nil && row.Len() != len(format.Fields()) {
			t.Errorf("%d values", row.Len())
		}
	})
}

func TestRegex(t *testing.T) {
	format, err := parse.Regex(`^(?P<key>\w+)(?:=(?P<value>\d*)|:(?P<value>\w+))?$`)
	if err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{"a=1": "a|1", "a:b": "a|b", "a=": "a|", "a": "a|null", "?": "the text does not match the pattern"} {
		if got := parsed(format, line); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
	for _, pattern := range []string{`(\w+)`, `(?P<a>`} {
		if _, err := parse.Regex(pattern); err == nil {
			t.Errorf("%s was accepted", pattern)
		}
	}
}
