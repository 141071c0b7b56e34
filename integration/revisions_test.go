package integration

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/node/api"
)

// revisedFolder has sums of each user's minutes, of which those under 100 go to some bolts. Each has the id given before its colon.
func revisedFolder(t *testing.T, bolts ...string) localFolder {
	var declared, streams string
	for _, bolt := range bolts {
		id, rest, _ := strings.Cut(bolt, ": ")
		from, id, follows := strings.Cut(id, " to ")
		if !follows {
			from, id = "small", from
		}
		declared, streams = declared+fmt.Sprintf("  - {id: %s, %s}\n", id, rest), streams+fmt.Sprintf("  - {from: %s, to: %s}\n", from, id)
	}
	return scriptFolder(t, `name: revised
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}]
bolts:
  - {id: parse, type: parse, with: {format: json, fields: [t, who, n]}}
  - {id: sums, type: window, parallelism: 2, with: {size: 1m, time: t, lag: 5s, by: [who], fields: {total: sum(n), mean: mean(n)}}}
  - {id: small, type: filter, parallelism: 2, with: {where: total < 100}}
`+declared+`streams:
  - {from: lines, to: parse}
  - {from: parse, to: sums}
  - {from: sums, to: small}
`+streams)
}

// runRevised runs three times over a file that grows. The first minute ends with a 15, A 1, c 7, e 1 and null 4, and b is revoked. The second has a 3.
func runRevised(f localFolder) (printed string) {
	f.t.Helper()
	writeFile(f.t, f.path("in.txt"), "")
	for _, events := range [][]string{{`0 "a" 1`, `0 "A" 1`, `0 "b" 5`, `0 null 3`, `60 "a" 2`}, {`70 "a" 1`, `10 "a" 4`, `20 "b" 200`, `30 "c" 7`}, {`20 "a" 10`, `5 null 1`, `5 "e" 1`}} {
		for _, event := range events {
			var second, n int
			var who string
			_, err := fmt.Sscan(event, &second, &who, &n)
			check(f.t, err)
			appendTo(f.t, f.path("in.txt"), fmt.Sprintf("{\"t\":%d,\"who\":%s,\"n\":%d}\n", 1_800_000_000+second, who, n))
		}
		printed += f.gale("run", "--data-dir", f.path("data")).ok()
	}
	return printed
}

func sortedRows(t *testing.T, db *sql.DB, query string) (rows []string) {
	t.Helper()
	found, err := db.Query(query)
	check(t, err)
	defer found.Close()
	for found.Next() {
		var who, total sql.NullString
		check(t, found.Scan(&who, &total))
		rows = append(rows, who.String+total.String)
	}
	check(t, found.Err())
	return slices.Sorted(slices.Values(rows))
}

// testRevisedTables takes the column types of a table that the user has made, which rounds.
func testRevisedTables(t *testing.T, db *sql.DB, url, timeType string) {
	_, err := db.Exec(fmt.Sprintf(`CREATE TABLE revised_own (start %s, "end" %[1]s, who VARCHAR(9), total INTEGER, mean DECIMAL(9,1))`, timeType))
	check(t, err)
	sink := func(table, key string) string {
		return fmt.Sprintf("type: sql, parallelism: 2, with: {url: '%s', table: revised_%s, key: [%s]}", url, table, key)
	}
	runRevised(revisedFolder(t, "plain: "+sink("plain", ""), "own: "+sink("own", ""), "keyed: "+sink("keyed", "start, who"), "latest: "+sink("latest", "who"),
		"top: type: top, with: {field: total, n: 2}", "top to ranks: "+sink("ranks", "start, who"),
		"all: type: aggregate, with: {by: [who], fields: {total: sum(total)}}", "all to totals: "+sink("totals", "")))
	for _, table := range []string{"plain", "own", "keyed"} {
		expectEqual(t, sortedRows(t, db, "SELECT who, total FROM revised_"+table), "4", "A1", "a15", "a3", "c7", "e1")
	}
	expectEqual(t, sortedRows(t, db, "SELECT who, total FROM revised_latest"), "4", "A1", "a3", "c7", "e1")
	expectEqual(t, sortedRows(t, db, `SELECT who, "rank" FROM revised_ranks`), "a1", "a1", "c2")
	expectEqual(t, sortedRows(t, db, "SELECT who, total FROM revised_totals"), "4", "A1", "a18", "c7", "e1")
}

