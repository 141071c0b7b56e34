package integration

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/api"
)

// digitsTopology writes the lines of a file that match a pattern to out.jsonl, and rejects the others.
func digitsTopology(dir, pattern, guarantee string) string {
	return fmt.Sprintf(`name: digits
config: {topology.guarantee: %s}
spouts: [{id: lines, type: file, with: {paths: '%s/in.log'}}]
bolts:
  - {id: parse, type: parse, with: {format: regex, pattern: '%s'}}
  - {id: number, type: map, with: {fields: {n: int(n)}}}
  - {id: out, type: file, with: {path: '%[2]s/out.jsonl'}}
streams: [{from: lines, to: parse}, {from: parse, to: number}, {from: number, to: out}]`, guarantee, dir, pattern)
}

func awaitRejected(n *node, name string, count int) {
	n.t.Helper()
	eventually(n.t, func() error {
		if stored := decoded[[]rejects.Record](n.gale("rejected", name, "--json")); len(stored) != count {
			return fmt.Errorf("%d tuples are stored, want %d", len(stored), count)
		}
		return nil
	})
}

func (p *pipeline) awaitWritten(count int) {
	p.t.Helper()
	eventually(p.t, func() error {
		if got := len(p.written()); got != count {
			return fmt.Errorf("%d lines are written, want %d", got, count)
		}
		return nil
	})
}

func TestSomeRejectedTuplesAreResentOrDiscarded(t *testing.T) {
	t.Parallel()
	// At first 1 passes, parse rejects four lines, and number rejects two. The mended pattern takes two digits too.
	const input, first, mended = "1\n20\n30\n400\n500\nx\ny\n", `^(?P<n>.)$`, `^(?P<n>..?)$`
	exercise := func(t *testing.T, p *pipeline, rejected, resend func(args ...string) result) {
		expect := func(count int, args ...string) []rejects.Record {
			t.Helper()
			stored := decoded[[]rejects.Record](rejected(append(args, "--json")...))
			if len(stored) != count {
				t.Fatalf("%q lists %+v, want %d", args, stored, count)
			}
			return stored
		}
		says := func(r result, text string) { t.Helper(); expectText(t, r.ok()+r.stderr, text) }
		lines := expect(4, "--cause", "does not match")
		rejected("--id", lines[0].ID).ok(lines[0].ID, `"20"`, "1 tuple set aside")
		rejected("--discard", "--id", lines[0].ID+",nonesuch").fails(`no stored tuple has the id "nonesuch"`)
		resend("--id", "nonesuch").fails(`no stored tuple has the id "nonesuch"`)
		rejected("--discard", "--id", "").fails("empty")
		rejected("--discard", "--cause", "").fails("empty")
		rejected("--discard", "--resend").fails("not both")
		rejected("--discard", "--cause", "no such cause").ok("Discarded 0")
		expect(6)

		says(resend("--id", lines[0].ID), "1 of 1 rejected tuple went through.")
		says(resend("--cause", "does not match"), "1 of 3 rejected tuples went through, and 2 were rejected again")
		left := expect(4)
		rejected("--discard", "--id", left[0].ID+","+left[1].ID, "--id", left[2].ID).ok("Discarded 3")
		expect(1, "--id", left[3].ID)
		rejected("--discard").ok("Discarded 1")
		expect(0)
		p.awaitWritten(3)
		expectText(t, strings.Join(p.written(), ""), `{"n":1}{"n":20}{"n":30}`)
	}
	for _, guarantee := range []string{"at-least-once", "exactly-once"} {
		t.Run("local "+guarantee, func(t *testing.T) {
			p := &pipeline{node: &node{t: t}, folder: t.TempDir()}
			writeFile(t, p.path("in.log"), input)
			run := func(pattern string, args ...string) result {
				file := writeFile(t, p.path("topology.yaml"), digitsTopology(p.folder, pattern, guarantee))
				return runGale(t, nil, append([]string{"run", file, "--data-dir", p.path("data")}, args...)...)
			}
			run(first).ok()
			run(first, "--cause", "x").fails("only with --resend")
			exercise(t, p, func(args ...string) result {
				return runGale(t, nil, append([]string{"rejected", "--data-dir", p.path("data")}, args...)...)
			}, func(args ...string) result { return run(mended, append(args, "--resend")...) })
		})
		t.Run("cluster "+guarantee, func(t *testing.T) {
			p := newPipeline(t)
			writeFile(t, p.path("in.log"), input)
			p.submit("digits", digitsTopology(p.folder, first, guarantee))
			awaitRejected(p.node, "digits", 6)
			p.gale("swap", "digits", writeFile(t, p.path("digits/topology.yaml"), digitsTopology(p.folder, mended, guarantee))).ok()
			rejected := func(args ...string) result { return p.gale(append([]string{"rejected", "digits"}, args...)...) }
			exercise(t, p, rejected, func(args ...string) result { return rejected(append(args, "--resend")...) })
			if guarantee == "at-least-once" {
				giveUpLostTuples(t, p)
			}
		})
	}
}

