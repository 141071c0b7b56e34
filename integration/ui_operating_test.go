package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gale/gale/node/api"
)

// expectTidyWideAndNarrow also saves a picture of each width, if GALE_TEST_PICTURES names a folder.
func (b *chromium) expectTidyWideAndNarrow(title string) {
	b.t.Helper()
	for _, width := range []int64{390, 1366} {
		b.do(chromedp.EmulateViewport(width, 900))
		b.expectTidy(title)
		if dir := os.Getenv("GALE_TEST_PICTURES"); dir != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			check(b.t, err)
			check(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d.png", strings.ReplaceAll(title, " · ", "-"), width)), picture, 0o600))
		}
	}
}

// retypes puts text in place of a field's, and submits its form.
func (b *chromium) retypes(selector, text string) {
	b.t.Helper()
	b.await(`(e => (e.value = "", e.focus(), e === document.activeElement))(document.querySelector(`+asJSON(selector)+`))`, "true")
	b.do(chromedp.KeyEvent(text + kb.Enter))
}

func (p *pipeline) appendLines(from, to int, format string) {
	p.t.Helper()
	file, err := os.OpenFile(p.path("in.log"), os.O_WRONLY|os.O_APPEND, 0)
	check(p.t, err)
	defer file.Close()
	var lines strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&lines, format+"\n", n)
	}
	_, err = file.WriteString(lines.String())
	check(p.t, err)
}

func (p *pipeline) token() string { return strings.TrimSpace(p.gale("token").ok()) }

const judgeScript = `import os
import sys
import storm

def refuse(n):
    raise ValueError(f"order {n} is above the limit")

class Judge(storm.BasicBolt):
    def process(self, tup):
        line = tup.values[1]
        limit = 100 if os.path.exists(sys.argv[1]) else 5
        kind, n = line.split()
        if kind == "note":
            storm.log(f'Note "{n}"')
        elif kind == "exit":
            os._exit(3)
        elif kind == "order" and int(n) > limit:
            refuse(n)
        elif kind == "refund":
            raise KeyError(f"r{n}")
        storm.emit([kind, int(n)])

Judge().run()
`

// submitJudge runs a script that fails orders above 5, or above 100 once the file "fixed" exists, and all refunds.
func submitJudge(t *testing.T) *pipeline {
	p := newPipeline(t)
	writeFile(t, p.path("shop/judge.py"), judgeScript)
	p.submit("shop", fmt.Sprintf(`
config: {topology.guarantee: at-least-once, topology.max.attempts: 1}
spouts:
  - {id: lines, type: file, with: {paths: '%s'}}
  - id: settings
    type: knobs
    with: {defaults: {limit: {default: 5, min: 1, max: 1000}, greeting: hello, strict: true, pause: 5s, mode: {default: fast, choices: [fast, slow]}}}
bolts:
  - {id: limited, type: lookup, with: {id: limit, fields: value}}
  - {id: judge, command: [python3, judge.py, '%s'], outputs: [kind, n]}
streams: [{from: lines, to: limited}, {from: settings, to: limited}, {from: limited, to: judge}]`, p.path("in.log"), p.path("fixed")))
	return p
}

