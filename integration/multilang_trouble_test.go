package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/api"
)

const troubleTopology = `name: trouble
spouts:
  - {id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}
bolts:
  - {id: trouble, command: [python3, trouble.py], outputs: [line]}
  - {id: print, type: print}
streams:
  - {from: lines, to: trouble}
  - {from: trouble, to: print}
`

// troubleFolder has orders for trouble.py amid 200 plain lines.
func troubleFolder(t *testing.T, orders ...string) localFolder {
	f, lines := scriptFolder(t, troubleTopology), slices.Collect(strings.Lines(numberedLines(200)))
	for i, order := range orders {
		lines = slices.Insert(lines, 100+i, order+"\n")
	}
	writeFile(t, f.path("in.txt"), strings.Join(lines, ""))
	return f
}

// expectPassed requires that the plain lines came through, and of the orders just those given.
func expectPassed(t *testing.T, r result, orders ...string) {
	t.Helper()
	var got []string
	for _, tuple := range printedTuples[struct{ Line string }](t, r.ok()) {
		got = append(got, tuple.Line)
	}
	want := append(strings.Split(strings.TrimSpace(numberedLines(200)), "\n"), orders...)
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(slices.Compact(got), want) {
		t.Errorf("these came through: %q\n%s", got, r.stderr)
	}
}