func TestAResentTupleThatASinkRefusesAfterTheCommitDidNotGoThrough(t *testing.T) {
	t.Parallel()
	r := &receiver{every: math.MaxInt}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		time.Sleep(200 * time.Millisecond) // so that the refusal comes well after the commit
		r.ServeHTTP(w, request)
	}))
	t.Cleanup(web.Close)
	p := newPipeline(t)
	writeFile(t, p.path("in.log"), "1\n-2\n-3\n")
	p.submitSink(fmt.Sprintf("type: http, with: {url: '%s', headers: {Authorization: Bearer s3cret-word}}", web.URL))
	awaitRejected(p.node, "sink", 2)
	p.gale("rejected", "sink", "--resend").ok("0 of 2 rejected tuples went through, and 2 were rejected again")
	awaitFigures(t, p.client(p.token()), "sink", func(f api.Figures) error {
		if sink := figuresOf(f, "sink"); sink.Rejected != 2 || sink.Failed != 2 {
			return fmt.Errorf("the sink has %+v", sink.Measured)
		}
		return nil
	})
	expectRejected(p.node, "sink", 2)
}

func TestAFullStoreIsResentOrDiscarded(t *testing.T) {
	t.Parallel()
	const first, mended = `^(?P<n>\d+)$`, `^(?P<n>\d+)`
	for _, guarantee := range []string{"exactly-once", "at-least-once"} {
		t.Run(guarantee, func(t *testing.T) {
			p := newPipeline(t)
			small := func(pattern string) string {
				return digitsTopology(p.folder, pattern, guarantee+", topology.rejected.max.mb: 1")
			}
			swap := func(pattern string) {
				p.gale("swap", "digits", writeFile(t, p.path("digits/topology.yaml"), small(pattern)), "-w", "0").ok()
			}
			p.submit("digits", small(first))
			// fill has two lines rejected, of which the first fills the store.
			fill := func() {
				appendTo(t, p.path("in.log"), "1 "+strings.Repeat("large", 100_000)+"\n")
				awaitRejected(p.node, "digits", 1)
				appendTo(t, p.path("in.log"), "2 small\n")
				awaitText(t, func() string { return p.gale("status", "digits").ok() }, "at its limit of 1 MiB", "--discard")
				appendTo(t, p.path("in.log"), "3\n")
			}

			fill()
			p.gale("rejected", "digits", "--discard").ok("Discarded 1")
			p.awaitWritten(1)
			awaitRejected(p.node, "digits", 1)
			p.gale("rejected", "digits", "--discard").ok("Discarded 1")

			fill()
			p.gale("rejected", "digits", "--resend").ok("0 of ")
			p.awaitWritten(2)
			awaitRejected(p.node, "digits", 2)
			p.gale("rejected", "digits", "--discard").ok("Discarded 2")

			fill()
			swap(mended)
			p.gale("rejected", "digits", "--resend").ok("went through.")
			p.awaitWritten(5)
			expectRejected(p.node, "digits", 0)
		})
	}
}

// giveUpLostTuples loses the only copy of a topology's rejected tuples, and has it go on without them.
func giveUpLostTuples(t *testing.T, p *pipeline) {
	p.gale("kill", "digits").ok()
	p.crash()
	check(t, os.RemoveAll(filepath.Join(p.dir, "state")))
	p.start(nil)
	p.awaitReady()
	p.gale("rejected", "digits").fails("cannot be read", "--discard")
	p.gale("rejected", "digits", "--discard", "--cause", "match").fails("cannot be read")
	p.gale("rejected", "digits", "--discard").ok()
	appendTo(t, p.path("in.log"), "later\n")
	p.gale("submit", p.path("digits/topology.yaml")).ok()
	awaitRejected(p.node, "digits", 1)
	expectText(t, string(p.rejected("digits")[0].Tuple), "later")
}