func TestSQLiteTablesEndWithOneRightRowForEachWindow(t *testing.T) {
	t.Parallel()
	path := t.TempDir() + "/out.db"
	db, err := sql.Open("sqlite", "file:"+path)
	check(t, err)
	defer db.Close()
	testRevisedTables(t, db, "sqlite:"+path, "TEXT")
}

func TestRevisionsAreMarkedInJSONAndGivenToScriptsThatTakeThem(t *testing.T) {
	t.Parallel()
	f := revisedFolder(t, "stamp: type: map, with: {fields: {who: who, total: total, at: now()}}", `stamp to out: type: file, with: {path: "${ENV-DIR}/out.jsonl"}`,
		"py: command: [python3, revised.py], outputs: [py], revisions: true", "js: command: [node, revised.js], outputs: [js], revisions: true",
		"old: command: [python3, revised.py], outputs: [old]", "py to p1: type: print", "js to p2: type: print", "old to p3: type: print")
	f.gale("check").ok("revises a row when a tuple for it comes late", "takes   first rows only")
	got := map[string][]string{}
	for _, row := range printedTuples[map[string]string](t, runRevised(f)) {
		for script, seen := range row {
			got[script] = slices.Sorted(slices.Values(append(got[script], seen)))
		}
	}
	firsts := []string{"0 false none 1", "0 false none 1", "0 false none 1", "0 false none 2", "0 false none 3", "0 false none 5", "0 false none 7"}
	expectEqual(t, got["old"], firsts...)
	for _, script := range []string{"py", "js"} {
		expectEqual(t, got[script], append(firsts, "1 false 1 5", "1 false 2 3", "1 false 3 4", "1 true 5 5", "2 false 5 15")...)
	}
	written, err := os.ReadFile(f.path("out.jsonl"))
	check(t, err)
	type row struct {
		Who, At  string
		Total    int
		Revision int
		Revoked  bool
	}
	rows := printedTuples[row](t, string(written))
	b := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.Who != "b" })
	if len(b) != 2 || b[0].Revoked || b[1] != (row{Who: "b", At: b[0].At, Total: 5, Revoked: true}) { // with the time that it gave before
		t.Errorf("b's rows are %+v", b)
	}
	if len(rows) != 12 || !slices.ContainsFunc(rows, func(r row) bool { return r.Total == 15 && r.Revision == 2 }) {
		t.Errorf("the rows are %+v", rows)
	}
}

func TestCheckRefusesABoltThatTakesNoRevisionsAfterAnAggregate(t *testing.T) {
	t.Parallel()
	revisedFolder(t, "all: type: aggregate, with: {fields: {n: count()}}", "all to script: command: [python3, revised.py], outputs: [x]").
		gale("check").fails(`"all" keeps revising its rows`, "revisions: true")
}

func TestAStalledInputMakesNoOrderUnpaidAndStatusSaysWhatIsAwaited(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	line := func(id string, at time.Time) string { return fmt.Sprintf("{\"id\":%q,\"t\":%d}\n", id, at.Unix()) }
	began := time.Now().Add(-time.Minute)
	orders := writeFile(t, p.path("orders"), line("paid ", began)+line("unpaid", began.Add(time.Second))+line("later", began.Add(time.Minute)))
	payments := writeFile(t, p.path("payments"), line("", began.Add(-time.Second)))
	p.submit("shop", fmt.Sprintf(`spouts:
  - {id: o, type: file, with: {paths: [%q], follow: true}}
  - {id: p, type: file, with: {paths: [%q], follow: true}}
bolts:
  - {id: orders, type: parse, with: {format: json, fields: [id, t]}}
  - {id: payments, type: parse, with: {format: json, fields: [id, t]}}
  - {id: paid, type: join, with: {key: [id], within: [0s, 10s], type: left, left: orders, time: t, lag: 0s}}
  - {id: out, type: file, with: {path: %q}}
streams: [{from: o, to: orders}, {from: p, to: payments}, {from: orders, to: paid}, {from: payments, to: paid}, {from: paid, to: out}]
`, orders, payments, p.path("out.jsonl")))
	awaitStatusText(p, "shop", `It waits for its input "payments", which has reached`)
	expectEqual(t, p.written())
	appendTo(t, payments, line("paid ", began.Add(time.Second))+line("", began.Add(30*time.Second)))
	awaitStored(t, p.path("out.jsonl"), "id", "paid unpaid")
	appendTo(t, payments, line("unpaid", began.Add(2*time.Second)))
	awaitStatusText(p, "shop", `"paid" has emitted 1 revision.`)
}