func TestUIRejectedTuplesAndKnobs(t *testing.T) {
	t.Parallel()
	p, b := submitJudge(t), newChromium(t)
	for n := 6; n < 159; n++ { // with a good line after each, since a bolt that passes nothing is in an outage
		p.appendLines(n, n+1, "order %d\nfine 0")
	}
	p.appendLines(0, 3, "refund %d\nfine 0")
	awaitRejected(p.node, "shop", 156)
	b.signIn(p.gale("ui").ok())
	page := "http://" + p.address + "/topologies/shop/"
	b.open(page + "rejected")
	b.sees(card("Causes"), "ValueError: order … is above the limit 153 tuples in judge", "KeyError: … 3 tuples")
	b.sees(card("Rejected tuples"), "1 to 100 of 156", "KeyError: 'r2'")
	b.press("summary", "Whole cause")
	b.sees(card("Rejected tuples"), "Traceback (most recent call last)")
	b.press("button", "Older")
	b.sees(card("Rejected tuples"), "101 to 156 of 156", "order 6 is above")
	b.counts(".fault", 56)
	b.press("button", "Newer")
	b.counts(".fault", 100)

	b.press(".entry button", "Resend")
	b.sees("#outcome .bad", "0 of 153 rejected tuples went through, and 153 were rejected again.")
	b.await("document.activeElement.id", "outcome")
	b.expectTidyWideAndNarrow("Rejected · shop")
	awaitFigures(t, p.client(p.token()), "shop", func(f api.Figures) error {
		if judge := figuresOf(f, "judge"); judge.Rejected != 156 || judge.Failed < 153 {
			return fmt.Errorf("the judge has %+v", judge.Measured)
		}
		return nil
	})

	expectKnobs(p, b)
	writeFile(t, p.path("fixed"), "")
	b.open(page + "rejected")
	b.retypes("[name=search]", `"ORDER 77"`)
	b.counts(".fault", 1)
	b.await("location.search", "search=%22ORDER+77%22")
	b.press(".fault button", "Resend")
	b.sees("main", "1 of 1 rejected tuple went through.", "No stored tuple or cause contains")
	b.retypes("[name=search]", "")
	b.sees(card("Causes"), "152 tuples")
	b.press(".entry button", "Resend")
	b.sees("#outcome .warn", "94 of 152 rejected tuples went through, and 58 were rejected again.")

	p.gale("kill", "shop").ok()
	p.names = nil
	b.open("http://" + p.address)
	b.sees(card("Rejected tuples of killed topologies"), "shop 61")
	b.press("a", "shop")
	b.sees("main", "not running", "submit it again", "58 tuples")
	b.press(".entry a", "it failed on its last attempt: KeyError")
	b.counts(".fault", 3)
	b.press(".fault button", "Discard")
	b.sees("dialog", "Discard 1 tuple?")
	b.press("dialog button", "Discard")
	b.sees("main", "Discarded 1 rejected tuple.", "1 to 2 of 2")
	b.press(".entry button", "Discard")
	b.sees("dialog", "Discard 58 tuples?", "above the limit")
	b.press("dialog button", "Discard")
	b.sees("#outcome", "Discarded 58 rejected tuples.")
	awaitRejected(p.node, "shop", 2)
}

func expectKnobs(p *pipeline, b *chromium) {
	b.press("a", "Knobs")
	b.sees(card("limit"), "limit 5", "a whole number from 1 to 1000", "This is its default")
	for _, value := range []string{"banana", "", "1001"} {
		refusal := fmt.Sprintf(`the knob "limit" takes a whole number from 1 to 1000, not %q`, value)
		b.retypes(card("limit")+" input", value)
		b.sees(card("limit")+" [role=alert]", refusal)
		p.gale("set", "shop", "limit", value).fails(refusal)
		status, answer := p.request(http.MethodPost, "/api/v1/topologies/shop/knobs", p.token(), asJSON(api.Knob{Key: "limit", Value: value}))
		expectText(p.t, fmt.Sprint(status, answer), "400", asJSON(refusal))
	}
	p.gale("set", "shop", "greeting", "").fails("text that is not empty")
	p.gale("set", "shop", "pause", "5").fails("a duration")
	p.gale("set", "shop", "strict", "false").ok()
	p.gale("set", "shop", "greeting", "hej").ok()
	b.sees(card("greeting"), "greeting hej", "Its default is hello")
	b.await(`document.querySelector('[aria-label=strict] select').value`, "false")
	b.expectTidyWideAndNarrow("Knobs · shop")
	b.press(card("greeting")+" button", "Reset")
	b.sees(card("greeting"), "greeting hello", "This is its default")
	p.gale("set", "shop", "strict", "--reset").ok(`strict has its default again, "true"`)
	b.retypes(card("limit")+" input", "100")
	b.sees(card("limit"), "limit 100")
	expectText(p.t, strings.Join(strings.Fields(p.gale("set", "shop").ok()), " "), `limit "100" "5" a whole number from 1 to 1000`, `mode "fast" "fast" one of fast, slow`)
	watchUntil(p.t, p.client(p.token()).Tap, "shop", api.WatchOptions{Component: "limited", Where: []string{"value == 100"}},
		func() { p.appendLines(0, 1, "fine %d") }, func(o api.Observation) bool { return o.Tapped != nil })
}

