package integration

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/gale/gale/node/api"
)

// freezeWorkers stops a node's workers, and each that it starts in their place, until thaw is called.
func (n *node) freezeWorkers() (thaw func()) {
	signalAll := func(signal syscall.Signal) {
		for _, pid := range n.workerPIDs() {
			_ = syscall.Kill(pid, signal) // it may have just exited
		}
	}
	var freezer sync.WaitGroup
	done := make(chan struct{})
	freezer.Go(func() {
		for {
			signalAll(syscall.SIGSTOP)
			select {
			case <-done:
				signalAll(syscall.SIGCONT)
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	thaw = sync.OnceFunc(func() { close(done); freezer.Wait() })
	n.t.Cleanup(thaw)
	return thaw
}

func TestUIAgreesOnLagAndSilence(t *testing.T) {
	t.Parallel()
	n, c, b := loneNode(t), newCounter(t), newChromium(t)
	token := strings.TrimSpace(n.gale("token").ok())
	c.feed(1)
	n.gale("submit", c.withScript("time.sleep(0.1); storm.emit(['whale' if tup.values[0] % 4 else tup.values[1]])")).ok()
	awaitAcked(n, "counter", "check", 1)
	n.gale("deactivate", "counter").ok()
	c.feed(1200)
	b.signIn(n.gale("ui").ok())
	capacity := n.nodes()[0].Capacity
	b.sees(card("Nodes"), fmt.Sprintf(" of %g core", float64(capacity.CPU)/100), "MiB of ")
	n.awaitPage("/metrics", token, "gale_node_capacity_bytes", "gale_node_capacity_cores")

	// A lag that has lasted while it was inactive or rebalanced must not be blamed on the spout.
	b.press("a", "counter")
	b.sees("#pace", "Inactive", "(stalled)")
	b.await(`fetch("/api/v1/topologies/counter/history?window=10m", {headers: {"Gale-Session-Key": localStorage.getItem("key")}}).then(r => r.json()).then(h => h.points.length >= 3)`, "true")
	b.await(`(window.named = new Set(), setInterval(() => named.add(document.querySelector("#bottleneck strong")?.textContent), 50), "watching")`, "watching")
	b.press("button", "Activate")
	b.sees("#bottleneck strong", "check")
	n.gale("rebalance", "counter").ok()
	awaitFigures(t, n.client(token), "counter", func(f api.Figures) error {
		if f.Settling || f.Bottleneck == nil {
			return fmt.Errorf("settling is %v, and the bottleneck %+v", f.Settling, f.Bottleneck)
		}
		return nil
	})
	b.sees("#bottleneck strong", "check")
	if named := b.await(`[...named].join()`); strings.Contains(named, "lines") {
		t.Errorf("the bottlenecks were %s", named)
	}
	b.await(`/Lag [\d,]{3,5} \(\d+ (s|min)\)/.test(document.querySelector("#pace").innerText.replace(/\s+/g, " "))`, "true")
	b.press(".box[data-id=count]", "")
	b.sees(card("Hottest keys")+" td", `{"key":"whale"}`)

	b.press("a", "counter")
	thaw := n.freezeWorkers()
	b.press("button", "Deactivate")
	b.sees(".title", "has not confirmed it")
	b.press("button", "Activate")
	b.sees("#pace", "Not reporting", "Input unknown")
	b.sees(".box[data-id=check]", "not reporting")
	awaitText(t, func() string { return strings.Join(strings.Fields(n.gale("top", "counter").ok()), " ") }, "check 1 ? ? ", "The bottleneck is unknown")
	eventually(t, func() error {
		if _, metrics := n.request(http.MethodGet, "/metrics", token, ""); strings.Contains(metrics, "gale_capacity_ratio") || !strings.Contains(metrics, "gale_lag_records") {
			return fmt.Errorf("with every worker silent, the metrics are:\n%s", metrics)
		}
		return nil
	})
	b.press("a", "Workers")
	b.sees(card("Workers"), "silent", "unknown unknown unknown")
	b.sees(card("Last deaths"), "stopped reporting")

	// A warning ends with its cause.
	thaw()
	b.counts(".title .notice", 0)
	b.sees(card("Last deaths"), "which has run for")
}

func TestUIShowsEventTimeAndRevisions(t *testing.T) {
	t.Parallel()
	p, b := newPipeline(t), newChromium(t)
	p.submit("sums", fmt.Sprintf(`spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts:
  - {id: parse, type: parse, with: {format: json, fields: [t]}}
  - {id: minutes, type: window, with: {size: 1m, time: t, lag: 5s, fields: {n: count()}}}
  - {id: out, type: file, with: {path: '%s'}}
streams: [{from: lines, to: parse}, {from: parse, to: minutes}, {from: minutes, to: out}]`, p.path("in.log"), p.path("out.jsonl")))
	b.signIn(p.gale("ui").ok())
	b.press("a", "sums")
	b.sees(card("Event time"), "minutes none yet")
	appendTo(t, p.path("in.log"), `{"t":"2020-03-15T12:00:10Z"}`+"\n"+`{"t":"2020-03-15T12:01:42Z"}`+"\n")
	b.sees(card("Event time"), "Mar 2020", ":37", "a later tuple")
	appendTo(t, p.path("in.log"), `{"t":"2020-03-15T12:00:20Z"}`+"\n")
	b.await(`"[" + document.querySelector('`+card("Event time")+` td:last-child').textContent + "]"`, "[1]")
	p.gale("status", "sums").ok(`"minutes" has emitted 1 revision`)
	b.expectTidy("sums")
	b.press("a", "State")
	b.sees(card("State"), "Live copies 1 of")
	b.await(`parseFloat(document.querySelector('`+card("State")+` dd').textContent) > 0`, "true")
}

func TestUIKeepsALargeGraphReadable(t *testing.T) {
	t.Parallel()
	const stage = "customer-order-enrichment-stage-validate-"
	p, b := newPipeline(t), newChromium(t)
	bolts, streams := "", ""
	for i := 1; i < 25; i++ {
		bolts += fmt.Sprintf("  - {id: %s%d, type: filter, with: {where: line != ''}}\n", stage, i)
		streams += fmt.Sprintf("  - {from: %s%d, to: %[1]s%[3]d}\n", stage, max(i-3, 0), i)
	}
	p.submit("large", fmt.Sprintf("spouts: [{id: %s0, type: file, with: {paths: '%s'}}]\nbolts:\n%sstreams:\n%s", stage, p.path("in.log"), bolts, streams))
	b.signIn(p.gale("ui").ok())
	b.press("a", "large")
	b.counts(".box", 25)
	const readable = `[...document.querySelectorAll(".box")].every(box => {
		const name = box.querySelector(".name"), [text, body] = [name, box.querySelector(".body")].map(e => e.getBoundingClientRect());
		return name.textContent === box.dataset.id && text.right <= body.right && name.firstChild.getBoundingClientRect().height >= 12;
	})`
	const whole = `(e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight)(document.querySelector(".viewport"))`
	b.await(readable+" && !"+whole, "true")
	b.press("button", "Fit")
	b.await(whole, "true")
	b.press("button", "Full size")
	b.press("button", "+")
	b.sees(".zoom output", "125%")

	b.do(chromedp.EmulateViewport(390, 800))
	b.open("http://" + p.address + "/topologies/large")
	b.counts(".box", 25)
	b.await(readable, "true")
	b.expectTidy("large")
	b.await(`(table => {
		table.scrollLeft = table.scrollWidth;
		const [name, last] = ["td a", "td:last-child"].map(cell => table.querySelector(cell).getBoundingClientRect());
		return table.scrollLeft > 0 && name.left >= 0 && name.right <= last.left && last.right <= innerWidth;
	})(document.querySelector('`+card("Bolts")+` .scroll'))`, "true")
}

func TestABoltThatFailsInTransactionsIsCountedAndNamed(t *testing.T) {
	t.Parallel()
	n, c, b := loneNode(t), newCounter(t), newChromium(t)
	c.feed(20)
	n.gale("submit", c.withScript("raise KeyError('user_id')")).ok()
	b.signIn(n.gale("ui").ok())
	b.press("a", "counter")
	b.await(`/^\d+ failed/.test(document.querySelector("#failures strong").innerText)`, "true")
	b.sees("#bottleneck", "check It keeps failing")
	n.gale("top", "counter").ok(`The bottleneck is "check": it keeps failing`)
	for command, column := range map[string]int{"list": 6, "top": 7} { // the figure of memory is two words
		if row := strings.Fields(strings.Split(n.gale(command).ok(), "\n")[1]); row[column] == "0" {
			t.Errorf("gale %s counts no failure: %q", command, row)
		}
	}
}

func TestUIShowsTheStepOfAQueryAsText(t *testing.T) {
	t.Parallel()
	p, b := newPipeline(t), newChromium(t)
	p.setSecret("WORD", "swordfish-4711").ok()
	p.submit("asks", fmt.Sprintf(`spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts:
  - {id: kept, type: query, with: {sql: "select line from lines where line <> '<b id=injected>' and line <> '${SECRET-WORD}'"}}
  - {id: out, type: print}
streams: [{from: lines, to: kept}, {from: kept, to: out}]`, p.path("in.log")))
	b.signIn(p.gale("ui").ok())
	b.open("http://" + p.address + "/topologies/asks/components/kept")
	b.sees(card("What it does"), "<b id=injected>", "${SECRET-WORD}")
	b.counts("#injected", 0)
	b.expectTidyWideAndNarrow("kept · asks")
	if _, detail := p.request(http.MethodGet, "/api/v1/topologies/asks/figures/kept", strings.TrimSpace(p.gale("token", "--role", "metrics").ok()), ""); strings.Contains(detail, "injected") || !strings.Contains(detail, "task_figures") {
		t.Errorf("a metrics token gets %s", detail)
	}
}
