package parse

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/tuple"
)

// expectEach takes each text to its values as JSON, or to ! and a part of its error.
func expectEach(t *testing.T, format Format, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		var row tuple.Row
		if err := format.Parse(text, &row); err != nil {
			if cause, wanted := strings.CutPrefix(want, "!"); !wanted || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q: %v, want %s", text, err, want)
			}
			continue
		}
		encoded, err := row.Encoded()
		var got []string
		for _, value := range tuple.New(&tuple.Schema{Fields: format.Fields()}, 0, string(encoded)).All() {
			got = append(got, string(value.AppendJSON(nil)))
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q: got %s, %v, want %s", text, got, err, want)
		}
	}
}

func TestJSON(t *testing.T) {
	expectEach(t, JSON("id", "user.name"), map[string]string{
		`{"id":9007199254740993,"user":{"name":"é"}}`:      `9007199254740993 "é"`,
		` {"ID":[1.5,{"a":2}],"user.name":null} `:          `[1.5,{"a":2}] null`,
		`{"id":123456789012345678901234567890,"user":"x"}`: `"123456789012345678901234567890" null`,
		`{"user":{"Name":"a"},"id":1},`:                    `1 "a"`,
		`{"Id":1,"ID":2}`:                                  "!differ from \"id\" only in letter case",
		`{"id":1,}`:                                        "!no comma after the last",
		`{"other":1}`:                                      "!none of the fields id, user.name",
		`{"id":1}{"id":2}`:                                 "!more text after",
		`[1]`:                                              "!not an object",
		`{"id":`:                                           "!not JSON",
	})
}

func TestJSONPaths(t *testing.T) {
	expectEach(t, JSON("log.origin.file.name", "items[1].sku"), map[string]string{
		`{"log.origin":{"file.name":"a"},"items":[0,{"sku":"b"}]}`:          `"a" "b"`,
		`{"log":{"level":1},"log.origin":{"file":{"name":"a"}},"items":[]}`: `"a" null`,
		`{"Log":{"Origin.File":{"NAME":"a"}},"items":{"1":{"sku":2}}}`:      `"a" 2`,
	})
}

func TestLogfmt(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	expectEach(t, Logfmt("level", "msg"), map[string]string{
		`at=1 Level=warn msg="a \"b\""`:                     `"warn" "a \"b\""`,
		"msg=" + long:                                       `null "` + long + `"`,
		`level= msg=""`:                                     "null null",
		`level=info msg=/a?b=c&d="e"`:                       `"info" "/a?b=c&d=\"e\""`,
		`app[web.1]: "level"=a level=b msg="\x1b[0m\u00e9"`: `"b" "\u001b[0mé"`,
		`msg="C:\temp\dir"`:                                 `null "C:\\temp\\dir"`,
		`just a msg`:                                        "!none of the fields",
		`msg="open`:                                         "!unterminated",
	})
}

func TestCSV(t *testing.T) {
	expectEach(t, CSV(0, "full_name", "n"), map[string]string{
		`"a, ""b""",1`: `"a, \"b\"" "1"`, "a;": `"a" null`, "\t1": `null "1"`, `a, "1",,`: `"a" "1"`, `"a,b";1`: `"a,b" "1"`,
		" Full Name ;N": "!no record", ",,": "!no record", "sep=;": "!no record",
		"a;1,5": "!set separator", "A title": "!1 cell for 2", "a,b,c": "!3 cells for 2", `"a,1`: "!not closed",
	})
	expectEach(t, CSV(';', "a", "n"), map[string]string{"a;1,5": `"a" "1,5"`})
}

func TestNoBareRowGetsPastAHeaderThatDiffersFromTheFields(t *testing.T) {
	names := []string{"from", "to", "n"}
	for _, header := range []string{"to,from,n", "N;From;To", "to,from,count", "from,to,n,note", "from,to"} {
		if _, waits := errors.AsType[Outage](CSV(0, names...).Parse(header, new(tuple.Row))); !waits {
			t.Errorf("the rows under %q would be read in the order of the fields", header)
		}
		expectEach(t, Table{Names: names, ByPosition: true}.Format(), map[string]string{header: "!no record"})
	}
	expectEach(t, CSV(0, names...), map[string]string{"From,To,N": "!no record", "from,to,n,": "!no record", "to,from,3": `"to" "from" "3"`, "to,b,c": `"to" "b" "c"`})
	expectEach(t, Table{Names: names, NoHeader: true}.Format(), map[string]string{"to,from,n": `"to" "from" "n"`})
}

