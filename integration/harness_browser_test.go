package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// installBrowser returns the folder that scripts/servers/browser fills.
var installBrowser = sync.OnceValues(func() (string, error) {
	if output, err := exec.Command("../scripts/servers/browser").CombinedOutput(); err != nil {
		return "", fmt.Errorf("install the browser: %w\n%s", err, output)
	}
	return filepath.Abs("../.tools/browser")
})

// chromium is a browser of its own, with one tab. Any error in its console fails the test.
type chromium struct {
	t   *testing.T
	ctx context.Context

	mu     sync.Mutex
	errors []string
}

func newChromium(t *testing.T, more ...chromedp.ExecAllocatorOption) *chromium {
	galeBinary(t)
	tools, err := installBrowser()
	check(t, err)
	program := tools + "/debian/usr/lib/chromium/chromium-headless-shell"
	libraries, _ := filepath.Glob(tools + "/debian/usr/lib/*-linux-gnu")
	audio, _ := filepath.Glob(tools + "/debian/usr/lib/*-linux-gnu/pulseaudio")
	// Unpacked without root, it has no sandbox helper. It opens only this test's pages.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true), chromedp.WindowSize(1366, 900), chromedp.WSURLReadTimeout(patience),
		chromedp.Env("LD_LIBRARY_PATH="+strings.Join(append(libraries, audio...), ":"), "FONTCONFIG_FILE="+tools+"/fonts.conf"))
	allocator, release := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	b := &chromium{t: t}
	var closeTab func()
	b.ctx, closeTab = chromedp.NewContext(allocator, chromedp.WithListener(b.hear))
	t.Cleanup(func() {
		closeTab()
		release()
		b.mu.Lock()
		defer b.mu.Unlock()
		if len(b.errors) > 0 {
			t.Errorf("the console has:\n%s", strings.Join(b.errors, "\n"))
		}
	})
	check(t, chromedp.Do(b.ctx))
	return b
}

// hear lets refused requests pass, which pages must cope with, unless they are for the UI's own files.
func (b *chromium) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.errors = append(b.errors, asJSON(e))
	case *runtime.EventConsoleAPICalled:
		b.errors = append(b.errors, asJSON(e))
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" && (e.Entry.Source != "network" || strings.Contains(e.Entry.URL, "/static/") || strings.Contains(e.Entry.URL, "/signin/")) {
			b.errors = append(b.errors, asJSON(e))
		}
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // all that is given encodes
	return string(text)
}

func (b *chromium) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	check(b.t, chromedp.Do(ctx, steps...))
}

// open does not wait for the load, since the page may go on to another.
func (b *chromium) open(address string) {
	b.t.Helper()
	b.await(`(window.leaving = true, setTimeout(() => location.assign(`+asJSON(strings.TrimSpace(address))+`)), "going")`, "going")
	b.await(`window.leaving ? "here" : "gone"`, "gone")
}

// await waits until an expression's text, with its white space made single, has all of wanted.
func (b *chromium) await(expression string, wanted ...string) string {
	b.t.Helper()
	return awaitText(b.t, func() string {
		ctx, cancel := context.WithTimeout(b.ctx, patience)
		defer cancel()
		text, err := chromedp.Run(ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
		if err != nil {
			return err.Error()
		}
		return strings.Join(strings.Fields(text), " ")
	}, wanted...)
}

// sees waits until the first element of a selector shows all of wanted.
func (b *chromium) sees(selector string, wanted ...string) string {
	b.t.Helper()
	return b.await(`(e => e.innerText ?? e.textContent)(document.querySelector(`+asJSON(selector)+`))`, wanted...)
}

func (b *chromium) counts(selector string, want int) {
	b.t.Helper()
	b.await(`"[" + document.querySelectorAll(`+asJSON(selector)+`).length + "]"`, fmt.Sprintf("[%d]", want))
}

func (b *chromium) focus(selector, label string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%s)].some(e => e.textContent.trim().startsWith(%s) && !e.ariaDisabled && (e.focus(), e === document.activeElement))`,
		asJSON(selector), asJSON(label)), "true")
}

// hasFocus waits until the keyboard's focus is on an element that matches a selector and starts with a label.
func (b *chromium) hasFocus(selector, label string) {
	b.t.Helper()
	b.await(`(e => e.matches(`+asJSON(selector)+`) ? "[" + e.textContent.trim() : "it is on " + e.tagName)(document.activeElement)`, "["+label)
}

// press uses a link or a button by the keyboard.
func (b *chromium) press(selector, label string) {
	b.t.Helper()
	b.focus(selector, label)
	b.do(chromedp.KeyEvent(kb.Enter))
}

func (b *chromium) types(name, keys string) {
	b.t.Helper()
	b.focus("[name="+asJSON(name)+"]", "")
	b.do(chromedp.KeyEvent(keys))
}

// asks requires a status of a request that the page makes with its session.
func (b *chromium) asks(method, path string, want int) {
	b.t.Helper()
	b.await(fmt.Sprintf(`fetch(%q, {method: %q, headers: {"Gale-Session-Key": localStorage.getItem("key")}}).then(r => "status " + r.status)`, path, method), fmt.Sprint("status ", want))
}

func (b *chromium) signIn(link string) {
	b.t.Helper()
	b.open(link)
	b.sees("main", "Topologies")
}

// expectTidy checks the title, the margins, the columns' alignment, and that nothing makes the page scroll sideways.
func (b *chromium) expectTidy(title string) {
	b.t.Helper()
	b.await(`"[" + document.title + "]"`, "["+title+" · gale]")
	b.await(`JSON.stringify({
		misaligned: [...document.querySelectorAll("td, th")].filter(c => getComputedStyle(c).textAlign !== (c.cellIndex ? "right" : "left")).length,
		margin: document.querySelector("h1").getBoundingClientRect().left >= 12,
		overflows: document.documentElement.scrollWidth > innerWidth,
	})`, `{"misaligned":0,"margin":true,"overflows":false}`)
}
