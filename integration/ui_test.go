package integration

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const markup = `<img src=x onerror=alert(1)><b id=injected>`

func card(title string) string { return fmt.Sprintf("[aria-label=%q]", title) }

func TestUIShowsAKnownInputAndActs(t *testing.T) {
	t.Parallel()
	c, b := startCluster(t, 2), newChromium(t)
	n := c.nodes[1]
	_, submitted := submitTest(c.nodes[0], "watched", "-c", "count=200", "-c", "topology.message.timeout.secs=600")
	submitted.ok()
	b.signIn(n.gale("ui").ok())
	b.sees(card("Nodes"), c.nodes[0].address+" alive", n.address+" alive", "leader")
	b.expectTidy("Cluster")
	b.press("a", n.address)
	b.sees(card("Workers"), "watched", "running")
	b.expectTidy("Node " + n.address)

	b.press("a", "watched")
	b.sees(card("Spouts"), "numbers 3 201 201 200 1 0")
	b.sees(card("Bolts"), "check 3 201 196 196 196 1 4", "slow 2 196 196 392 196 0 0", "sink 2 392 0 0 392 0 0")
	b.sees("#failures", "1 failed, 4 rejected", "check", `{"n":`)
	b.counts(".edge", 4)
	b.counts(".chart canvas", 4)
	b.counts(".box", 5)
	b.expectTidy("watched")
	b.types("sys", " ")
	b.sees(card("Bolts"), "__acker")
	b.press("button", "1 day")
	b.sees(card("Spouts"), "1 day", "numbers 3 201 201 200 1 0")
	b.await("location.search", "window=1d", "sys=true")
	b.do(chromedp.EmulateViewport(380, 800))
	b.expectTidy("watched")
	b.press("button", "Theme")
	b.await("getComputedStyle(document.body).backgroundColor", "rgb(13, 17, 23)")

	b.press(".box[data-id=check]", "")
	b.sees(card("Errors"), "panic: eleven", `{"n":11}`)
	b.sees(card("Causes of rejection"), "unlucky")
	b.press("summary", "Stack")
	b.sees(card("Errors"), "(*checker).Process")
	b.sees(card("Its own metrics"), "seen counter 200")
	b.counts(card("Tasks")+" tbody tr", 3)
	b.expectTidy("check · watched")
	b.open("http://" + n.address + "/topologies/watched/components/chek")
	b.sees("[role=alert]", `no component "chek"`)

	b.open("http://" + n.address + "/topologies/watched/workers")
	downloads := t.TempDir()
	_, err := chromedp.Call(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads})
	check(t, err)
	b.types("kind", "h")
	b.press("button", "Download")
	awaitText(t, func() string {
		profile, _ := os.ReadFile(filepath.Join(downloads, "watched.1.heap.pprof"))
		return fmt.Sprintf("starts %.2x", profile)
	}, "starts 1f8b")
	b.expectTidy("Workers · watched")

	b.press("button", "Deactivate")
	b.sees(".title .pill", "inactive")
	b.hasFocus("button", "Deactivate")
	b.press("button", "Activate")
	b.sees(".title .pill.good", "active")
	b.press("button", "Rebalance")
	b.types("executors.check", "0"+kb.Backspace+"2")
	b.types("workers", "1"+kb.Enter)
	b.sees(card("Operations"), "Rebalanced.")
	b.sees(".title", "on 1 worker")
	b.hasFocus("button", "Rebalance")
	b.press("a", "Overview")
	b.press(".box[data-id=check]", "")
	b.sees(".title", "2 executors")
	b.press("a", "watched")
	b.press("button", "Kill")
	b.press("dialog button", "Cancel")
	b.counts("dialog", 0)
	b.press("button", "Kill")
	b.press("dialog button", "Kill")
	b.sees("main", "Nothing is running")
	b.sees(card("Operations"), "Killed.")
	c.expectNothingRunning()

	n.crash()
	b.sees("#link", "Unreachable")
	b.sees(".outage", "The node does not answer", "These figures are from")
	n.start(nil)
	b.sees("#link", "Live")

	n.crash()
	b.press("button", "Sign out")
	if text := b.sees("body", "You have signed out"); strings.Contains(text, n.address) || strings.Contains(text, "watched") {
		t.Errorf("after signing out the page has: %s", text)
	}
	n.start(nil)
	n.awaitReady()
	b.open("http://" + n.address)
	b.sees("main", "Sign in to gale")
}

