package integration

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const pickyTopology = `name: picky
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}]
bolts:
  - {id: picky, command: [python3, picky.py], outputs: [line]}
  - {id: out, type: file, with: {path: "${ENV-DIR}/out.jsonl"}}
streams: [{from: lines, to: picky}, {from: picky, to: out}]
`

// writeLines names each line by what kind gives for its number, and returns the good ones as a sink writes them.
func writeLines(t *testing.T, path string, count int, kind func(n int) string) (good []string) {
	var text strings.Builder
	for n := range count {
		fmt.Fprintln(&text, kind(n), n)
		if kind(n) != "bad" && kind(n) != "fatal" {
			good = append(good, fmt.Sprintf(`{"line":"%s %d"}`, kind(n), n))
		}
	}
	writeFile(t, path, text.String())
	return good
}

func linesIn(path string) []string {
	content, _ := os.ReadFile(path) // it may not be there yet
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
}

func TestAScriptsBadLinesCostNoOthers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lines int
		bad   func(n int) bool
	}{
		"five in a row":       {205, func(n int) bool { return n >= 100 && n < 105 }},
		"a thousand in a row": {1200, func(n int) bool { return n >= 100 && n < 1100 }},
		"one in a hundred":    {10_000, func(n int) bool { return n%100 == 99 }},
		"ten at the end":      {110, func(n int) bool { return n >= 100 }},
		"three among 83":      {83, func(n int) bool { return n == 10 || n == 40 || n == 70 }},
	} {
		for _, guarantee := range []string{"exactly-once", "at-least-once"} {
			t.Run(name+" "+guarantee, func(t *testing.T) {
				f := scriptFolder(t, pickyTopology)
				good := writeLines(t, f.path("in.txt"), c.lines, func(n int) string { return map[bool]string{true: "bad", false: "good"}[c.bad(n)] })
				f.gale("run", "--data-dir", f.path("data"), "-c", "topology.guarantee="+guarantee).ok()
				if got := linesIn(f.path("out.jsonl")); !slices.Equal(got, good) {
					t.Errorf("%d lines were written, want the %d good ones in order", len(got), len(good))
				}
				if got := strings.Count(runGale(t, nil, "rejected", "picky", "--data-dir", f.path("data"), "--json").ok(), `"cause"`); got != c.lines-len(good) {
					t.Errorf("%d were rejected, want %d", got, c.lines-len(good))
				}
			})
		}
	}
}

func TestALineThatEndsAScriptIsSetAsideInATransaction(t *testing.T) {
	t.Parallel()
	f := scriptFolder(t, pickyTopology)
	good := writeLines(t, f.path("in.txt"), 20, func(n int) string { return map[bool]string{true: "fatal", false: "good"}[n == 5] })
	f.gale("run").ok()
	if got := linesIn(f.path("out.jsonl")); !slices.Equal(got, good) {
		t.Errorf("it wrote %s", got)
	}
}

func TestOutputGoesOnWhenAScriptTurnsSlow(t *testing.T) {
	t.Parallel()
	const fast = 30_000
	f := scriptFolder(t, pickyTopology)
	all := writeLines(t, f.path("in.txt"), fast+5000, func(n int) string { return map[bool]string{true: "good", false: "slow"}[n < fast] })
	for _, slow := range []int{3, 6} {
		run := f.startQuietly("--data-dir", f.path("data"))
		eventually(t, func() error {
			if got := len(linesIn(f.path("out.jsonl"))); got < fast+slow {
				return fmt.Errorf("%d lines were written", got)
			}
			return nil
		})
		check(t, run.Process.Kill())
		_ = run.Wait()
		if got := linesIn(f.path("out.jsonl")); !slices.Equal(got, all[:len(got)]) {
			t.Fatalf("the %d lines are not the first of the input", len(got))
		}
	}
}

// startQuietly is start for a topology that prints nothing.
func (f localFolder) startQuietly(args ...string) *exec.Cmd {
	cmd := galeCommand(f.t.Context(), f.t, f.env, append([]string{"run", f.file}, args...)...)
	check(f.t, cmd.Start())
	return cmd
}