func TestUITapsTracebacksAndLogs(t *testing.T) {
	t.Parallel()
	p, b := submitJudge(t), newChromium(t)
	b.signIn(p.gale("ui").ok())
	site := "http://" + p.address
	page := site + "/topologies/shop/"
	b.open(page + "tap?component=judge")
	for where, refusal := range map[string]string{`kind="whale" || n>3`: "unexpected token", `knid == "whale"`: `has no field "knid"`} {
		b.retypes("[name=where]", where)
		b.sees("[role=alert]", refusal)
		p.gale("tap", "shop", "judge", "--where", where).fails(refusal)
	}
	b.retypes("[name=where]", `kind == "whale" and n > 3 || n == 1`)
	b.open(b.await("location.href", "where=kind"))
	b.sees(card("Tuples"), "Watching")
	b.await(`document.querySelector("[name=where]").value`, `kind == "whale" and n > 3`)
	awaitText(t, func() string {
		p.appendLines(2, 4, "whale %d\nminnow 9\nwhale 9007199254740993")
		return b.sees(card("Tuples"))
	}, "n=9007199254740993")
	b.await(`/minnow|n=[23]\b/.test(document.querySelector(".pane").innerText)`, "false")
	for _, name := range []string{"clipboard-read", "clipboard-write"} {
		_, err := chromedp.Call(b.ctx, browser.SetPermission, browser.SetPermissionParams{Origin: site, Setting: "granted", Permission: &browser.PermissionDescriptor{Name: name}})
		check(t, err)
	}
	b.press(".row button", "Copy")
	b.sees(card("Tuples"), "Copied", "Held while you read")
	b.await("navigator.clipboard.readText()", `{"kind":"whale","n":9007199254740993}`)
	b.expectTidyWideAndNarrow("Tap · shop")

	b.open(page + "trace?component=lines&rate=20&where=line~order")
	const headline = "ValueError: order 9 is above the limit"
	awaitText(t, func() string {
		p.appendLines(9, 10, "order %d\nfine 0")
		return b.sees(card("Trees"))
	}, "last attempt: "+headline)
	b.expectTidyWideAndNarrow("Trace · shop")
	b.press("a", "Overview")
	b.sees("#failures code", headline)
	b.await(`document.querySelector("#failures").innerText.includes("most recent call")`, "false")
	awaitText(t, func() string { return p.gale("top", "shop").ok() }, "ago: "+headline+"\n")
	p.gale("status", "shop").ok(":\n    "+headline+"\n", "in refuse\n")
	p.gale("logs", "shop").ok(`msg="`+headline+`"`, "in refuse\n", "  "+headline+"\n")

	p.appendLines(0, 1, "order 8\nexit %d")
	said := awaitText(t, func() string { return p.gale("logs", "shop", "--match", "ended with exit status 3").stdout }, "exit status 3")
	if strings.Contains(said, "ValueError") || strings.Contains(said, "after this error") {
		t.Errorf("the exit is blamed on an earlier error: %s", said)
	}

	expectLastLineInHistory(p)

	p.appendLines(0, 200, "note %d")
	b.open(page + "logs")
	b.retypes("[name=match]", `no "such" line`)
	b.sees(card("Logs"), `No line contains “no "such" line”`)
	expectText(t, p.gale("logs", "shop", "--match", "no such line").stderr, "no line contains")
	b.retypes("[name=match]", `nOTE "`)
	b.sees(card("Logs"), `Note \"199\"`)
	const topLine = `(p => document.elementFromPoint(p.right - 40, p.top + 5).closest(".row").innerText)(document.querySelector(".pane").getBoundingClientRect())`
	b.await(`(document.querySelector(".pane").scrollTop = 300, "scrolled")`, "scrolled")
	reading := b.await(topLine, "Note")
	p.appendLines(200, 1500, "note %d") // more than the page keeps
	b.sees(card("Logs"), "new lines")
	awaitText(t, func() string { return p.gale("logs", "shop", "--match", `note "1499"`).stdout }, "1499")
	b.await(topLine, reading)
	b.expectTidyWideAndNarrow("Logs · shop")
	b.press("button", "Show")
	b.sees(".row:last-child", "1499")
	b.await(`(p => p.scrollHeight - p.scrollTop - p.clientHeight < 2)(document.querySelector(".pane"))`, "true")
}

func expectLastLineInHistory(p *pipeline) {
	writeFile(p.t, p.path("shop/judge.py"), strings.Replace(judgeScript, "class Judge(storm.BasicBolt):", `class Judge(storm.BasicBolt):
    def initialize(self, conf, context):
        refuse(0)
`, 1))
	p.gale("swap", "shop", p.path("shop/topology.yaml")).fails("in initialize")
	p.gale("history", "shop").ok("ValueError: order 0 is above the limit\n")
}