func TestUIMarksTheSlowBoltAndKeepsMarkupAsText(t *testing.T) {
	t.Parallel()
	n, b := startCluster(t, 1).nodes[0], newChromium(t)
	_, submitted := submitTest(n, "markup", "-c", "topology.message.timeout.secs=600")
	submitted.ok()
	b.signIn(n.gale("ui").ok())
	showsText := func(title, selector string, wanted ...string) {
		t.Helper()
		b.sees(selector, append(wanted, markup)...)
		b.counts("#injected, main img", 0)
		b.expectTidy(title)
	}
	b.press("a", "markup")
	b.sees("#bottleneck strong", "mark")
	b.sees("#pace", "At its limit")
	b.counts(".bottleneck[data-id=mark]", 1)
	b.counts(".bottleneck", 1)
	b.await(`parseFloat(document.querySelector('[data-edge="mark>judge"] .name').textContent) > 0`, "true")
	showsText("markup", "#failures", "1 rejected")
	b.press("#failures a", "judge")
	showsText("judge · markup", card("Causes of rejection"))
	b.press("a", "markup")
	b.press("td a", "many")
	b.sees(card("Tasks"), "50 of 1,000")
	b.press("button", "Show more")
	b.counts(card("Tasks")+" tbody tr", 200)

	b.press("a", "markup")
	b.press("a", "Logs")
	b.types("match", "onerror"+kb.Enter)
	b.counts(".row", 1)
	showsText("Logs · markup", card("Logs"))
	b.press("a", "Tap")
	b.types("component", "mar")
	b.types("where", "txet~img"+kb.Enter)
	b.sees("[role=alert]", "txet")
	b.types("where", strings.Repeat(kb.Backspace, 8)+"text~img && large>5"+kb.Enter)
	showsText("Tap · markup", card("Tuples"), "large=9007199254740993")
	b.press("button", "Stop")
	b.counts(".card .dot", 0)
	b.press("a", "Trace")
	b.press("button", "Start")
	b.sees(card("Trees"), "from numbers", "mark task", "judge task", "acked")
	b.expectTidy("Trace · markup")
	b.press("a", "Rejected")
	showsText("Rejected · markup", card("Rejected tuples"), "1 to 1 of 1", "9007199254740993")
	b.press("button", "Resend all")
	b.sees("main", "1 of 1 rejected tuple went through", "No tuple is set aside")

	b.signIn(n.gale("ui", "--role", "metrics").ok())
	b.press("a", "markup")
	b.sees("#failures", "1 rejected", "Errors are not shown")
	for _, path := range []string{"figures", "figures/judge"} {
		answer := b.await(`fetch("/api/v1/topologies/markup/`+path+`", {headers: {"Gale-Session-Key": localStorage.getItem("key")}}).then(r => r.text())`, `"rejected":1`)
		if strings.Contains(answer, "onerror") {
			t.Errorf("a metrics session sees data in %s", path)
		}
	}
}

const knobbedTopology = `
name: tally
spouts:
  - {id: lines, type: file, with: {paths: "${ENV-DIR}/words", follow: true}}
  - {id: settings, type: knobs, with: {defaults: {wind: calm}}}
bolts:
  - {id: count, type: count, with: {by: [line]}}
  - {id: find, type: lookup, with: {key: line, fields: value}}
streams:
  - {from: lines, to: count}
  - {from: lines, to: find}
  - {from: settings, to: find}
`

