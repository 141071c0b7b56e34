package sql

import (
	"database/sql"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
)

// values is one tuple for the bolt.
type values struct{ Values []any }

func tupleOf(all ...any) values { return values{all} }

// rig is a bolt named store, fed tuples with any fields.
type rig struct {
	t        *testing.T
	path     string
	topology *topology.Topology
	input    *topologytest.Feeder[values]
}

func newRig(t *testing.T, options Options, fields ...string) *rig {
	r := &rig{t: t, path: filepath.Join(t.TempDir(), "a b#%", "out.db"), topology: topology.New("test")}
	r.input = topologytest.AddFeeder[values](r.topology, "input")
	spread := topology.AddFunc(r.topology, "spread", 1, func(in values, out *topology.Out[topology.Tuple]) error {
		out.EmitValues(in.Values...)
		return nil
	}, r.input.Shuffle()).Outputs(fields...)
	options.URL = "sqlite:" + r.path
	_, err := Add(r.topology, "store", 1, options, spread.Global())
	r.must(err)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) run(test func(c *topologytest.Cluster)) {
	topologytest.Run(r.t, r.topology, func(t *testing.T, c *topologytest.Cluster) {
		outer := r.t
		defer func() { r.t = outer }()
		r.t = t
		test(c)
	})
}

// open connects as another program would.
func (r *rig) open() *sql.DB {
	r.must(os.MkdirAll(filepath.Dir(r.path), 0o700))
	db, err := sql.Open("sqlite", r.path)
	r.must(err)
	return db
}

func (r *rig) exec(statement string) {
	r.t.Helper()
	db := r.open()
	defer db.Close()
	_, err := db.Exec(statement)
	r.must(err)
}

// want checks the one column of a query's rows.
func (r *rig) want(query string, want ...string) {
	r.t.Helper()
	db := r.open()
	defer db.Close()
	rows, err := db.Query(query)
	r.must(err)
	defer rows.Close()
	var got []string
	for rows.Next() {
		var cell string
		r.must(rows.Scan(&cell))
		got = append(got, cell)
	}
	if r.must(rows.Err()); fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		r.t.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}

// awaitOutage waits until the bolt says that it is unavailable, and checks that it has let go of no tuple.
func (r *rig) awaitOutage(c *topologytest.Cluster, cause string) {
	r.t.Helper()
	c.WaitUntil("the bolt waits", func() bool { return c.Tasks("store")[0].State == stats.TaskWaiting })
	if got := c.Tasks("store")[0].LastError.Message; !strings.Contains(got, cause) {
		r.t.Errorf("the bolt waits because %q, want %q", got, cause)
	}
	if counts := c.Counts("store"); counts != (stats.Counts{}) {
		r.t.Errorf("during the outage the bolt's counts are %+v", counts)
	}
}

func TestColumnsAreTypedByTheirValues(t *testing.T) {
	r := newRig(t, Options{Table: "t"}, "i", "f", "b", "s", "raw", "at", "list", "none")
	at := time.Date(2026, 3, 1, 12, 0, 0, 0, time.FixedZone("", 3600))
	r.input.Feed(
		tupleOf(math.MaxInt64, 1.5, true, "007", []byte{0, 1}, at, []any{1, "a"}, nil),
		tupleOf(nil, 2.0, false, "", []byte{}, nil, map[string]any{"k": 1}, nil),
	)
	r.run(func(c *topologytest.Cluster) { c.Wait() })
	r.want("SELECT name || ' ' || type FROM pragma_table_info('t')",
		"i INTEGER", "f REAL", "b BOOLEAN", "s TEXT", "raw BLOB", "at TEXT", "list TEXT", "none ")
	r.want("SELECT concat_ws(' ', quote(i), quote(f), quote(b), quote(s), quote(raw), quote(at), list, quote(none)) FROM t",
		`9223372036854775807 1.5 1 '007' X'0001' '2026-03-01T11:00:00.000000000Z' [1,"a"] NULL`,
		`NULL 2.0 0 '' X'' NULL {"k":1} NULL`)
}

