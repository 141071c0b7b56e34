package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestASwapThatWouldDropOwedOutputLeavesTheOldVersionRunning(t *testing.T) {
	t.Parallel()
	const answering, gone, silent = 0, 1, 2
	var mode, posts, held atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // only the count matters
		if mode.Load() == silent {
			held.Add(1)
		}
		for mode.Load() == silent && r.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		if mode.Load() == gone {
			w.WriteHeader(http.StatusGone)
		} else {
			posts.Add(1)
		}
	}))
	t.Cleanup(web.Close)
	p := newPipeline(t)
	version := func(bolt, stream string) string {
		return fmt.Sprintf(`spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts: [{id: out, type: file, with: {path: '%s'}}%s]
streams: [{from: lines, to: out}%s]`, p.path("in.log"), p.path("out.jsonl"), bolt, stream)
	}
	hooked := version(fmt.Sprintf(", {id: hook, type: http, with: {url: '%s'}}", web.URL), ", {from: lines, to: hook}")
	swap := func(yaml string, args ...string) result {
		return p.gale(append([]string{"swap", "hooks", writeFile(t, p.path("hooks/topology.yaml"), yaml)}, args...)...)
	}
	await := func(count *atomic.Int32, want int32) {
		t.Helper()
		eventually(t, func() error {
			if got := count.Load(); got < want {
				return fmt.Errorf("the hook has had %d requests, want %d", got, want)
			}
			return nil
		})
	}
	p.submit("hooks", hooked)
	first := p.status("hooks").Run
	expectRefusal := func(r result) {
		t.Helper()
		r.fails(`"hook" has committed output`, "--drop-state")
		if s := p.status("hooks"); s.Run != first || s.Status != "active" || s.Next != nil {
			t.Fatalf("the refusal left %+v", s)
		}
	}

	// A hook that only hangs has reported no trouble, so the swap finds out when its wait is over.
	mode.Store(silent)
	p.feedMore(1)
	await(&held, 1)
	expectRefusal(swap(version("", ""), "-w", "0.5"))
	mode.Store(answering)
	p.feedMore(4)
	await(&posts, 5)
	p.awaitWritten(5)

	mode.Store(gone)
	p.feedMore(5)
	awaitText(t, func() string { return p.gale("status", "hooks").ok() }, "410")
	expectRefusal(swap(version("", ""), "-w", "3600"))
	swap(version("", ""), "--drop-state", "-w", "0").ok()
	p.feedMore(5)
	p.awaitWritten(15)

	// A hook that works can be dropped with no flag.
	mode.Store(answering)
	swap(hooked).ok()
	before := posts.Load()
	p.feedMore(5)
	await(&posts, before+1)
	swap(version("", "")).ok("no tuple left in flight")
	p.awaitWritten(20)
}

func TestSubmitAndStatusNameBoltsWhoseMemoryIsOutsideTheGuarantee(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	file := writeFile(t, p.path("counts/topology.yaml"), fmt.Sprintf(`spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts:
  - {id: words, type: map, with: {fields: {word: line}}}
  - {id: managed, type: count, with: {by: [word]}}
  - {id: plain, className: org.apache.storm.testing.TestWordCounter}
  - {id: out, type: file, with: {path: '%s'}}
streams: [{from: lines, to: words}, {from: words, to: managed}, {from: words, to: plain}, {from: managed, to: out}]`, p.path("in.log"), p.path("out.jsonl")))
	const says = "own memory is outside the guarantee"
	p.gale("submit", file, "--name", "counts").ok("exactly-once", says, "plain")
	p.gale("status", "counts").ok(says)
	if named := p.status("counts").OutsideGuarantee; !slices.Equal(named, []string{"plain"}) {
		t.Errorf("it names %q", named)
	}
	if _, acked := submitTest(p.node, "numbers", "-c", "count=1"); strings.Contains(acked.ok("at-least-once"), says) {
		t.Errorf("with no transactions it says: %s", acked.stdout)
	}
}