func TestUISignInAndRoles(t *testing.T) {
	t.Parallel()
	c, b := startCluster(t, 1), newChromium(t)
	n, f := c.nodes[0], newLocalFolder(t, knobbedTopology)
	writeFile(t, f.path("words"), "wind\nrain\nwind\n")
	runGale(t, append(f.env, "GALE_DATA_DIR="+n.dir), "submit", f.file).ok()
	site := "http://" + n.address
	b.open(site + "/topologies/tally/workers?window=3h")
	b.sees("main", "Sign in to gale", "gale ui")
	for _, path := range []string{"/", "/static/app.js", "/api/v1/session", "/signin/../static/app.js"} {
		if status := n.get(path, ""); status != http.StatusUnauthorized && status != http.StatusNotFound {
			t.Errorf("%s with no token is %d", path, status)
		}
	}
	link := n.gale("ui").ok(site + "/signin#")
	b.open(link)
	b.sees(card("Workers"), "running")
	b.await("location.href", "/topologies/tally/workers?window=3h")
	b.await(`"[" + document.cookie + "]"`, "[]")
	b.open(link)
	b.sees("[role=alert]", "has been used")

	b.open(site + "/topologies/tally/knobs")
	b.types("value", "gusty"+kb.Enter)
	b.sees(card("Knobs"), "wind gusty")
	b.expectTidy("Knobs · tally")
	b.press("a", "State")
	awaitText(t, func() string { return n.gale("get", "tally", "count", "wind").stdout }, "2")
	b.types("key.line", "wind"+kb.Enter)
	b.sees(card("count")+" pre", ": 2")
	b.expectTidy("State · tally")
	b.asks(http.MethodPost, "/api/v1/invitations", http.StatusNotFound)

	// Another port of the same host is the same site to a cookie, so its page sends the cookie and its server gets it.
	const deactivate = "/api/v1/topologies/tally/deactivate"
	cookies := make(chan string, 1)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			cookies <- r.Header.Get("Cookie")
		}
		fmt.Fprintf(w, `<!doctype html><form method=post action=%q><button>Go</button></form>`, site+deactivate)
	}))
	defer other.Close()
	b.open(other.URL)
	b.press("button", "Go")
	b.sees("body", "another site may not act here")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, site+deactivate, nil)
	check(t, err)
	request.Header.Set("Cookie", <-cookies)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	response.Body.Close()
	if len(request.Cookies()) != 1 || response.StatusCode != http.StatusUnauthorized || n.status("tally").Status != "active" {
		t.Errorf("with the cookies %v alone, the answer is %s", request.Cookies(), response.Status)
	}

	b.signIn(n.gale("ui", "--role", "read").ok())
	b.open(site + "/topologies/tally/knobs")
	b.sees("body", "read only", "wind gusty", "has the role read, so it can change nothing")
	b.counts("main button, main input", 0)
	b.asks(http.MethodPost, deactivate, http.StatusForbidden)
	reader := []string{"GALE_ADDR=" + n.address, "GALE_TOKEN=" + strings.TrimSpace(n.gale("token", "--role", "read").ok())}
	runGale(t, reader, "ui", "--role", "admin").fails("a read token cannot sign anyone in as admin")

	b.signIn(runGale(t, reader, "ui", "--role", "metrics").ok())
	b.press("a", "tally")
	b.sees(card("Bolts"), "count 1 3")
	b.counts(".tabs a", 2)
	b.asks(http.MethodGet, "/api/v1/topologies/tally/controls", http.StatusForbidden)
	b.press("button", "Sign out")
	b.sees("main", "Sign in to gale")
	b.open(site)
	b.sees("main", "Sign in to gale")

	b.signIn(n.gale("ui").ok())
	n.gale("token", "--rotate").ok()
	b.sees("main", "Sign in to gale")
}