func TestOnlyAGuessedTypeWidens(t *testing.T) {
	for declared, want := range map[string][]string{
		"":                    {"1 1.5", "'01234' 9007199254740993", "2.5 '1.10'"},
		"(i INTEGER, f REAL)": {"1 1.5", "1234 9007199254740992.0", "2.5 1.1"},
	} {
		r := newRig(t, Options{Table: "t"}, "i", "f")
		if declared != "" {
			r.exec("CREATE TABLE t " + declared)
		}
		r.run(func(c *topologytest.Cluster) {
			r.input.Feed(tupleOf(1, 1.5))
			c.Wait()
			r.exec("CREATE INDEX by_i ON t (i); CREATE VIEW v AS SELECT * FROM t")
			r.input.Feed(tupleOf("01234", 1<<53+1), tupleOf(2.5, "1.10"))
			c.Wait()
		})
		r.want("SELECT quote(i) || ' ' || quote(f) FROM v", want...)
		r.want("PRAGMA integrity_check", "ok")
	}
}

func TestABooleanAmongTextIsSpelledOut(t *testing.T) {
	r := newRig(t, Options{Table: "t"}, "s")
	r.exec("CREATE TABLE t (s TEXT)")
	r.input.Feed(tupleOf(true))
	r.run(func(c *topologytest.Cluster) { c.Wait() })
	r.want("SELECT s FROM t", "true")
}

func TestAKeyReplacesTheEarlierRow(t *testing.T) {
	r := newRig(t, Options{Table: "t", Key: []string{"a", "b"}}, "a", "b", "v")
	r.run(func(c *topologytest.Cluster) {
		r.input.Feed(tupleOf(1, "x", "first"), tupleOf(1, "y", "first"), tupleOf(1, "x", "second"))
		c.Wait()
		r.input.Feed(tupleOf(1, "y", "third"))
		c.Wait()
	})
	r.want("SELECT b || ' ' || v FROM t ORDER BY b", "x second", "y third")
}

func TestWithNoKeyEqualTuplesAreSeparateRows(t *testing.T) {
	r := newRig(t, Options{Table: "t"}, "n")
	for range 5000 + 1 {
		r.input.Feed(tupleOf(1))
	}
	r.run(func(c *topologytest.Cluster) { c.Wait() })
	r.want("SELECT count(*) FROM t", fmt.Sprint(5000+1))
}

func TestARowThatCannotBeStoredIsRejectedAlone(t *testing.T) {
	r := newRig(t, Options{Table: "t", Key: []string{"k"}}, "k", "v")
	r.exec("CREATE TABLE t (id INTEGER PRIMARY KEY NOT NULL, K UNIQUE NOT NULL, V NOT NULL CHECK (v >= 0), note NOT NULL DEFAULT '')")
	r.input.Feed(tupleOf(1, 1), tupleOf(2, -1), tupleOf(3, 3), tupleOf(nil, 4), tupleOf(5, math.NaN()),
		tupleOf(6, uint64(math.MaxUint64)), tupleOf(7, nil), tupleOf(8, 8))
	r.run(func(c *topologytest.Cluster) {
		c.Wait()
		causes := fmt.Sprint(c.Rejected())
		for _, want := range []string{"CHECK constraint", `key field "k" is null`, "NaN", "too large", "NOT NULL constraint"} {
			if !strings.Contains(causes, want) {
				t.Errorf("no tuple was rejected for %q", want)
			}
		}
		if len(c.Rejected()) != 5 || len(r.input.Acked()) != 8 || len(r.input.Failed()) != 0 {
			t.Errorf("%d rejected, %d acked, %d failed", len(c.Rejected()), len(r.input.Acked()), len(r.input.Failed()))
		}
	})
	r.want("SELECT k FROM t ORDER BY k", "1", "3", "8")
}

func TestATableThatDoesNotFitIsAnOutage(t *testing.T) {
	for name, test := range map[string]struct{ columns, cause, repair string }{
		"a column is missing":  {"k UNIQUE", `no column for the field "v"`, "ALTER TABLE t ADD v"},
		"a column is required": {"k UNIQUE, v, extra NOT NULL", `column "extra" is NOT NULL`, "ALTER TABLE t DROP extra"},
		"the key has no index": {"k, v", `CREATE UNIQUE INDEX "t_key" ON "t" ("k")`, `CREATE UNIQUE INDEX "t_key" ON "t" ("k")`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{Table: "t", Key: []string{"k"}}, "k", "v")
			r.exec("CREATE TABLE t (" + test.columns + ")")
			r.input.Feed(tupleOf(1, "a"), tupleOf(2, "b"))
			r.run(func(c *topologytest.Cluster) {
				c.Advance(2 * time.Minute) // past the message time-out
				r.awaitOutage(c, test.cause)
				r.exec(test.repair)
				c.Wait()
				if len(r.input.Acked()) != 2 || len(r.input.Failed()) != 0 {
					t.Errorf("%d acked, %d failed", len(r.input.Acked()), len(r.input.Failed()))
				}
			})
			r.want("SELECT k || v FROM t", "1a", "2b")
		})
	}
}

