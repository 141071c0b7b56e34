package integration

import (
	"database/sql"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/exec/connector/lookup"
	sqlbolt "github.com/gale/gale/exec/connector/sql"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/tuple"
)

type anyValues struct{ Values []any }

func runInBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// typedFeed gives a bolt values of every kind, which no file could. It needs runInBubble.
type typedFeed struct {
	*topologytest.Cluster
	input *topologytest.Feeder[anyValues]
}

func startTypedFeed(t *testing.T, fields []string, add func(*topology.Topology, *topology.Component[anyValues, topology.Tuple])) typedFeed {
	topo := topology.New("typed")
	input := topologytest.AddFeeder[anyValues](topo, "input")
	add(topo, topology.AddFunc(topo, "spread", 1, func(in anyValues, out *topology.Out[topology.Tuple]) error {
		out.EmitValues(in.Values...)
		return nil
	}, input.Shuffle()).Outputs(fields...))
	return typedFeed{topologytest.Start(t, topo), input}
}

// send waits until rows are done with, and returns why any tuples have been rejected so far.
func (f typedFeed) send(rows ...[]any) (causes []string) {
	for _, row := range rows {
		f.input.Feed(anyValues{row})
	}
	f.Wait()
	for _, rejected := range f.Rejected() {
		causes = append(causes, rejected.Cause)
	}
	return causes
}

func (s *sqlServer) startSink(t *testing.T, table string, key []string, fields ...string) typedFeed {
	return startTypedFeed(t, fields, func(topo *topology.Topology, in *topology.Component[anyValues, topology.Tuple]) {
		_, err := sqlbolt.Add(topo, "sink", 1, sqlbolt.Options{URL: s.url, Table: table, Key: key}, in.Global())
		check(t, err)
	})
}

// lookUp returns the fields found for each key that is not rejected, as "kind JSON".
func (s *sqlServer) lookUp(t *testing.T, table, key string, fields []string, keys ...any) (found []string) {
	return s.lookUpBy(t, table, key, fields, func(f typedFeed) {
		for _, key := range keys {
			f.send([]any{key})
		}
	})
}

// lookUpTogether is lookUp for keys that wait at the same time, and so share queries.
func (s *sqlServer) lookUpTogether(t *testing.T, table, key string, fields []string, keys []any) (found []string) {
	var rows [][]any
	for _, key := range keys {
		rows = append(rows, []any{key})
	}
	return s.lookUpBy(t, table, key, fields, func(f typedFeed) {
		f.send(rows...)
		if failure := f.Tasks("find")[0].LastError; failure != nil { // the keys would still be found, one by one
			t.Errorf("a query failed: %v", failure)
		}
	})
}

func (s *sqlServer) lookUpBy(t *testing.T, table, key string, fields []string, send func(typedFeed)) (found []string) {
	var captured *topologytest.Captured[topology.Tuple]
	f := startTypedFeed(t, []string{key}, func(topo *topology.Topology, in *topology.Component[anyValues, topology.Tuple]) {
		c, err := sqlbolt.AddLookup(topo, "find", 1, sqlbolt.LookupOptions{URL: s.url, Table: table, Options: lookup.Options{Key: []string{key}, Fields: fields}}, in.Global())
		check(t, err)
		captured = topologytest.Capture(topo, "found", 1, c.Global())
	})
	send(f)
	for _, row := range captured.All() {
		for _, v := range row.All() {
			found = append(found, fmt.Sprintf("%s %s", v.Kind(), v.AppendJSON(nil)))
		}
	}
	return found
}

func expectEqual(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}

func decimal(t *testing.T, text string) tuple.Decimal {
	d, err := tuple.ParseDecimal(text)
	check(t, err)
	return d
}

// Indexes of what differs between the databases.
const (
	inPostgres = iota
	inMySQL
	inSQLite
)

func TestSQLiteValues(t *testing.T) {
	t.Parallel()
	galeBinary(t)
	path := filepath.Join(t.TempDir(), "values.db")
	db, err := sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)")
	check(t, err)
	defer db.Close()
	s := &sqlServer{db: db, url: "sqlite:" + path}
	testSQLValues(t, s, inSQLite)
	s.await(t, "PRAGMA integrity_check", "ok")
}

