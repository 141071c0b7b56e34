package integration

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestASwapChangesAggregatesAndKeepsOpenWindows(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	version := func(clock, fields string) string {
		yaml := fmt.Sprintf("spouts: [{id: lines, type: file, with: {paths: [%q]}}]\nbolts:\n  - {id: parse, type: parse, with: {format: json, fields: [t, n]}}\n", p.path("in.log"))
		streams := "streams:\n  - {from: lines, to: parse}\n"
		for _, bolt := range [][3]string{
			{"tumbling", "window", "size: 1m, " + clock}, {"sliding", "window", "size: 2m, slide: 1m, " + clock}, {"sessions", "window", "gap: 30s, " + clock}, {"totals", "aggregate", "by: []"},
		} {
			yaml += fmt.Sprintf("  - {id: %s, type: %s, with: {%s, fields: {%s}}}\n", bolt[0], bolt[1], bolt[2], fields)
			yaml += fmt.Sprintf("  - {id: %s-kept, type: filter, with: {where: total > 0}}\n", bolt[0])
			yaml += fmt.Sprintf("  - {id: %s-out, type: sql, with: {url: 'sqlite:%s', table: %[1]s}}\n", bolt[0], p.path("out.db"))
			streams += fmt.Sprintf("  - {from: parse, to: %[1]s}\n  - {from: %[1]s, to: %[1]s-kept}\n  - {from: %[1]s-kept, to: %[1]s-out}\n", bolt[0])
		}
		return yaml + streams
	}
	feed := func(secondsAndValues ...int) {
		var lines strings.Builder
		for pair := range slices.Chunk(secondsAndValues, 2) {
			fmt.Fprintf(&lines, "{\"t\":%d,\"n\":%d}\n", 1_500_000_000+pair[0], pair[1])
		}
		appendTo(t, p.path("in.log"), lines.String())
	}
	db, err := sql.Open("sqlite", "file:"+p.path("out.db")+"?_pragma=busy_timeout(10000)")
	check(t, err)
	defer db.Close()
	await := func(table, columns, want string) {
		t.Helper()
		eventually(t, func() error {
			var got string
			query := fmt.Sprintf("SELECT coalesce(group_concat(json_array(%s), '' ORDER BY total), '') FROM %s", columns, table)
			if err := db.QueryRow(query).Scan(&got); err != nil || got == want {
				return err
			}
			return fmt.Errorf("%s has %s, want %s", table, got, want)
		})
	}
	swap := func(clock, fields string) result {
		return p.gale("swap", "sums", writeFile(t, p.path("sums/topology.yaml"), version(clock, fields)))
	}

	p.submit("sums", version("time: t, lag: 0s", "most: max(n), total: sum(n), mid: median(n)"))
	feed(0, 1, 10, 2, 70, 4)
	await("tumbling", "total, most", "[3,2]")
	await("totals", "total, most", "[7,4]")

	for _, table := range []string{"tumbling", "sliding", "sessions", "totals"} {
		await(table, "total > 0", "[1]")
		_, err := db.Exec(fmt.Sprintf("ALTER TABLE %s ADD hits; ALTER TABLE %[1]s ADD top", table))
		check(t, err)
	}
	said := swap("time: t, lag: 1s, idle: never", `top: "percentile(n, 100)", hits: count(), total: sum(n), mid: median(n)`).
		ok(`In sliding, the new aggregate "hits" is null in the windows that already have tuples.`, `In totals, the new aggregate "hits" leaves out the tuples so far`)
	if strings.Contains(said, `"top"`) {
		t.Errorf("a percentile of values that were kept is said not to cover them:\n%s", said)
	}
	feed(80, 8, 130, 16, 20, 32, 135, 64, 400, 128) // the third is for windows that have closed
	await("tumbling", "total, hits, CAST(top AS INT)", "[12,null,8][35,null,32][80,2,64]")
	await("sliding", "total, hits", "[35,null][47,null][80,2][92,null]")
	await("sessions", "total, hits", "[12,null][35,null][80,2]")
	await("totals", "total, hits", "[255,5]")

	swap("time: t, lag: 0s", "total: sum(n), hits: count(), most: max(n)").ok(`"most" is null`) // what it had before is out of date
	feed(410, 256, 140, 512, 700, 1024)
	await("tumbling", "total, hits, most", "[12,null,null][35,null,null][384,2,null][592,3,null]")
	await("totals", "total, hits, most", "[2047,8,1024]")
	expectRejectedBy(t, p.rejected("sums"))
}