func TestALockedDatabaseIsAnOutage(t *testing.T) {
	r := newRig(t, Options{Table: "t"}, "n")
	r.run(func(c *topologytest.Cluster) {
		other := r.open()
		defer other.Close()
		// SQLite waits for a lock on the real clock.
		_, err := databases.byPath[r.path].Exec("PRAGMA busy_timeout = 0")
		r.must(err)
		_, err = other.Exec("BEGIN IMMEDIATE")
		r.must(err)
		r.input.Feed(tupleOf(1), tupleOf(2), tupleOf(3))
		c.Advance(2 * time.Minute)
		r.awaitOutage(c, "locked")
		_, err = other.Exec("COMMIT")
		r.must(err)
		c.Wait()
	})
	r.want("SELECT n FROM t", "1", "2", "3")
}

func TestRowsDoNotFollowAFileThatIsGone(t *testing.T) {
	for name, remove := range map[string]func(path string) error{
		"removed":                 os.Remove,
		"removed with its folder": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		"renamed":                 func(path string) error { return os.Rename(path, path+".old") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{Table: "t"}, "n")
			r.run(func(c *topologytest.Cluster) {
				r.input.Feed(tupleOf(1))
				c.Wait()
				r.must(remove(r.path))
				r.input.Feed(tupleOf(2))
				c.Wait()
			})
			r.want("SELECT n FROM t", "2")
			if name == "renamed" {
				r.path += ".old"
				r.want("SELECT n FROM t", "1")
			}
		})
	}
}

func TestNamesAndValuesStayText(t *testing.T) {
	const table, key, text = `t"; DROP TABLE keep; --`, `a") VALUES (?); --`, "'); DROP TABLE keep; --\x00é"
	r := newRig(t, Options{Table: table, Key: []string{key}}, key, "select", "?1 :x")
	r.exec("CREATE TABLE keep (n)")
	r.input.Feed(tupleOf(1, "old", 0), tupleOf(1, text, 0))
	r.run(func(c *topologytest.Cluster) { c.Wait() })
	r.want("SELECT name FROM sqlite_schema WHERE type = 'table'", "keep", table)
	r.want(`SELECT name FROM pragma_table_info('t"; DROP TABLE keep; --')`, key, "select", "?1 :x")
	r.want(`SELECT CAST("select" AS BLOB) FROM "t""; DROP TABLE keep; --"`, text)
}

func TestInputThatIsEmptyStillMakesTheTable(t *testing.T) {
	r := newRig(t, Options{Table: "t"}, "n")
	r.input.End()
	r.run(func(c *topologytest.Cluster) { c.WaitEnded() })
	r.want("SELECT count(n) FROM t", "0")
}

func TestAReportOnlyShows(t *testing.T) {
	r := newRig(t, Options{Table: "t"}, "n")
	r.exec("CREATE TABLE t (n); INSERT INTO t VALUES (char(27) || '[2J' || char(10)), (NULL), (1e10)")
	var shown strings.Builder
	r.must(report(t.Context(), &shown, location{path: r.path}, "SELECT n FROM t"))
	if want := "n\n\\x1b[2J\\n\nNULL\n10000000000\n"; shown.String() != want {
		t.Errorf("got %q, want %q", &shown, want)
	}
	if err := report(t.Context(), &shown, location{path: r.path}, "DELETE FROM t"); err == nil {
		t.Error("a report could delete")
	}
	r.want("SELECT count(*) FROM t", "3")
}

func TestOnlyAReportsSyntaxIsCheckedBeforehand(t *testing.T) {
	for query, valid := range map[string]bool{
		"SELECT x FROM later;\n": true, "SELECT ';' FROM later": true, "-- why\nSELECT 1": true,
		"SELECT FROM t": false, "SELECT 'open": false, "SELECT (1": false,
	} {
		if err := checkSyntax(query); (err == nil) != valid {
			t.Errorf("%q: %v", query, err)
		}
	}
}
