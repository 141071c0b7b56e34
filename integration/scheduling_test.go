package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

func onWorkers(count int) func(api.Status) error {
	return func(s api.Status) error {
		if len(s.Workers) != count || s.Next != nil {
			return fmt.Errorf("the workers are %+v, want %d", s.Workers, count)
		}
		return allRunning(s)
	}
}

func TestATopologySpreadsOnlyWhatKeepsNothingInMemory(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	first := c.nodes[0]
	out, submitted := submitTest(first, "numbers")
	submitted.ok("1 worker")
	out.awaitFlow()
	before := first.status("numbers")

	second := c.grow(nil)
	after := second.awaitStatus("numbers", onWorkers(2))
	out.awaitFlow()
	isSlow := func(task int) bool {
		return slices.ContainsFunc(componentOf(before, "slow").TaskReports, func(r stats.TaskReport) bool { return r.Task == task })
	}
	moved := after.Workers[1].Tasks
	if after.Workers[0].PID != before.Workers[0].PID || slices.ContainsFunc(moved, func(task int) bool { return !isSlow(task) }) {
		t.Errorf("it went from %+v to %+v", before.Workers, after.Workers)
	}
	first.gale("status", "numbers").ok("`gale rebalance numbers` would help", "memory: numbers, sink.")

	if said := first.gale("drain", second.id).ok("is drained"); strings.Contains(said, "memory") {
		t.Errorf("only a plain function moved, but: %s", said)
	}
	out.awaitFlow()
	out.expectNoRepeats()
	first.gale("drain", second.id, "--undo").ok()
	first.gale("rebalance", "numbers").ok("2 new workers")
	if advice := first.status("numbers").Advice; advice != "" {
		t.Errorf("after a rebalance the advice is %q", advice)
	}
}

func TestAnEveryNodeSpoutFollowsTheNodes(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	home := c.nodes[0]
	input := func(n *node) string { return filepath.Join(n.dir, "work", "logs", "in.txt") }
	writeFile(t, input(home), "1\n")
	home.gale("submit", writeFile(t, filepath.Join(t.TempDir(), "logs.yaml"), `name: logs
spouts: [{id: lines, type: file, with: {paths: [in.txt]}, on: every-node}]
bolts: [{id: store, type: file, with: {path: out.json}}]
streams: [{from: lines, to: store}]
`)).ok()
	stored := filepath.Join(home.dir, "work", "logs", "out.json")
	awaitStored(t, stored, "line", "1")

	added := c.grow(func(n *node) { writeFile(t, input(n), "2\n") })
	awaitStored(t, stored, "line", "12")
	home.gale("drain", added.id).ok()
	if status := home.status("logs"); componentOf(status, "lines").Tasks != 1 || len(added.workerPIDs()) > 0 {
		t.Errorf("after the drain it is %+v", status)
	}
	appendTo(t, input(home), "3\n")
	appendTo(t, input(added), "4\n")
	awaitStored(t, stored, "line", "123")
	home.gale("drain", added.id, "--undo").ok()
	awaitStored(t, stored, "line", "1234")

	added.crash()
	eventually(t, func() error { return home.gale("remove", added.id).err }) // once it is known to be dead
	home.awaitStatus("logs", onWorkers(1))
	appendTo(t, input(home), "5\n")
	awaitStored(t, stored, "line", "12345")
}

func TestNeedsAndLabelsDecideWhereTasksRun(t *testing.T) {
	t.Parallel()
	small := newNode(t)
	small.start(nil, "--cores", "1", "--memory", "1GiB")
	small.awaitReady()
	small.gale("nodes").ok("1.0 GiB")
	const tenth = conf.KeyCPU + "=10"
	_, submitted := submitTest(small, "numbers", "-c", conf.KeyMemory+"=200")
	submitted.fails("cannot be placed", "200 MiB")
	out, submitted := submitTest(small, "numbers", "-c", tenth)
	submitted.ok()
	_, submitted = submitTest(small, "numbers", "--name", "second", "-c", tenth)
	submitted.fails("cannot be placed", "10% of a core")

	// Nine tenths are taken, which a new version may count as its own.
	small.gale("rebalance", "numbers", "-e", "slow=5").fails("cannot be placed")
	small.gale("rebalance", "numbers", "-e", "slow=4").ok()
	out.awaitFlow()
	small.gale("kill", "numbers").ok()

	file := writeFile(t, filepath.Join(t.TempDir(), "zoned.yaml"), `name: zoned
spouts: [{id: lines, type: file, with: {paths: [in.txt]}, on: {zone: b}}]
`)
	small.gale("submit", file).fails("zone=b", "--label")
	c := &cluster{t: t, token: strings.TrimSpace(small.gale("token").ok()), nodes: []*node{small}}
	labelled := c.grow(nil, "--label", "zone=b")
	small.gale("submit", file).ok("pinned to node " + labelled.id)
}
