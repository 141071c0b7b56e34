package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestUnderTheAckerADeadSinksBacklogOutlivesAKill(t *testing.T) {
	t.Parallel()
	const lines = 3000
	var mended atomic.Bool
	var mu sync.Mutex
	posted := map[string]bool{}
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !mended.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		posted[string(body)] = true
	}))
	defer hook.Close()
	f := newLocalFolder(t, `name: two
config: {topology.guarantee: at-least-once}
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}]
bolts:
  - {id: table, type: sql, with: {url: "sqlite:${ENV-DIR}/out.db", table: lines}}
  - {id: hook, type: http, with: {url: "`+hook.URL+`"}}
streams: [{from: lines, to: table}, {from: lines, to: hook}]
`)
	writeFile(t, f.path("in.txt"), numberedLines(lines))
	run := f.startQuietly("--data-dir", f.path("data"))
	eventually(t, func() error {
		if rows, err := queryCount(t, f.path("out.db"), "SELECT count(*) FROM lines"); rows != lines {
			return fmt.Errorf("the table has %d rows: %w", rows, err)
		}
		return nil
	})
	check(t, run.Process.Kill())
	_ = run.Wait()
	mended.Store(true)
	f.gale("run", "--data-dir", f.path("data")).ok()
	rejected, _ := os.ReadFile(f.path("data/rejected.jsonl")) // there should be none
	mu.Lock()
	defer mu.Unlock()
	if len(posted) != lines || len(rejected) > 0 {
		t.Errorf("%d of %d lines were posted, and %d rejected", len(posted), lines, strings.Count(string(rejected), "\n"))
	}
}

func TestAWatermarkNamesTheSlowBoltThatHoldsItBack(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	p.feedFile(3000)
	writeFile(t, p.path("slow/slow.py"), "import storm, time\nclass Slow(storm.BasicBolt):\n    def process(self, tup):\n        time.sleep(0.1)\n        storm.emit([1800000000 + int(tup.values[0])])\nSlow().run()\n")
	p.submit("slow", fmt.Sprintf(`
spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts:
  - {id: crawl, command: [python3, slow.py], outputs: [at], stateless: true}
  - {id: window, type: window, with: {size: 10s, time: at, lag: 0s, fields: {n: count()}}}
streams: [{from: lines, to: crawl}, {from: crawl, to: window}]`, p.path("in.log")))
	awaitStatusText(p, "slow", `It waits for bolt "crawl", which has a backlog of`)
	if crawl := componentOf(p.status("slow"), "crawl"); crawl.P50 < 50*time.Millisecond {
		t.Errorf("a script that sleeps for 100 ms has the median %s", crawl.P50)
	}
}