func testSQLValues(t *testing.T, s *sqlServer, in int) {
	t.Run("a table is the same in any order", func(t *testing.T) { testWidening(t, s, in) })
	runInBubble(t, "tasks widen one column at once", func(t *testing.T) { testWideningAtOnce(t, s) })
	runInBubble(t, "a null in a key", func(t *testing.T) { testNullKeys(t, s, in) })
	runInBubble(t, "a row that collides on another index replaces none", func(t *testing.T) { testOtherUniqueIndexes(t, s, in) })
	runInBubble(t, "a column of floats takes only the decimals that it keeps whole", func(t *testing.T) {
		f := s.startSink(t, "floats", nil, "n", "v")
		f.send([]any{0, 0.5})
		expectEqual(t, f.send([]any{1, decimal(t, "19.90")}))
		expectEqual(t, s.lookUp(t, "floats", "n", []string{"v"}, 0, 1), "float 0.5", "float 19.9")
		expectEqual(t, f.send([]any{2, decimal(t, "0.3333333333333333333333")}))
		expectText(t, s.lookUp(t, "floats", "n", []string{"v"}, 2)[0], "0.3333333333333333333333")
	})
	runInBubble(t, "lookups in a batch find what each would alone", func(t *testing.T) { testBatchedLookups(t, s, in) })
	runInBubble(t, "lookups give each type", func(t *testing.T) { testLookupTypes(t, s, in) })
	t.Run("cells are read as their file means them", func(t *testing.T) { testUntypedCells(t, s, in) })
}

func testUntypedCells(t *testing.T, s *sqlServer, in int) {
	store := func(table, fields, content string) result {
		dir := t.TempDir()
		return runGale(t, nil, "run", writeFile(t, filepath.Join(dir, "cells.yaml"), fmt.Sprintf(`
spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts: [{id: parse, type: parse, with: {format: csv, fields: [n, a, b], timezone: Europe/Berlin}}, {id: only, type: map, with: {fields: {%s}}},
  {id: store, type: sql, with: {url: '%s', table: %s, append: true}}]
streams: [{from: lines, to: parse}, {from: parse, to: only}, {from: only, to: store}]`, writeFile(t, filepath.Join(dir, "in"), content), fields, s.url, table)),
			"--data-dir", filepath.Join(dir, "data"))
	}
	s.exec(t, "CREATE TABLE amounts (n INTEGER, price DECIMAL(8,2))")
	store("amounts", "n: n, price: a", "n;a;b\n1.000;1.200;\n2,0;12,25;\n").ok()
	store("amounts", "n: n, price: a", "n;a;b\n3;1.200;\n4;7;\n").ok()
	s.await(t, "SELECT concat(n, ' ', CASE WHEN price IN (7, 12.25) THEN 'small' WHEN price = 1200 THEN 'large' END) FROM amounts ORDER BY n", "2 small", "4 small", "1000 large")
	if in == inSQLite { // which keeps a time's text
		return
	}
	s.exec(t, "CREATE TABLE days (n INTEGER, day DATE, at "+[]string{"TIMESTAMPTZ", "TIMESTAMP"}[in]+" NULL)")
	store("days", "n: n, day: a, at: b", "n;a;b\n1;01.07.2026 00:30;01.07.2026 00:30\n2;01.07.2026;2026-07-01 12:00 PDT\n"+
		"3;03/04/2026;\n4;01.07.26;\n5;;2026-07-01 12:00 IST\n6;;2026-10-25 02:30\n").ok()
	runInBubble(t, "times", func(t *testing.T) {
		const day = `time "2026-07-01T00:00:00Z"`
		expectEqual(t, s.lookUp(t, "days", "n", []string{"day", "at"}, 1, 2), day, `time "2026-06-30T22:30:00Z"`, day, `time "2026-07-01T19:00:00Z"`)
	})
	s.await(t, "SELECT count(*) FROM days", "2")
}

var lastMoment = time.Date(2026, 12, 31, 23, 59, 59, 999_999_900, time.UTC)