func awaitStatusText(p *pipeline, topology, wanted string) {
	p.t.Helper()
	eventually(p.t, func() error {
		if said := p.gale("status", topology).ok(); !strings.Contains(said, wanted) {
			return fmt.Errorf("status does not say %q:\n%s", wanted, said)
		}
		return nil
	})
}

func TestCountAndDedupeTakeRevisions(t *testing.T) {
	t.Parallel()
	f := revisedFolder(t, "count: type: count", "count to p1: type: print", "arrived: type: dedupe, with: {by: [who]}", "arrived to p2: type: print",
		"timed: type: dedupe, with: {by: [who], within: 1h, time: end, lag: 0s}", "timed to p3: type: print")
	writeFile(t, f.path("in.txt"), "")
	f.gale("check").ok("from    lines, by turns, keeping each key's order")
	// The second run only replaces the row, and the third only revokes it.
	for i, step := range []struct{ n, rows, counts string }{{"1", "11", "1"}, {"2", "", ""}, {"200", "", "0"}} {
		appendTo(t, f.path("in.txt"), `{"t":1800000000,"who":"a","n":`+step.n+"}\n")
		var rows, counts string
		for _, row := range printedTuples[struct{ Total, Count *int }](t, f.gale("run", "--data-dir", f.path("data")).ok()) {
			if row.Count != nil {
				counts += fmt.Sprint(*row.Count)
			} else {
				rows += fmt.Sprint(*row.Total)
			}
		}
		if rows != step.rows || counts != step.counts {
			t.Errorf("run %d passed on %q and counted %q", i+1, rows, counts)
		}
	}
	expectRejectedBy(t, rejectedLocally(t, f.dir))
}

func TestAResendInsertsNoRowThatHasBeenRevisedSince(t *testing.T) {
	t.Parallel()
	f := revisedFolder(t, `out: type: sql, parallelism: 2, with: {url: "sqlite:${ENV-DIR}/out.db", table: t}`)
	db, err := sql.Open("sqlite", "file:"+f.path("out.db"))
	check(t, err)
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE t (start, "end", who, total, mean); CREATE TRIGGER picky BEFORE INSERT ON t WHEN new.total IN (1, 3, 5) BEGIN SELECT RAISE(ABORT, 'no'); END`)
	check(t, err)
	// The table refuses the first rows of a and b and the first revision of c, and takes the rest. Only b is never revised.
	feedAndRun := func(lines string, args ...string) {
		appendTo(t, f.path("in.txt"), strings.ReplaceAll(lines, "{", `{"t":1800000000,`))
		f.gale("run", append([]string{"--data-dir", f.path("data")}, args...)...).ok()
	}
	writeFile(t, f.path("in.txt"), "")
	feedAndRun(`{"who":"a","n":1}` + "\n" + `{"who":"b","n":3}` + "\n" + `{"who":"c","n":4}` + "\n")
	feedAndRun(`{"who":"a","n":1}` + "\n" + `{"who":"c","n":1}` + "\n")
	feedAndRun(`{"who":"c","n":1}` + "\n")
	expectText(t, string(jsonOf(t, rejectedLocally(t, f.dir))), `"revision"`)
	_, err = db.Exec("DROP TRIGGER picky")
	check(t, err)
	feedAndRun("", "--resend")
	expectEqual(t, sortedRows(t, db, "SELECT who, total FROM t"), "a2", "b3", "c6")
}

func TestATapShowsRevisionsAndStatusSaysThatPostsMayRepeat(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"a":1}`) }))
	defer web.Close()
	p := newPipeline(t)
	p.submit("all", fmt.Sprintf(`spouts: [{id: lines, type: file, with: {paths: [%q]}}]
bolts: [{id: ask, type: http, with: {url: %q, fields: [a]}}, {id: totals, type: aggregate, with: {fields: {n: sum(a)}}}]
streams: [{from: lines, to: ask}, {from: ask, to: totals}]`, p.path("in.log"), web.URL))
	p.gale("status", "all").ok(`at-least-once, because bolt "ask" sends its requests before the commit`)
	watchUntil(t, p.client(p.gale("token").ok()).Tap, "all", api.WatchOptions{Component: "totals"}, func() { p.feedMore(1) }, func(o api.Observation) bool {
		return o.Tapped != nil && strings.Contains(string(o.Tapped.Tuple), `"revision":`)
	})
}
