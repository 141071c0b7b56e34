package integration

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

const hitsByStatus = `
name: hits
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/*.log"]}}]
bolts:
  - {id: parse, type: parse, parallelism: 2, with: {format: combined}}
  - {id: hits, type: window, parallelism: 3, with: {size: 10s, time: time, lag: 60s, by: [status], fields: {hits: count()}}}
  - {id: print, type: print}
streams: [{from: lines, to: parse}, {from: parse, to: hits}, {from: hits, to: print}]
`

const logTime = "02/Jan/2006:15:04:05 -0700"

func countHitsPlainly(log string) map[[2]int64]int {
	hits := map[[2]int64]int{}
	for _, m := range regexp.MustCompile(`(?m)\[(.*?)\] ".*?" (\d+) \S+ ".*" ".*"$`).FindAllStringSubmatch(log, -1) {
		at, _ := time.Parse(logTime, m[1])
		var status int64
		_, _ = fmt.Sscan(m[2], &status)
		hits[[2]int64{at.Unix() / 10 * 10, status}]++
	}
	return hits
}

func TestEventTimeWindowsOverLogsMatchAPlainCount(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	generate := func(from int64) string {
		var log strings.Builder
		for n := range int64(20_000) {
			at := time.Unix(from+n/4-random.Int64N(60), 0).Format(logTime)
			fmt.Fprintf(&log, "192.0.2.1 - - [%s] \"GET / HTTP/1.1\" %d 1 \"-\" \"-\"\n", at, 200+100*random.IntN(3))
		}
		return log.String()
	}
	// The file that is read first has the later times.
	cases := map[string][]string{"generated": {generate(1_700_004_000), generate(1_700_000_000)}}
	if packed, err := os.ReadFile(filepath.Join("..", "..", "shared", "data", "access.log.gz")); err == nil {
		reader, err := gzip.NewReader(bytes.NewReader(packed))
		check(t, err)
		log, err := io.ReadAll(reader)
		check(t, err)
		cases["real"] = []string{string(log)}
	}
	for name, logs := range cases {
		f := newLocalFolder(t, hitsByStatus)
		for i, log := range logs {
			writeFile(t, f.path(fmt.Sprint(i, ".log")), log)
		}
		got := map[[2]int64]int{}
		for _, w := range printedTuples[struct {
			Start  time.Time
			Status int64
			Hits   int
		}](t, f.gale("run", "-c", "topology.workers=2").ok()) {
			got[[2]int64{w.Start.Unix(), w.Status}] = w.Hits
		}
		if wanted := countHitsPlainly(strings.Join(logs, "")); len(wanted) < 100 || !maps.Equal(got, wanted) {
			t.Errorf("%s: got %d windows, want %d, or their counts differ", name, len(got), len(wanted))
		}
	}
}

const runningCounts = `
name: counts
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}]
bolts:
  - {id: count, type: count, parallelism: 2, with: {by: [line]}}
  - {id: table, type: sql, with: {url: "sqlite:${ENV-DIR}/out.db", table: counts}}
  - {id: file, type: file, parallelism: 2, with: {path: "${ENV-DIR}/out.jsonl"}}
  - {id: print, type: print}
streams: [{from: lines, to: count}, {from: count, to: table}, {from: count, to: file}, {from: count, to: print}]
`

func TestALocalRunThatIsKilledAgainAndAgainWritesEachRowOnce(t *testing.T) {
	t.Parallel()
	const rounds, perRound = 4, 3000
	f := newLocalFolder(t, runningCounts)
	writeFile(t, f.path("in.txt"), "")
	for range rounds {
		appendTo(t, f.path("in.txt"), strings.Repeat("a\nb\nc\n", perRound/3))
		cmd, _, _ := f.start("--data-dir", f.path("data")) // it has committed, and sinks are writing
		check(t, cmd.Process.Kill())
		_ = cmd.Wait()
	}
	f.gale("run", "--data-dir", f.path("data"), "--nodes", "2").ok()
	db, err := sql.Open("sqlite", f.path("out.db"))
	check(t, err)
	defer db.Close()
	var rows, distinct, highest int
	check(t, db.QueryRow(`SELECT count(*), count(DISTINCT line || count), max(count) FROM counts`).Scan(&rows, &distinct, &highest))
	written, err := os.ReadFile(f.path("out.jsonl"))
	check(t, err)
	lines := map[string]bool{}
	for line := range strings.Lines(string(written)) {
		lines[line] = true
	}
	const total = rounds * perRound
	if got := [...]int{rows, distinct, 3 * highest, bytes.Count(written, []byte("\n")), len(lines)}; got != [...]int{total, total, total, total, total} {
		t.Errorf("rows, distinct rows, three times the highest count, lines and distinct lines are %v, want %d", got, total)
	}

	f.gale("run").fails("has filled table", "append: true")
	writeFile(t, f.file, strings.Replace(runningCounts, "id: count, type: count, parallelism: 2, with: {by: [line]}", "id: count, type: count, with: {by: [line, file]}", 1))
	f.gale("run", "--data-dir", f.path("data")).fails("kept its state by [line]", "--drop-state")
}
