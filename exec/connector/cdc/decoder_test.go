package cdc

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pglogrepl"
)

// logOf has transactions of 1, 2, 3… inserts. The one with n of them commits at 10n.
func logOf(from pglogrepl.LSN) (messages []pglogrepl.Message) {
	messages = append(messages, &pglogrepl.RelationMessage{RelationID: 7, Columns: []*pglogrepl.RelationMessageColumn{{Name: "other"}, {Name: "id"}}})
	for n := range pglogrepl.LSN(5) {
		if 10*n < from || n == 0 {
			continue
		}
		messages = append(messages, &pglogrepl.BeginMessage{FinalLSN: 10 * n})
		for i := range n {
			messages = append(messages, &pglogrepl.InsertMessage{RelationID: 7,
				Tuple: &pglogrepl.TupleData{Columns: []*pglogrepl.TupleDataColumn{{}, {Data: fmt.Append(nil, int(10*n+i))}}}})
		}
		messages = append(messages, &pglogrepl.CommitMessage{TransactionEndLSN: 10*n + 1})
	}
	return messages
}

func decode(t *testing.T, at position, most int) (keys []string, _ position) {
	d := decoder{selection: &selection{fields: []string{"id"}, columns: []column{{Name: "id"}}, key: []int{0}}, oid: 7, at: at}
	messages := logOf(at.LSN)
	for _, m := range messages[:min(most, len(messages))] {
		if err := d.take(m); err != nil {
			t.Fatal(err)
		}
	}
	for _, r := range d.flush() {
		keys = append(keys, r.Value.Key)
	}
	return keys, parsePosition([]byte(d.at.String()))
}

func TestEachChangeComesOnceWhereverTheLogIsCut(t *testing.T) {
	whole := len(logOf(0))
	want, _ := decode(t, position{}, whole)
	for first := range whole {
		for second := range whole {
			var got []string
			var at position
			for _, most := range []int{first, second, whole} {
				var keys []string
				keys, at = decode(t, at, most)
				got = append(got, keys...)
			}
			if !slices.Equal(got, want) || len(want) != 10 {
				t.Fatalf("cut after %d and %d messages, it gives %q", first, second, got)
			}
		}
	}
}

func TestWhenTheTableIsReadAgain(t *testing.T) {
	at, good := position{Server: "a", Shape: "s", Since: 5, LSN: 10}, slot{true, true, 10}
	for want, got := range map[string]func() (string, bool){
		"":              func() (string, bool) { return whyRead(at, "a", "s", 10, good) },
		"no whole copy": func() (string, bool) { return whyRead(position{}, "a", "s", 10, good) },
		"failed over":   func() (string, bool) { return whyRead(at, "b", "s", 10, good) },
		"restored":      func() (string, bool) { return whyRead(at, "a", "s", 9, good) },
		"columns":       func() (string, bool) { return whyRead(at, "a", "t", 10, good) },
		"removed log":   func() (string, bool) { return whyRead(at, "a", "s", 10, slot{true, false, 10}) },
		"moved on":      func() (string, bool) { return whyRead(at, "a", "s", 11, slot{true, true, 11}) },
	} {
		if cause, _ := got(); !strings.Contains(cause, want) || (cause == "") != (want == "") {
			t.Errorf("the cause is %q, want %q", cause, want)
		}
	}
}

func TestMoneyInAnyLocale(t *testing.T) {
	for text, want := range map[string]string{"-$1,234.50": "-1234.50", "1.234,50 €": "1234.50", "($0.05)": "-0.05"} {
		if got := fmt.Sprint(column{Base: "money", Places: 2}.scalar(text)); got != want {
			t.Errorf("%s gives %s", text, got)
		}
	}
}