func TestBareRowsUnderALaterHeaderThatDiffersAreRejected(t *testing.T) {
	format := CSV(0, "from", "to")
	for _, step := range [][2]string{{"a,b", `"a" "b"`}, {"to,from", "!another order"}, {"d,c", "!another order"}, {"from,to", "!no record"}, {"e,f", `"e" "f"`}} {
		expectEach(t, format, map[string]string{step[0]: step[1]})
	}
}

func TestBareRowsThatMayHaveAHeaderGoThroughOneTask(t *testing.T) {
	for want, table := range map[int]Table{1: {Names: []string{"a"}}, 4: {Names: []string{"a"}, ByPosition: true}} {
		topo := topology.New("test")
		type text struct{ Line string }
		lines := topologytest.AddFeeder[text](topo, "lines")
		Add(topo, "parse", 4, Options{NewFormat: table.Format}, topology.As[topology.Tuple](lines).Shuffle())
		if described, err := topo.Describe(); err != nil || described.Component("parse").Parallelism != want {
			t.Errorf("%+v does not have %d tasks: %v", table, want, err)
		}
	}
}

func TestSyslog(t *testing.T) {
	format, _ := Syslog(time.UTC)
	expectEach(t, format, map[string]string{
		`<165>1 2026-03-01T10:00:00.5Z web app 7 ID1 [a b="\"]"] hi`: `"2026-03-01T10:00:00.5Z" "web" "app" "7" "hi" 20 5 "ID1" "[a b=\"\\\"]\"]"`,
		`<0>1 - - - - - -`:                        `null null null null "" 0 0 null null`,
		`2026-03-01T10:00:00Z web sshd[12]: a: b`: `"2026-03-01T10:00:00Z" "web" "sshd" "12" "a: b" null null null null`,
		`hello there you`:                         "!not a syslog line",
		`Feb 30 10:00:00 web cron: x`:             "!is not a time",
		`<999>1 - - - - - -`:                      "!its priority is 999",
		`-- Boot 1f2e --`:                         "!no record",
	})
	format, _ = Syslog(time.UTC, "time", "host", "app", "pid", "message", "severity")
	const at = `"2025-03-01T10:00:00Z" `
	expectEach(t, format, map[string]string{
		`<30>Mar  1 2025 10:00:00 sshd[12]: no host`:               at + `null "sshd" "12" "no host" 6`,
		`Sat Mar  1 10:00:00 2025 daemon.warn dnsmasq[7]: OpenWrt`: at + `null "dnsmasq" "7" "OpenWrt" 4`,
		`2025-03-01 10:00:00 box user.err app: BusyBox`:            at + `"box" "app" null "BusyBox" 3`,
		`2025-03-01T10:00:00+0000 web gnome shell[3]:journal`:      at + `"web" "gnome shell" "3" "journal" null`,
		`<189>12: *Mar  1 2025 10:00:00 UTC: %SYS-5-CONFIG_I: up`:  at + `null "%SYS-5-CONFIG_I" null "up" 5`,
		`Sat 2025-03-01 11:00:00 CET web sshd[3]: in full`:         `"2025-03-01T11:00:00+01:00" "web" "sshd" "3" "in full" null`,
		`Mar 1 2025 10:00:00 fe80::1 last message repeated`:        at + `"fe80::1" null null "last message repeated" null`,
		"52 <14>1 2025-03-01T10:00:00Z web a - - - \uFEFFframed":   at + `"web" "a" null "framed" 6`,
	})
}

func TestTypes(t *testing.T) {
	for typ, cases := range map[string]map[string]string{
		"int":     {"007 ": "7", "-": "null", `\N`: "null", "NULL": "null", "1.5": "!whole number", "1,000": "!ambiguous", "4.0": "4", "1.000": "!ambiguous"},
		"float":   {"1e3": "1000", "1,5": "1.5", "NaN": "!not a number"},
		"decimal": {"1,234.50": "1234.50", "(7)": "-7"},
		"time ms": {"1500": `"1970-01-01T00:00:01.5Z"`, "x": "!not a number"},
		"bool":    {"YES": "true", "0": "false", "t": "true", "FALSCH": "false", "maybe": "!not true"},
		"time": {"2026-03-01 10:00:00,25": `"2026-03-01T10:00:00.25Z"`, "1 mar 2026": `"2026-03-01T00:00:00Z"`,
			"1772359200000000": `"2026-03-01T10:00:00Z"`, "1772359200": `"2026-03-01T10:00:00Z"`, "03/04/2026": "!give its layout", "20260301": "!or a layout"},
		"time 02/01/2006": {"03/04/2026": `"2026-04-03T00:00:00Z"`},
	} {
		format, err := Typed(CSV('|', "v"), map[string]string{"v": typ}, time.UTC)
		if err != nil {
			t.Fatal(err)
		}
		expectEach(t, format, cases)
	}
}
