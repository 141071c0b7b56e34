package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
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
		if stored := decoded[[]conf.Rejected](n.gale("rejected", name, "--json")); len(stored) != count {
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
		expect := func(count int, args ...string) []conf.Rejected {
			t.Helper()
			stored := decoded[[]conf.Rejected](rejected(append(args, "--json")...))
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

		says(resend("--id", lines[0].ID), "Resent 1 of 1 rejected tuple: 1 went through, and 0 were rejected again")
		says(resend("--cause", "does not match"), "Resent 3 of 3 rejected tuples: 1 went through, and 2 were rejected again")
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
		})
	}
}

func TestAFullStoreIsResentOrDiscarded(t *testing.T) {
	t.Parallel()
	// A record holds its line twice, so about 110 of these fill the store.
	const count, first, mended = 125, `^(?P<n>\d+)$`, `^(?P<n>\d+)`
	padding := strings.Repeat("x", 512<<10)
	p := newPipeline(t)
	fill := func() {
		var lines strings.Builder
		for n := range count {
			fmt.Fprintln(&lines, n, padding)
		}
		appendTo(t, p.path("in.log"), lines.String()+"7\n")
		awaitText(t, func() string { return p.gale("status", "digits").ok() }, "at its limit of 128 MiB", "--discard")
	}
	p.submit("digits", digitsTopology(p.folder, first, "exactly-once"))
	fill()
	p.gale("swap", "digits", writeFile(t, p.path("digits/topology.yaml"), digitsTopology(p.folder, mended, "exactly-once")), "-w", "0").ok()
	if resent := decoded[api.Resent](p.gale("rejected", "digits", "--resend", "--json")); resent.Done != resent.Total || resent.Done < 100 {
		t.Errorf("it resent %+v", resent)
	}
	p.awaitWritten(count + 1)
	expectRejected(p.node, "digits", 0)

	p.gale("swap", "digits", writeFile(t, p.path("digits/topology.yaml"), digitsTopology(p.folder, first, "at-least-once"))).ok()
	fill()
	discarded := decoded[api.Discarded](p.gale("rejected", "digits", "--discard", "--json"))
	p.awaitWritten(count + 2)
	awaitRejected(p.node, "digits", count-discarded.Count)
}