func TestUIOfALocalRunWithACycle(t *testing.T) {
	t.Parallel()
	b, f := newChromium(t), newLocalFolder(t, `
name: countdown
spouts: [{id: lines, type: file, with: {paths: "${ENV-DIR}/numbers", follow: true}}]
bolts:
  - {id: start, type: map, with: {fields: {n: int(line)}}}
  - {id: less, type: map, with: {fields: {n: n - 1}}}
  - {id: more, type: filter, with: {where: n > 0}}
streams: [{from: lines, to: start}, {from: start, to: less}, {from: less, to: more}, {from: more, to: less}]
`)
	writeFile(t, f.path("numbers"), "3\n4\n")
	run := galeCommand(t.Context(), t, f.env, "run", f.file, "--ui", "--bind", fmt.Sprint("127.0.0.1:", freePorts(t)))
	stderr, err := run.StderrPipe()
	check(t, err)
	check(t, run.Start())
	var link string
	for lines := bufio.NewScanner(stderr); link == "" && lines.Scan(); {
		_, link, _ = strings.Cut(lines.Text(), "the UI is at ")
	}
	go io.Copy(io.Discard, stderr) //nolint:errcheck // it ends with the run
	b.signIn(link)
	b.expectTidy("Local run")
	b.press("a", "countdown")
	b.sees(card("Bolts"), "less 1 7 7", "more 1 7 5")
	b.counts(`[data-edge="less>more"], [data-edge="more>less"]`, 2)
	b.counts(".actions", 0)
	expectVerdicts(b)
	check(t, run.Process.Signal(syscall.SIGINT))
	check(t, run.Wait())
	b.sees("#link", "Unreachable")
}

// expectVerdicts changes the figures of a topology that takes 100 tuples a second, and gives it a history of lags in records.
func expectVerdicts(b *chromium) {
	for _, c := range []struct{ want, lags, change string }{
		{"Keeping up", "1, 2, 3, 4", ""},
		{"Keeping up", "0, 0, 0, 900", ""},
		{"Falling behind", "0, 300, 600, 900", ""},
		{"Catching up", "900, 800, 700, 600", ""},
		{"Behind", "900, 800, 950, 900", ""},
		{"Held back", "0", "spout.now.held_back = 0.9"},
		{"Partly running", "0", "spout.states = {}"},
		{"Starting", "0", "spout.states = {}; f.workers[0].uptime_ns = 1e9"},
		{"In trouble", "0", "bolt.states = {failing: 1}"},
		{"At its limit", "0", "f.bottleneck = {component: 'bolt'}"},
		{"Stalled", "0", "f.bottleneck = {component: 'bolt'}; bolt.now.executed = 0"},
		{"Waiting", "0", "f.now = {pending: 5}"},
		{"Idle", "0", "f.now = {}"},
		{"Measuring", "0, 300, 600, 900", "f.settling = true"},
		{"Stalled", "900, 900, 900, 900", "f.now.lag.stalled = true"},
		{"Keeping up", "0, 300, 600, 900", "spout.now.lag = {unknown: true}"},
	} {
		b.await(`import("/static/verdict.js").then(({verdictOf}) => {
			const points = [`+c.lags+`].map(records => ({lag: {records, bytes: 0}}));
			const spout = {id: "spout", kind: "spout", tasks: 1, states: {running: 1}, now: {emitted: 100}};
			const bolt = {id: "bolt", kind: "bolt", tasks: 1, states: {running: 1}, now: {executed: 100}};
			const f = {status: "active", workers: [{reporting: true}], components: [spout, bolt], now: {emitted: 100, ...points.at(-1)}};
			`+c.change+`;
			return "[" + verdictOf(f, points)[1] + "]";
		})`, "["+c.want+"]")
	}
}

func TestUINamesBoltsWhoseMemoryIsOutsideTheGuarantee(t *testing.T) {
	t.Parallel()
	p, b := newPipeline(t), newChromium(t)
	p.submit("counts", fmt.Sprintf(`spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts: [{id: plain, className: org.apache.storm.testing.TestWordCounter}, {id: out, type: file, with: {path: '%s'}}]
streams: [{from: lines, to: plain}, {from: plain, to: out}]`, p.path("in.log"), p.path("out.jsonl")))
	b.signIn(p.gale("ui").ok())
	b.press("a", "counts")
	b.sees(".notice", "own memory is outside the guarantee", "restart: plain.")
}
