package parse

import (
	"testing"
	"time"

	"github.com/gale/gale/exec/tuple"
)

func FuzzEveryFormatGivesEveryFieldOrAnError(f *testing.F) {
	for _, seed := range []string{`<165>1 2026-03-01T10:00:00Z web app 7 ID1 [a b="\"]"] hi`, "Mar  1 10:00:00 web cron[1]: x", `"x";y`, `a=1 b=""`, `{"a":{"b":1e9}}`} {
		f.Add(seed)
	}
	syslog, _ := Syslog(time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range []Format{syslog, CRI(), CSV(0, "a", "b"), Logfmt("a", "b"), JSON("a", "a.b")} {
			var row tuple.Row
			if err := format.Parse(text, &row); err == nil && row.Len() != len(format.Fields()) {
				t.Fatalf("%T gives %d values", format, row.Len())
			}
		}
	})
}

func FuzzADocumentGivesWholeRecords(f *testing.F) {
	for _, seed := range []string{"\uFEFFA title\r\nB;A\r\n1;\"x\ny\"\r\n", `[{"a":1,"b":[2]}]`, "{\"a\":1}\n{\"b\":2}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		_ = Document(content, []string{"a", "b"}, func(values []any) error { // most content is no document
			if len(values) != 2 {
				t.Fatalf("a record has the values %v", values)
			}
			return nil
		})
	})
}

func FuzzAFramerCutsAnyFileWhole(f *testing.F) {
	for _, seed := range []string{"t\na;b\n1;\"x\ny\"\n\"", `[{"a":"}"},7]`, "2026-07-01T12:00:01Z stdout P a\n2026-07-01T12:00:01Z stderr F b\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		framer := NewFramer([]Format{CSV(0, "a", "b"), JSON("a"), CRI()}, func(raw string) string { return raw })
		for framer.Settle(text, Final, "", time.Time{}); text != ""; {
			length := framer.Cut(text, Final)
			if length == 0 || len(framer.Append(nil, text[:length], 0, false)) == 0 {
				t.Fatalf("no record in %q", text)
			}
			text = text[length:]
		}
	})
}
