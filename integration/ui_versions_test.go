package integration

import (
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestUIRollsBackAndRewinds(t *testing.T) {
	t.Parallel()
	n, c, b := loneNode(t), newCounter(t), newChromium(t)
	n.gale("apply", c.file).ok()
	c.feed(100)
	c.awaitCounted(n, "counter", 100)
	b.signIn(n.gale("ui", "--role", "deploy").ok())
	b.press("a", "counter")
	b.press("a", "Versions")
	b.types("label", "hundred"+kb.Enter)
	b.sees(card("Savepoints")+" table", "hundred", "never")
	b.press("button", "Take a savepoint")
	b.sees(card("Savepoints")+" [role=alert]", "already has a savepoint")

	var applying sync.WaitGroup
	applying.Go(func() { n.gale("apply", c.edited("parallelism: 2", "parallelism: 3")).ok() })
	b.sees("main", "Version 2 is on trial")
	applying.Wait()
	b.sees(card("Versions"), "2 running", "1 replaced")
	b.counts("main > .notice", 0)
	b.expectTidy("Versions · counter")

	b.press(`[aria-label="Roll back to version 1"]`, "")
	b.sees("dialog", "become version 3", `"count"`)
	b.press("dialog button", "Roll back")
	b.press("dialog button", "Close")
	b.press("a", "Overview")
	b.sees(card("Operations"), "Roll back counter to version 1 ended", "It runs version 3.")
	b.sees(card("Changes"), "version 2", "version 3, a rollback to 1")
	b.sees(card("Throughput")+" .marked", "v3")
	if tasks := componentOf(n.status("counter"), "count").Tasks; tasks != 2 {
		t.Errorf("after the rollback count has %d tasks", tasks)
	}
	b.press("button", "Dismiss")
	b.counts(".operations .notice", 0)
	b.hasFocus(".operations", "")

	c.feed(50)
	c.awaitCounted(n, "counter", 150)
	c.awaitOutput(func(int) int { return 1 })
	b.focus("button", "Deactivate")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.sees(".title .pill", "inactive")
	b.do(chromedp.KeyEvent(kb.Enter)) // as the second of a double click
	b.press("a", "Versions")
	b.press(`[aria-label="Rewind to hundred"]`, "")
	b.sees("dialog", "log only appends", "would append a second time")
	b.counts("dialog [type=submit][aria-disabled]", 1)
	b.types("allow-duplicates", " ")
	b.press("dialog button", "Rewind")
	b.sees(card("Operations"), "Rewound.", "has the state from before this")
	b.counts("dialog", 0)
	c.awaitCounted(n, "counter", 100)
	b.press("button", "Activate")
	c.awaitOutput(func(line int) int { return 1 + line/100 })

	b.press(`[aria-label="Delete hundred"]`, "")
	b.press("dialog button", "Delete")
	b.counts(`[aria-label="Delete hundred"]`, 0)
	b.hasFocus("main *", "")

	// A failure outlasts its dialog, and its page.
	b.press("button", "Rebalance")
	b.types("executors.count", "1000000"+kb.Enter)
	b.press("dialog button", "Close")
	b.press("a", "gale")
	b.sees(card("Operations"), "Rebalance counter failed", "more than the limit")

	b.do(chromedp.EmulateViewport(390, 800))
	b.signIn(n.gale("ui", "--role", "read").ok())
	b.open("http://" + n.address + "/topologies/counter/versions")
	b.sees(card("Versions"), "3 running")
	b.counts("main td button, main input", 0)
	b.expectTidy("Versions · counter")
}