func rejectedIn(t *testing.T, dataDir string) (causes []string) {
	paths, _ := filepath.Glob(filepath.Join(dataDir, "rejected*"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		for _, r := range printedTuples[rejects.Record](t, string(text)) {
			causes = append(causes, string(r.Tuple)+" "+r.Cause)
		}
	}
	return causes
}

func TestAChildsPrintsGoToTheLogAndAFloodBlocksNothing(t *testing.T) {
	t.Parallel()
	r := troubleFolder(t, "print", "flood").gale("run")
	expectPassed(t, r, "print", "flood")
	expectText(t, r.stderr, "printed at import", `stray {\"command\": \"fail\"}`, "from a subprocess", "xxxx")
}

func TestACrashedOrHungChildIsRestartedAndItsTuplesReplayed(t *testing.T) {
	t.Parallel()
	f := troubleFolder(t, "crash-once", "hang-once")
	r := f.gale("run", "-c", "topology.subprocess.timeout.secs=3")
	expectPassed(t, r, "crash-once", "hang-once")
	expectText(t, r.stderr, "python3 trouble.py ended with exit status 3", "said nothing for 3s")
	check(t, f.cleared())
}

func TestATupleThatAlwaysFailsAChildIsSetAsideAlone(t *testing.T) {
	t.Parallel()
	f := troubleFolder(t, "crash-always", "raise")
	writeFile(t, f.file, troubleTopology+`config: {password: "${ENV-PASSWORD}"}`)
	f.env = append(f.env, "PASSWORD=s3cret")
	r := f.gale("run", "--data-dir", f.path("data"))
	if expectPassed(t, r); strings.Contains(r.stderr, "s3cret") || !strings.Contains(r.stderr, "Traceback") {
		t.Errorf("the terminal should have the traceback, and not the secret:\n%s", r.stderr)
	}
	causes := rejectedIn(t, f.path("data"))
	if expectText(t, strings.Join(causes, "\n"), `"crash-always"`, "exit status 3", `"raise"`, "ValueError: no good"); len(causes) != 2 {
		t.Errorf("these were set aside: %q", causes)
	}
}

func TestWhatCannotBeCarriedFailsOneTupleByName(t *testing.T) {
	t.Parallel()
	orders := []string{"huge", "set", "two", "astray"}
	f := troubleFolder(t, orders...)
	expectPassed(t, f.gale("run", "--data-dir", f.path("data")), orders...)
	causes := rejectedIn(t, f.path("data"))
	expectText(t, strings.Join(causes, "\n"), `field "line": the integer 1180591620717411303424 does not fit in 64 bits`,
		`field "line": a tuple cannot carry a value of type set`, "2 values for the 1 fields", `"nowhere"`)
	if len(causes) != len(orders) {
		t.Errorf("these were set aside: %q", causes)
	}
}

func TestANodeChildsTroublesEachSetOneTupleAside(t *testing.T) {
	t.Parallel()
	f := troubleFolder(t, "map", "huge", "half", "reject", "throw")
	writeFile(t, f.file, strings.Replace(troubleTopology, "python3, trouble.py", "node, trouble.js", 1))
	expectPassed(t, f.gale("run", "--data-dir", f.path("data"), "-c", "topology.max.attempts=2"))
	causes := rejectedIn(t, f.path("data"))
	expectText(t, strings.Join(causes, "\n"), "of type Map", "does not fit in 64 bits", "half of a surrogate pair", "it asked for it", "TypeError: no good")
	if len(causes) != 5 {
		t.Errorf("these were set aside: %q", causes)
	}
}

func TestASpoutThatCrashesHangsOrTalksNonsenseIsRestarted(t *testing.T) {
	t.Parallel()
	f := scriptFolder(t, `config: {topology.subprocess.timeout.secs: 3}
spouts: [{id: numbers, command: [python3, trouble_spout.py], outputs: [n]}]
bolts: [{id: print, type: print}]
streams: [{from: numbers, to: print}]`)
	r := f.gale("run")
	r.ok(`{"n":1}`, `{"n":5}`, `{"n":10}`)
	expectText(t, r.stderr, "no line end after this", "RuntimeError: the source is gone", `"dance", which is not a spout's command`)
	if starts, err := os.ReadFile(f.path("starts")); err != nil || len(starts) != 4 {
		t.Errorf("it started %d times, want 4: %v\n%s", len(starts), err, r.stderr)
	}
}

func TestABusyChildIsNotTakenForDead(t *testing.T) {
	t.Parallel()
	var orders []string
	for i := range 400 { // eight seconds of work, after quick lines that widen the window
		orders = append(orders, fmt.Sprint("slow ", i))
	}
	r := troubleFolder(t, orders...).gale("run", "-c", "topology.subprocess.timeout.secs=3", "-c", "topology.message.timeout.secs=3")
	if expectPassed(t, r, orders...); strings.Count(r.stdout, "\n") != 600 || strings.Contains(r.stderr, "level=ERROR") {
		t.Errorf("there were replays:\n%s", r.stderr)
	}
}

func TestAChildThatCannotStartFailsTheRunWithItsWords(t *testing.T) {
	t.Parallel()
	f := troubleFolder(t)
	f.gale("run", "-c", "broken=true").fails(`component "trouble"`, "Traceback", "KeyError: 'cannot initialize'")
	writeFile(t, f.path("trouble.py"), "import no_such_module\n")
	f.gale("run").fails("Traceback", "No module named 'no_such_module'")
	writeFile(t, f.file, strings.Replace(troubleTopology, "python3", "pithon", 1))
	f.gale("run").fails("pithon is not installed")
}

func TestATracebackReachesStatusAndNoDescendantOutlivesItsWorker(t *testing.T) {
	t.Parallel()
	const secret = `s3cret"pass word`
	f := troubleFolder(t, "spawn", "raise")
	writeFile(t, f.file, troubleTopology+`config: {password: "${ENV-PASSWORD}"}`)
	n := loneNode(t, f.env...)
	runGale(t, append(f.env, "GALE_DATA_DIR="+n.dir, "PASSWORD="+secret), "submit", f.file).ok()
	status := n.awaitStatus("trouble", func(s api.Status) error {
		if counts := componentOf(s, "trouble").Counts; counts.Rejected != 1 {
			return fmt.Errorf("trouble has %+v", counts)
		}
		return nil
	})
	shown := n.gale("status", "trouble").ok("Traceback (most recent call last)", "ValueError: no good with ${ENV-PASSWORD}")
	awaitLogged(n, "no good with ${ENV-PASSWORD}")
	if shown += n.gale("status", "trouble", "--json").ok() + n.gale("rejected", "trouble").ok() + workerLogs(n); strings.Contains(shown, "s3cret") {
		t.Errorf("the secret shows in:\n%s", shown)
	}

	_ = n.signal(syscall.SIGKILL) // so that nothing restarts the worker, or cleans up after it
	if running := f.processes(); running < 5 {
		t.Fatalf("%d processes run, want a worker, a guard, a child and at least two below it", running)
	}
	signalWorker(t, status.Workers[0].PID, syscall.SIGKILL)
	eventually(t, func() error {
		if scratch, _ := filepath.Glob(f.path("gale-child-*")); len(scratch) > 0 {
			return fmt.Errorf("%s is left", scratch)
		}
		return f.cleared()
	})
}