func testWidening(t *testing.T, s *sqlServer, in int) {
	same := func(want string) [3]string { return [3]string{want, want, want} }
	const long = "12345678901234567890.123456789"
	cases := []struct {
		values []any
		want   [3]string
	}{
		{[]any{20, nil, 19.99}, same(`float 20|null null|float 19.99`)},
		{[]any{1<<53 + 1, 0.1234567890123456, 7}, [3]string{`decimal 9007199254740993|decimal 0.1234567890123456|decimal 7`,
			`decimal 9007199254740993.0000000000000000|decimal 0.1234567890123456|decimal 7.0000000000000000`, `decimal 9007199254740993|decimal 0.1234567890123456|decimal 7`}},
		{[]any{20, decimal(t, "19.9"), decimal(t, "0.125")}, [3]string{`decimal 20|decimal 19.9|decimal 0.125`,
			`decimal 20.000|decimal 19.900|decimal 0.125`, `decimal 20|decimal 19.9|decimal 0.125`}},
		{[]any{1, decimal(t, long), nil}, [3]string{`decimal 1|decimal ` + long + `|null null`,
			`decimal 1.000000000|decimal ` + long + `|null null`, `integer 1|string "` + long + `"|null null`}},
		{[]any{0.1, decimal(t, long), decimal(t, "2.5")}, [3]string{`decimal 0.1|decimal ` + long + `|decimal 2.5`,
			`decimal 0.100000000|decimal ` + long + `|decimal 2.500000000`, `float 0.1|string "` + long + `"|float 2.5`}},
		{[]any{10115, "01067", 2.5}, [3]string{`string "10115"|string "01067"|string "2.5"`, `string "10115"|string "01067"|string "2.5"`, `integer 10115|string "01067"|float 2.5`}},
		{[]any{true, "no", 1}, [3]string{`string "true"|string "no"|string "1"`, `string "true"|string "no"|string "1"`, `integer 1|string "no"|integer 1`}},
		{[]any{[]any{1}, "123", nil}, same(`string "[1]"|string "123"|null null`)},
		{[]any{lastMoment, "soon", nil}, [3]string{`string "2026-12-31T23:59:59.999999Z"|string "soon"|null null`,
			`string "2026-12-31 23:59:59.999999"|string "soon"|null null`, `string "2026-12-31T23:59:59.999999900Z"|string "soon"|null null`}},
		{[]any{[]byte{0xff}, `\é`, 1}, [3]string{`bytes "/w=="|bytes "XMOp"|bytes "MQ=="`, `bytes "/w=="|bytes "XMOp"|bytes "MQ=="`, `bytes "/w=="|string "\\é"|integer 1`}},
	}
	fields := []string{"n"}
	for i := range cases {
		fields = append(fields, fmt.Sprint("c", i))
	}
	for number, batches := range [][][]int{{{0, 1, 2}}, {{0}, {1}, {2}}, {{0}, {2}, {1}}, {{1}, {0}, {2}}, {{1}, {2}, {0}}, {{2}, {0}, {1}}, {{2}, {1}, {0}}} {
		runInBubble(t, fmt.Sprint(batches), func(t *testing.T) {
			table := fmt.Sprint("widened", number)
			f := s.startSink(t, table, []string{"n"}, fields...)
			for _, batch := range batches {
				var rows [][]any
				for _, n := range batch {
					row := []any{n}
					for _, c := range cases {
						row = append(row, c.values[n])
					}
					rows = append(rows, row)
				}
				expectEqual(t, f.send(rows...))
			}
			found := s.lookUp(t, table, "n", fields[1:], 0, 1, 2)
			for i, c := range cases {
				got, want := found[i]+"|"+found[len(cases)+i]+"|"+found[2*len(cases)+i], c.want[in]
				if in == inSQLite { // where a whole number is the same number as an integer and as a float
					got, want = strings.ReplaceAll(got, "float", "integer"), strings.ReplaceAll(want, "float", "integer")
				}
				if got != want {
					t.Errorf("%v\n got %s\nwant %s", c.values, got, want)
				}
			}
		})
	}
}