func queryCount(t *testing.T, path, query string) (count int, err error) {
	db, err := sql.Open("sqlite", "file:"+path+"?mode=ro")
	check(t, err)
	defer db.Close()
	return count, db.QueryRow(query).Scan(&count)
}

func TestParallelismDoesNotReorderAKeysUpdates(t *testing.T) {
	t.Parallel()
	for _, guarantee := range []string{"exactly-once", "at-least-once"} {
		f := scriptFolder(t, `name: updates
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}]
bolts:
  - {id: picky, command: [python3, picky.py], outputs: [line], parallelism: 3}
  - {id: parse, type: parse, parallelism: 2, with: {format: json, fields: [id, version]}}
  - {id: table, type: sql, with: {url: "sqlite:${ENV-DIR}/out.db", table: things, key: [id]}}
streams: [{from: lines, to: picky}, {from: picky, to: parse}, {from: parse, to: table}]
`)
		var text strings.Builder
		for n := range 50_000 {
			fmt.Fprintf(&text, `{"id":%d,"version":%d}`+"\n", n/500*100+n%100, n%500/100)
		}
		writeFile(t, f.path("in.txt"), text.String())
		f.gale("run", "-c", "topology.workers=2", "-c", "topology.guarantee="+guarantee).ok()
		if latest, err := queryCount(t, f.path("out.db"), "SELECT count(*) FROM things WHERE version = 4"); latest != 10_000 {
			t.Errorf("%s: %d of 10,000 rows have their last version (%v)", guarantee, latest, err)
		}
	}
}

func TestASlowSinkRepeatsOnlyItsLastFewPostsAfterAKill(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	posts, distinct := 0, map[string]bool{}
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		time.Sleep(50 * time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		posts, distinct[string(body)] = posts+1, true
	}))
	defer hook.Close()
	f := newLocalFolder(t, `name: slow
config: {topology.guarantee: exactly-once}
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}]
bolts: [{id: hook, type: http, with: {url: "`+hook.URL+`"}}]
streams: [{from: lines, to: hook}]
`)
	writeFile(t, f.path("in.txt"), numberedLines(150))
	run := f.startQuietly("--data-dir", f.path("data"))
	eventually(t, func() error {
		mu.Lock()
		defer mu.Unlock()
		if posts < 100 {
			return fmt.Errorf("there were %d posts", posts)
		}
		return nil
	})
	check(t, run.Process.Kill())
	_ = run.Wait()
	f.gale("run", "--data-dir", f.path("data")).ok()
	mu.Lock()
	defer mu.Unlock()
	if t.Log(posts-len(distinct), "posts were repeated"); len(distinct) != 150 || posts > 200 {
		t.Errorf("%d posts had %d of the 150 lines", posts, len(distinct))
	}
}

func TestADeadSinkDoesNotStopItsNeighbour(t *testing.T) {
	t.Parallel()
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) }))
	defer hook.Close()
	f := newLocalFolder(t, `name: two
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"], follow: true}}]
bolts:
  - {id: table, type: sql, with: {url: "sqlite:${ENV-DIR}/out.db", table: lines}}
  - {id: hook, type: http, with: {url: "`+hook.URL+`"}}
streams: [{from: lines, to: table}, {from: lines, to: hook}]
`)
	writeFile(t, f.path("in.txt"), "")
	run := f.startQuietly()
	defer run.Wait()         //nolint:errcheck // it is killed
	defer run.Process.Kill() //nolint:errcheck // as above
	for round := 1; round <= 8; round++ {
		appendTo(t, f.path("in.txt"), numberedLines(25))
		eventually(t, func() error {
			if rows, err := queryCount(t, f.path("out.db"), "SELECT count(*) FROM lines"); rows != 25*round {
				return fmt.Errorf("the table has %d rows: %w", rows, err)
			}
			return nil
		})
	}
}
