package integration

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

// awaitAcked says nothing of a sink in transactions: there a spout's emit is acked at once, long before it commits.
func awaitAcked(n *node, topology, component string, want int) api.Status {
	n.t.Helper()
	return n.awaitStatus(topology, func(s api.Status) error {
		if counts := componentOf(s, component).Counts; counts.Acked != uint64(want) {
			return fmt.Errorf("%s has %+v, want %d acked", component, counts, want)
		}
		return nil
	})
}

func TestWordCountOnThreeWorkers(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	check(t, err)
	opticks := filepath.Join(strings.TrimSpace(string(goroot)), "src", "testdata", "Isaac.Newton-Opticks.txt")
	text, err := os.ReadFile(opticks)
	check(t, err)
	want := map[string]int{}
	for word := range strings.FieldsSeq(string(text)) {
		want[word]++
	}

	out := output{t, t.TempDir()}
	c.nodes[0].gale("submit", "./testdata/topologies", "-c", "in="+opticks, "-c", "out="+out.dir, "--", "words").
		ok("Uploaded 1 file", "active on 3 workers", "at-least-once")
	status := awaitAcked(c.nodes[1], "words", "lines", len(slices.Collect(strings.Lines(string(text)))))
	var tasks []int
	for _, n := range c.nodes {
		i := slices.IndexFunc(status.Workers, func(w api.Worker) bool { return w.Node == n.id })
		if i < 0 || !slices.Equal(n.workerPIDs(), []int{status.Workers[i].PID}) {
			t.Fatalf("node %s runs %v, and the workers are %+v", n.id, n.workerPIDs(), status.Workers)
		}
		tasks = append(tasks, status.Workers[i].Tasks...)
	}
	if acker := componentOf(status, conf.Acker); len(tasks) != 7 || !acker.System || acker.Tasks != 3 {
		t.Errorf("the tasks are %v, and the acker is %+v", tasks, acker)
	}
	c.nodes[2].gale("list").ok("words", "active")
	c.nodes[2].gale("kill", "words").ok("no tuple left in flight")
	c.expectNothingRunning()

	got := map[string]int{}
	for _, line := range out.lines() {
		word, total, _ := strings.Cut(line, " ")
		got[word], _ = strconv.Atoi(total)
	}
	if !maps.Equal(got, want) || len(out.lines()) != len(want) {
		t.Errorf("%d lines count %d words, want %d; `the` is %d, want %d", len(out.lines()), len(got), len(want), got["the"], want["the"])
	}
}

func TestKillKeepsPositionsForTheNextSubmit(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	first, submitted := submitTest(c.nodes[0], "numbers")
	submitted.ok()
	first.awaitFlow()
	_, twin := submitTest(c.nodes[1], "numbers")
	twin.fails("already active", "swap")
	c.nodes[1].gale("kill", "numbers").ok("no tuple left in flight")
	c.expectNothingRunning()
	c.nodes[2].gale("status", "numbers").fails("no topology named")

	before, highest := first.numbers()
	count := highest + 300
	second, submitted := submitTest(c.nodes[2], "numbers", "-c", fmt.Sprint("count=", count))
	submitted.ok("resumes")
	awaitAcked(c.nodes[0], "numbers", "numbers", count-len(before))
	after, _ := second.numbers()
	for n := range count {
		if before[n]+after[n] != 1 {
			t.Fatalf("%d arrived %d times before the kill and %d after", n, before[n], after[n])
		}
	}

	for _, discard := range []struct{ kill, submit []string }{{kill: []string{"--purge"}}, {submit: []string{"--fresh"}}} {
		c.nodes[0].gale(append([]string{"kill", "numbers"}, discard.kill...)...).ok()
		_, submitted := submitTest(c.nodes[1], "numbers", append(discard.submit, "-c", "count=30")...)
		if strings.Contains(submitted.ok(), "resumes") {
			t.Errorf("it resumed after %+v", discard)
		}
		awaitAcked(c.nodes[2], "numbers", "numbers", 30)
	}
}

func TestAFailedSubmitSaysWhyAndLeavesNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	_, submitted := submitTest(c.nodes[0], "unopenable")
	submitted.fails(`"sink" cannot open`, `the \x1b[31mdatabase said no`)
	c.expectNothingRunning()
	_, submitted = submitTest(c.nodes[1], "crashing")
	submitted.fails("exit status 3", "famous last words")
	c.expectNothingRunning()

	file := filepath.Join(t.TempDir(), "bad.yaml")
	writeFile(t, file, "name: bad\nspouts:\n  - id: lines\n    type: fiel\n")
	c.nodes[2].gale("submit", file).fails("bad.yaml:4", "fiel")
	writeFile(t, file, "name: bad\nspouts:\n  - {id: lines, type: file, with: {paths: [x]}, on: {zone: mars}}\n")
	c.nodes[2].gale("submit", file).fails("zone=mars")
	c.expectNothingRunning()
}

func TestAPanicRestartsOneTask(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	_, submitted := submitTest(c.nodes[0], "panicking", "--name", "renamed", "-c", "count=30")
	submitted.ok()
	awaitAcked(c.nodes[0], "renamed", "numbers", 30)
	status := awaitAcked(c.nodes[0], "renamed", "sink", 30)
	if sink := componentOf(status, "sink"); sink.Restarts != 1 || status.Workers[0].Restarts != 0 {
		t.Errorf("the sink has %+v, on %+v", sink.Counts, status.Workers)
	}
	c.nodes[0].gale("status", "renamed").ok(`Last error of "sink"`, "ten", "(*panicking).Process")
}