func testWideningAtOnce(t *testing.T, s *sqlServer) {
	values := []any{0.5, 1<<53 + 1, 7, 0.25}
	var feeds []typedFeed
	for range values {
		feeds = append(feeds, s.startSink(t, "shared", nil, "n", "v"))
		feeds[len(feeds)-1].send([]any{-1, 1}) // now it takes the column for one of integers
	}
	for n, f := range feeds {
		for range 200 {
			f.input.Feed(anyValues{[]any{n, values[n]}})
		}
	}
	for n, f := range feeds {
		expectEqual(t, f.send())
		s.await(t, fmt.Sprintf("SELECT count(*) FROM shared WHERE n = %d AND v = %v", n, values[n]), "200")
	}
	s.await(t, "SELECT count(*) FROM shared WHERE v > 9007199254740992", "200")
}

func testOtherUniqueIndexes(t *testing.T, s *sqlServer, in int) {
	s.exec(t, "CREATE TABLE accounts (mail VARCHAR(9) PRIMARY KEY, id BIGINT UNIQUE, v BIGINT)")
	f := s.startSink(t, "accounts", []string{"id"}, "id", "mail", "v")
	expectEqual(t, f.send([]any{1, "ann", 1}, []any{2, "bob", 2}, []any{1, "ann", 3}))
	causes := f.send([]any{3, "ann", 4}, []any{4, "cy", 5}, []any{2, "ann", 6}, []any{nil, "bob", 7}, []any{1, "anne", 8})
	for _, cause := range causes {
		expectText(t, cause, []string{"accounts_pkey", "Duplicate entry", "accounts.mail"}[in])
	}
	if len(causes) != 3 {
		t.Errorf("rejected: %q", causes)
	}
	s.await(t, "SELECT concat(id, mail, v) FROM accounts ORDER BY id", "1anne8", "2bob2", "4cy5")
}

func testNullKeys(t *testing.T, s *sqlServer, in int) {
	// As release 97d6fd0 makes it.
	s.exec(t, `CREATE TABLE released ("a" BIGINT, "b" `+[]string{"TEXT", "VARCHAR(384)", "TEXT"}[in]+`, "v" BIGINT, CONSTRAINT gale_guessed_types_abcdefghij CHECK (1 = 1), UNIQUE ("a", "b"))`)
	for _, table := range []string{"released", "fresh"} {
		f := s.startSink(t, table, []string{"a", "b"}, "a", "b", "v")
		f.send([]any{nil, nil, 1})
		f.send([]any{1, nil, 1}, []any{1, "", 2}, []any{1, nil, 3}, []any{nil, "x", 4}, []any{2, nil, 5})
		expectEqual(t, f.send([]any{nil, nil, 6}, []any{2, nil, 5}, []any{nil, "x", 7}))
		s.await(t, "SELECT concat(coalesce(a, 0), coalesce(b, '-'), v) FROM "+table+" ORDER BY v", "12", "1-3", "2-5", "0-6", "0x7")
	}
	s.exec(t, "CREATE TABLE numbered (a "+[]string{"SERIAL PRIMARY KEY", "INTEGER AUTO_INCREMENT UNIQUE", "INTEGER PRIMARY KEY"}[in]+", v INTEGER)")
	expectEqual(t, s.startSink(t, "numbered", []string{"a"}, "a", "v").send([]any{nil, 1}, []any{0, 2}), `key field "a" is null, which its column cannot hold`)
	s.await(t, "SELECT concat(a, v) FROM numbered", "02")
}

