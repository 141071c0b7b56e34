package parse

import (
	"strings"
	"testing"
	"time"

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
		`{"other":1}`:      "!none of the fields id, user.name",
		`{"id":1}{"id":2}`: "!more text after",
		`[1]`:              "!not an object",
		`{"id":`:           "!not JSON",
	})
}

func TestLogfmt(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	expectEach(t, Logfmt("level", "msg"), map[string]string{
		`at=1 Level=warn msg="a \"b\""`: `"warn" "a \"b\""`,
		"msg=" + long:                   `null "` + long + `"`,
		`level= msg=""`:                 "null null",
		`just a msg`:                    "!none of the fields",
		`msg="open`:                     "!unterminated",
	})
}

func TestCSV(t *testing.T) {
	expectEach(t, CSV(0, "full_name", "n"), map[string]string{
		`"a, ""b""",1`: `"a, \"b\"" "1"`, "a;": `"a" null`, "\t1": `null "1"`, `a, "1",,`: `"a" "1"`, `"a,b";1`: `"a,b" "1"`,
		" Full Name ;N": "!no record", ",,": "!no record", "sep=;": "!no record",
		"a;1,5": "!set separator", "A title": "!1 cell for 2", "a,b,c": "!3 cells for 2", `"a,1`: `!missing " in quoted-field; if a cell has a line break`,
	})
	expectEach(t, CSV(';', "a", "n"), map[string]string{"a;1,5": `"a" "1,5"`})
}

func TestBareRowsUnderAReorderedHeaderAreNotMisread(t *testing.T) {
	format := CSV(0, "from", "to")
	for _, step := range [][2]string{{"a,b", `"a" "b"`}, {"to,from", "!another order"}, {"d,c", "!another order"}, {"from,to", "!no record"}, {"e,f", `"e" "f"`}} {
		expectEach(t, format, map[string]string{step[0]: step[1]})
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
	})
	newYear := time.Date(2027, 1, 1, 0, 5, 0, 0, time.UTC)
	for stamp, year := range map[string]int{"Dec 31 23:59:59": 2026, "Jan  1 00:06:00": 2027, "Feb 29 00:00:00": 2024} {
		if at, err := syslogTime(stamp, newYear); err != nil || at.Year() != year {
			t.Errorf("%s: got %s, %v", stamp, at, err)
		}
	}
}

func TestTypes(t *testing.T) {
	for typ, cases := range map[string]map[string]string{
		"int":   {"007 ": "7", "-": "null", "1.5": "!whole number", "1,000": "!digits alone"},
		"float": {"1e3": "1000", "1,5": "!not a number", "NaN": "!not a number"},
		"bool":  {"YES": "true", "0": "false", "maybe": "!not true"},
		"time": {"2026-03-01 10:00:00,25": `"2026-03-01T10:00:00.25Z"`, "1 mar 2026": `"2026-03-01T00:00:00Z"`,
			"1772359200": `"2026-03-01T10:00:00Z"`, "03/04/2026": "!give its layout", "20260301": "!give its layout"},
		"time 02/01/2006": {"03/04/2026": `"2026-04-03T00:00:00Z"`},
	} {
		format, err := Typed(CSV('|', "v"), map[string]string{"v": typ}, time.UTC)
		if err != nil {
			t.Fatal(err)
		}
		expectEach(t, format, cases)
	}
}
