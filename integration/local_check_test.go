package integration

import (
	"os"
	"strings"
	"testing"
)

func TestCheckShowsTheGraphAndNoSecret(t *testing.T) {
	f := newLocalFolder(t, `config: {password: "${password}"}
spouts:
  - {id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}
bolts:
  - {id: words, type: split, parallelism: 2}
  - {id: store, type: sql, with: {url: "sqlite:${ENV-DIR}/out.db", table: t, key: [word]}}
streams:
  - {from: lines, to: words, grouping: LOCAL_OR_SHUFFLE}
  - {from: words, to: store}
`)
	filter := "--filter=" + writeFile(t, f.path("p.properties"), "\uFEFFpassword = correct-horse\r\n")
	text := f.gale("check", filter).ok("t is valid", "bolt words, 2 tasks", "from    lines, by local-or-shuffle",
		"from    words, by fields (word)", "writes  ${ENV-DIR}/out.db", "pinned to the node", "guarantee: exactly-once")
	asJSON := f.gale("check", filter, "--json", "-c", "topology.guarantee=at-most-once")
	type checked struct {
		Guarantee  string
		Components []struct{ ID string }
	}
	if got := decoded[checked](asJSON); got.Guarantee != "at-most-once" || len(got.Components) != 3 {
		t.Errorf("got %+v", got)
	}
	if strings.Contains(text+asJSON.stdout, "correct-horse") {
		t.Errorf("a secret is shown:\n%s%s", text, asJSON.stdout)
	}
	if _, err := os.Stat(f.path("out.db")); err == nil {
		t.Error("check made the database")
	}
}

func TestRunAndCheckGiveAMistakesLineAndCause(t *testing.T) {
	for _, test := range []struct{ old, new, want string }{
		{"type: print", "type: prnt", `t.yaml:4: unknown type "prnt"; did you mean "print"?`},
		{"to: out}", "to: out, grouping: {type: FIELDS, args: [word]}}", `t.yaml:6: bolt "out": "lines" has no field "word"`},
		{"  - {id: out", "\t- {id: out", "t.yaml:4: not valid YAML: indent with spaces"},
		{"ENV-DIR", "ENV-GALE_UNSET", "t.yaml:2: ${ENV-GALE_UNSET}: the environment variable GALE_UNSET is not set"},
		{"type: print", `type: "\e[2J"`, `t.yaml:4: unknown type "\x1b[2J"`},
	} {
		f := newLocalFolder(t, strings.Replace(printTopology, test.old, test.new, 1))
		f.gale("check").fails(test.want)
		f.gale("run").fails(test.want)
	}
}

func TestCheckShowsFusionAndMisspeltKeys(t *testing.T) {
	f := newLocalFolder(t, `config: {topology.wokers: 2, topology.message.timeout: 5, topology.name: x, topology.bolts: x, topology.base: x,
  topology.shellbolt.max.pending: 1, topology.subprocess.timeout.secs: 1, topology.component.resources.offheap.memory.mb: 1}
spouts:
  - {id: lines, type: file, with: {paths: [in.txt]}}
bolts:
  - {id: words, type: split}
  - {id: out, type: print}
streams:
  - {from: lines, to: words, grouping: none}
  - {from: words, to: out, grouping: none}
`)
	run := f.gale("check")
	run.ok("by none\n  fused   no: ", "by none\n  fused   into words")
	expectText(t, run.stderr, `topology.wokers; did you mean "topology.workers"?`, `did you mean "topology.message.timeout.secs"?`)
	if strings.Count(run.stderr, "\n") != 2 {
		t.Errorf("it warned of Storm's own keys:\n%s", run.stderr)
	}
	f.gale("run", "-c", "topology.max.lapse=9", "-c", `topology={"workers":2}`).fails(`did you mean "topology.max.laps"?`, "keys nested under") // there is no in.txt
	f.gale("check", "-c", "topology.component.cpu.pcore.percent=-1").fails("must be a number from 0")
}