func testLookupTypes(t *testing.T, s *sqlServer, in int) {
	type sample struct {
		typ    string
		stored any
		want   string
	}
	document := map[string]any{"a": []any{1, "x", nil, decimal(t, longDecimal)}}
	samples := append([][]sample{{
		{"NUMERIC", math.NaN(), `float "NaN"`}, {"JSONB", document, `map {"a":[1,"x",null,12345678901234567890.10]}`}, {"REAL", 0.1, "float 0.1"}, {"DOUBLE PRECISION", 0.30000000000000004, "float 0.30000000000000004"},
		{"TEXT[]", []any{`a"\,b`, nil, "NULL"}, `list ["a\"\\,b",null,"NULL"]`}, {"NUMERIC[]", []any{[]any{decimal(t, "1.50")}, []any{2}}, "list [[1.50],[2]]"},
		{"TIMESTAMPTZ[]", []any{lastMoment}, `list ["2026-12-31T23:59:59.999999Z"]`}, {"BYTEA[]", []any{[]byte{0xff}}, `list ["/w=="]`},
		{"BIT(1)", true, "boolean true"}, {"BYTEA", []byte{0xff, '\\'}, `bytes "/1w="`}, {"MONEY", decimal(t, "1234.5"), "decimal 1234.50"}, {"INTEGER", decimal(t, "3.00"), "integer 3"},
		{"TIMESTAMPTZ", lastMoment, `time "2026-12-31T23:59:59.999999Z"`}, {"TIMESTAMP(0)", lastMoment, `time "2026-12-31T23:59:59Z"`},
		{"TIMESTAMPTZ(3)", "2026-12-31 23:59:59.9999999", `time "2026-12-31T23:59:59.999Z"`}, {"DATE", lastMoment, `time "2026-12-31T00:00:00Z"`},
		{"TIME", "23:59:59.9999999", `string "23:59:59.999999"`}, {"TEXT", "Zürich", `string "Zürich"`}, {"INTERVAL", "26 hours", `string "26:00:00"`},
	}, {
		{"JSON", document, `map {"a":[1,"x",null,12345678901234567890.10]}`}, {"FLOAT", 1.2345678, "float 1.2345678"}, {"BIT(1)", true, "boolean true"}, {"BIT(9)", "258", "integer 258"},
		{"BIGINT UNSIGNED", uint64(math.MaxUint64), "integer 18446744073709551615"}, {"BLOB", []byte{0xff}, `bytes "/w=="`}, {"YEAR", 2026, "integer 2026"},
		{"DATETIME", lastMoment, `time "2026-12-31T23:59:59Z"`}, {"TIMESTAMP(3)", "2027-01-01T00:59:59.9999+01:00", `time "2026-12-31T23:59:59.999Z"`},
		{"DATE", lastMoment, `time "2026-12-31T00:00:00Z"`}, {"TIME", "23:59:59.9999999", `string "23:59:59"`}, {"ENUM('0','1','2')", 1, `string "1"`},
		{"SET('2','1')", 1, `string "1"`}, {"TEXT CHARACTER SET utf8mb4", "Zürich 🌍", `string "Zürich 🌍"`},
	}, {
		{"JSON", document, `map {"a":[1,"x",null,12345678901234567890.10]}`}, {"BLOB", []byte{0xff}, `bytes "/w=="`}, {"DATETIME", lastMoment, `time "2026-12-31T23:59:59.9999999Z"`},
	}}[in], sample{"DECIMAL(6,2)", decimal(t, "19.99"), "decimal 19.99"}, sample{"BOOLEAN", false, "boolean false"}, sample{"SMALLINT", -3, "integer -3"})
	definitions, fields, row, nulls := "n INTEGER", []string{"n"}, []any{1}, []any{2}
	var want []string
	for i, c := range samples {
		fields, row, nulls, want = append(fields, fmt.Sprint("c", i)), append(row, c.stored), append(nulls, nil), append(want, c.want)
		definitions += fmt.Sprintf(", c%d %s NULL", i, c.typ)
	}
	s.exec(t, "CREATE TABLE samples ("+definitions+")")
	expectEqual(t, s.startSink(t, "samples", nil, fields...).send(row, nulls))
	expectEqual(t, s.lookUp(t, "samples", "n", fields[1:], 1), want...)
	expectEqual(t, s.lookUp(t, "samples", "n", fields[1:], 2), slices.Repeat([]string{"null null"}, len(samples))...)
	expectEqual(t, s.lookUpTogether(t, "samples", "n", fields[1:], slices.Repeat([]any{2, 1, 3}, 20)),
		slices.Repeat(slices.Concat(slices.Repeat([]string{"null null"}, len(samples)), want, slices.Repeat([]string{"null null"}, len(samples))), 20)...)
	listing, err := sqlbolt.NewListing(s.url, "samples", fields)
	check(t, err)
	var listed []string
	check(t, listing.Read(t.Context(), func(values []any) error {
		for _, value := range values[1:] {
			if v, _ := tuple.ValueOf(value); value != nil {
				listed = append(listed, fmt.Sprintf("%s %s", v.Kind(), v.AppendJSON(nil)))
			}
		}
		return nil
	}))
	expectEqual(t, listed, want...)
}
