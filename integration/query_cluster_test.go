package integration

import (
	"database/sql"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAQueryMatchesCellsWithTheIntegersOfJSON(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	got := runGale(t, nil, "run", writeFile(t, filepath.Join(dir, "t.yaml"), fmt.Sprintf(`
spouts:
  - {id: csv, type: file, with: {paths: '%s'}}
  - {id: json, type: file, with: {paths: '%s'}}
bolts:
  - {id: a, type: parse, with: {format: csv, fields: [id]}}
  - {id: b, type: parse, with: {format: json, fields: [id]}}
  - {id: q, type: query, with: {sql: "select id from a union select id from b"}}
  - {id: print, type: print}
streams: [{from: csv, to: a}, {from: json, to: b}, {from: a, to: q}, {from: b, to: q}, {from: q, to: print}]`,
		writeFile(t, filepath.Join(dir, "a.csv"), "id\n1\n2\n03\n"), writeFile(t, filepath.Join(dir, "b.json"), `{"id":1}`+"\n"+`{"id":"2"}`+"\n"+`{"id":4}`+"\n"))))
	check(t, got.err)
	rows := slices.DeleteFunc(strings.Fields(got.stdout), func(word string) bool { return word[0] != '{' })
	if slices.Sort(rows); strings.Join(rows, "") != `{"id":"03"}{"id":"1"}{"id":"2"}{"id":"4"}` {
		t.Errorf("the union has %v", rows)
	}
}

func TestAQueryOverUntidyFilesKeepsATableExact(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	writeFile(t, p.path("sales.csv"), "\ufeffShop;Amount;Sold At\r\n")
	writeFile(t, p.path("shops.csv"), "id,region\n1,north\n2,south\n")
	version := func(total string) string {
		return writeFile(t, filepath.Join(t.TempDir(), "regions.yaml"), fmt.Sprintf(`
spouts:
  - {id: lines, type: file, with: {paths: '%s'}}
  - {id: shops, type: watched-file, with: {path: '%s', key: id, fields: region}}
bolts:
  - {id: sales, type: parse, with: {format: csv, fields: [Shop, Amount, Sold At]}}
  - id: totals
    type: query
    parallelism: 2
    with:
      sql: |
        SELECT coalesce(s.region, 'none') AS region, %s AS cents
        FROM sales LEFT JOIN shops s ON s.id = shop
        WHERE "Sold At" >= date '2026-03-01'
        GROUP BY 1
  - {id: store, type: sql, with: {url: 'sqlite:%s', table: totals, key: region}}
streams: [{from: lines, to: sales}, {from: sales, to: totals}, {from: shops, to: totals}, {from: totals, to: store}]`, p.path("sales.csv"), p.path("shops.csv"), total, p.path("totals.db")))
	}
	db, err := sql.Open("sqlite", p.path("totals.db"))
	check(t, err)
	defer db.Close()
	want := map[string]int{}
	feed := func() {
		var lines strings.Builder
		for n := range 3000 {
			fmt.Fprintf(&lines, "%d;%d,%02d;%02d.%02d.2026 10:00\r\n\r\n", 1+n%3, n/100, n%100, 1+n%28, 2+n%2)
			if n%2 == 1 {
				want[[]string{"north", "south", "none"}[n%3]] += n
			}
		}
		appendTo(t, p.path("sales.csv"), lines.String()+"1;;02.03.2026 10:00\r\n")
	}
	exact := func() error {
		got := map[string]int{}
		for region := range want {
			var cents int
			err = db.QueryRow("select cents from totals where region = ?", region).Scan(&cents)
			got[region] = cents
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("the table has %v, and should have %v (%w)", got, want, err)
		}
		return nil
	}
	p.gale("apply", version("(sum(amount) * 100)::int")).ok()
	p.names = []string{"regions"}
	feed()
	eventually(t, exact)
	appendTo(t, p.path("sales.csv"), "2;plenty;02.03.2026 10:00\r\n")
	feed()
	p.killWorkers()
	eventually(t, exact)
	p.gale("rejected", "regions").ok(`invalid input syntax for type numeric: "plenty"`)
	p.gale("apply", version("sum(amount * 100)::int")).fails(`"totals"`, "--drop-state")
	p.gale("apply", version("round(100 * sum(amount))::int"), "--no-trial").ok()
	p.gale("rebalance", "regions", "-e", "totals=3").ok()
	feed()
	eventually(t, exact)
}
