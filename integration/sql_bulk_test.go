package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// testPostgresBulk sends enough rows at once for a bulk statement. The column how has the statement that stored each.
func testPostgresBulk(t *testing.T, s *sqlServer) {
	const count, text, columns = 200, "a\tb\n\\.\r\\N\"{,} é", "(n INTEGER UNIQUE, s VARCHAR(20), at TIMESTAMPTZ, b BYTEA, j JSONB, how TEXT DEFAULT current_query())"
	fields := []string{"n", "s", "at", "b", "j"}
	at := time.Date(2026, 1, 2, 3, 4, 5, 999_999_999, time.FixedZone("", 3600))
	var rows [][]any
	for n := range count {
		rows = append(rows, []any{n, []any{text, "", "NULL", nil}[n%4], at, []byte{0, '\\', 255}, map[string]any{"k": text}})
	}
	for _, c := range []struct {
		table, setUp, statement string
		key                     []string
	}{
		{"bulk_plain", "CREATE TABLE bulk_plain " + columns, "COPY", nil},
		{"bulk_keyed", "CREATE TABLE bulk_keyed " + columns, "unnest", []string{"n"}},
		{"bulk_view", "CREATE TABLE bulk_viewed " + columns + "; CREATE VIEW bulk_view AS SELECT * FROM bulk_viewed", "unnest", nil},
		{"bulk_secured", "CREATE TABLE bulk_secured " + columns + "; ALTER TABLE bulk_secured ENABLE ROW LEVEL SECURITY", "unnest", nil},
		{"bulk_ruled", "CREATE TABLE bulk_ruled " + columns + "; CREATE RULE told AS ON INSERT TO bulk_ruled DO ALSO NOTIFY ruled", "unnest", nil},
	} {
		runInBubble(t, c.table, func(t *testing.T) {
			s.exec(t, c.setUp)
			f := s.startSink(t, c.table, c.key, fields...)
			expectEqual(t, f.send(rows...))
			s.await(t, fmt.Sprintf("SELECT bool_or(how LIKE '%%%s%%')::text FROM %s", c.statement, c.table), "true")
			s.await(t, "SELECT concat(coalesce(s, '-'), count(*)) FROM "+c.table+" GROUP BY s ORDER BY min(n)", text+"50", "50", "NULL50", "-50")
			s.await(t, "SELECT DISTINCT concat(to_char(at AT TIME ZONE 'UTC', 'HH24:MI:SS.US '), encode(b, 'hex'), j->>'k') FROM "+c.table, "02:04:05.999999 005cff"+text)
			if !strings.HasSuffix(c.table, "plain") && c.key == nil {
				return
			}
			// The server refuses one row, and gale another.
			var more [][]any
			for n := range count {
				more = append(more, []any{count + n, "new", nil, nil, nil})
			}
			more[50][1], more[150][2] = strings.Repeat("x", 21), "01/02/2026"
			causes := f.send(more...)
			expectText(t, fmt.Sprint(len(causes), " rejected: ", causes), "2 rejected", "too long", "day or its month first")
			s.await(t, "SELECT count(*) FROM "+c.table+" WHERE s = 'new'", fmt.Sprint(count-2))
		})
	}
	runInBubble(t, "bulk upserts keep a key's last row, and follow a change of type", func(t *testing.T) {
		s.exec(t, "CREATE TABLE bulk_last (k INTEGER UNIQUE, v REAL)")
		f := s.startSink(t, "bulk_last", []string{"k"}, "k", "v")
		f.send([]any{0, 0})
		s.exec(t, "ALTER TABLE bulk_last ALTER v TYPE NUMERIC")
		var rows [][]any
		for n := range count {
			rows = append(rows, []any{[]any{0, 1, nil, 3}[n%4], 1_000_000_000 + n})
		}
		expectEqual(t, f.send(rows...))
		s.await(t, "SELECT v FROM bulk_last ORDER BY k", "1000000196", "1000000197", "1000000199", "1000000198")
	})
}