func TestDroppedOutputIsNotWrittenWhenItsBoltComesBack(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	var taken sync.Map
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut body is not one that the test waits for
		if down.Load() {
			w.WriteHeader(http.StatusGone)
		} else {
			taken.Store(string(body), true)
		}
	}))
	t.Cleanup(web.Close)
	p := newPipeline(t)
	version := func(bolt, stream string) string {
		return fmt.Sprintf(`spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts: [{id: out, type: file, with: {path: '%s'}}%s]
streams: [{from: lines, to: out}%s]`, p.path("in.log"), p.path("out.jsonl"), bolt, stream)
	}
	plain, hooked := version("", ""), version(fmt.Sprintf(", {id: hook, type: http, with: {url: '%s'}}", web.URL), ", {from: lines, to: hook}")
	swap := func(yaml string, args ...string) {
		t.Helper()
		p.gale(append([]string{"swap", "hooks", writeFile(t, p.path("hooks/topology.yaml"), yaml), "-w", "0"}, args...)...).ok()
	}
	fed := 0
	feed := func() {
		t.Helper()
		fed++
		p.feedMore(1)
		p.awaitWritten(fed)
	}

	down.Store(true)
	p.submit("hooks", hooked)
	feed()
	// The bolt comes back first after a commit without it, and then with none between.
	for _, commitBetween := range []bool{true, false} {
		swap(plain, "--drop-state")
		if commitBetween {
			feed()
		}
		swap(hooked)
		feed()
		swap(hooked) // which reads what is owed from the store
	}
	down.Store(false)
	p.gale("kill", "hooks").ok("no tuple left in flight")
	var bodies []string
	taken.Range(func(body, _ any) bool { bodies = append(bodies, body.(string)); return true })
	if last := fmt.Sprintf(`"line":"%d"`, fed-1); len(bodies) != 1 || strings.Count(bodies[0], "\n") != 1 || !strings.Contains(bodies[0], last) {
		t.Errorf("the hook got %q, want only the last line", bodies)
	}
}

func TestDroppedInputsAreNotProcessedWhenTheirBoltComesBack(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	writeFile(t, p.path("gated/gate.py"), fmt.Sprintf(`import os, storm
class Gate(storm.Bolt):
    def process(self, tup):
        if not os.path.exists(%q):
            return storm.fail(tup)
        storm.emit([tup.values[0]], anchors=[tup])
        storm.ack(tup)
Gate().run()
`, p.path("open")))
	version := func(bolts, streams string) string {
		return fmt.Sprintf(`spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts: [{id: out, type: file, with: {path: '%s'}}%s]
streams: [{from: lines, to: out}%s]`, p.path("in.log"), p.path("out.jsonl"), bolts, streams)
	}
	gated := version(fmt.Sprintf(", {id: gate, command: [python3, gate.py], outputs: [line]}, {id: passed, type: file, with: {path: '%s'}}", p.path("passed.jsonl")),
		", {from: lines, to: gate}, {from: gate, to: passed}")
	swap := func(yaml string, args ...string) {
		t.Helper()
		p.gale(append([]string{"swap", "gated", writeFile(t, p.path("gated/topology.yaml"), yaml), "-w", "0"}, args...)...).ok()
	}
	// Five lines that fail make an outage, so they wait and are not set aside.
	p.submit("gated", gated)
	p.feedMore(5)
	p.awaitWritten(5)
	swap(version("", ""), "--drop-state")
	swap(gated)
	p.feedMore(5)
	p.awaitWritten(10)
	swap(gated) // which reads the waiting inputs from the store
	writeFile(t, p.path("open"), "")
	p.gale("kill", "gated").ok("no tuple left in flight")
	passed, err := os.ReadFile(p.path("passed.jsonl"))
	check(t, err)
	lines := strings.Fields(string(passed))
	slices.Sort(lines)
	if got, want := strings.Join(lines, ""), `{"line":"5"}{"line":"6"}{"line":"7"}{"line":"8"}{"line":"9"}`; got != want {
		t.Errorf("the gate passed %s, want %s", got, want)
	}
}
