package integration

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/node/api"
)

func TestALifeCycleLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	a, b := c.nodes[0], c.nodes[1]
	out, submitted := submitTest(a, "numbers", "--inactive", "-c", "topology.startup.time.secs=0.2")
	submitted.ok("is inactive")
	b.gale("rebalance", "numbers", "-n", "2").ok("is inactive on 2 new workers")
	if lines := out.lines(); len(lines) > 0 {
		t.Fatalf("%d numbers arrived before it was activated", len(lines))
	}
	b.gale("activate", "numbers").ok("is active")
	out.awaitFlow()

	b.gale("rebalance", "numbers", "-n", "3", "-e", "slow=7", "-e", "sink=2").ok("3 new workers", "no tuple left in flight", "memory: numbers, sink.")
	out.awaitFlow()
	before, pids := a.status("numbers"), c.workerPIDs()
	if slow, sink := componentOf(before, "slow"), componentOf(before, "sink"); len(slow.TaskReports) != 7 || sink.Tasks != 2 || len(pids) != 3 {
		t.Errorf("it runs as %+v, in %v", before, pids)
	}

	b.gale("rebalance", "numbers", "-e", "slwo=2").fails("slow")
	out.swap(b, "numbers", "renamed").fails(`no spout "numbers"`, "--drop-positions")
	out.swap(b, "numbers", "unopenable").fails("did not start", `"sink" cannot open`)
	if after := a.status("numbers"); after.Run != before.Run || after.Status != "active" || after.Next != nil || !slices.Equal(c.workerPIDs(), pids) {
		t.Errorf("swaps that failed left %+v, in %v", after, c.workerPIDs())
	}
	longestPause := out.watchPauses()
	out.swap(b, "numbers", "numbers").ok("is active", "no tuple left in flight")
	out.awaitFlow()
	t.Logf("the swap paused the output for %s", longestPause().Round(10*time.Millisecond))

	a.gale("deactivate", "numbers").ok("is inactive")
	a.awaitStatus("numbers", func(s api.Status) error {
		if counts := componentOf(s, "numbers").Counts; counts.Emitted == 0 || counts.Acked != counts.Emitted {
			return fmt.Errorf("the spout has %+v", counts)
		}
		return nil
	})
	arrived := len(out.lines())
	out.swap(b, "numbers", "renamed", "--drop-positions").ok("is inactive")
	a.gale("kill", "numbers").ok("no tuple left in flight")
	c.expectNothingRunning()
	if out.expectNoRepeats(); len(out.lines()) != arrived {
		t.Errorf("%d numbers arrived while it was inactive", len(out.lines())-arrived)
	}
}

// Neither topology can ever drain within the test's patience, so each command ends only by keeping to its wait.
func TestNoCommandWaitsBehindDataOrAHungSink(t *testing.T) {
	t.Parallel()
	n := startCluster(t, 1).nodes[0]
	const never = "topology.message.timeout.secs=3600"
	flood, submitted := submitTest(n, "flooded", "-c", never, "-c", "topology.acker.executors=0", "-c", "topology.workers=2")
	submitted.ok()
	flood.awaitLines(2)
	n.gale("rebalance", "flooded", "-w", "0.2", "-e", "slow=3").ok("wait ran out")
	flood.awaitLines(len(flood.lines()) + 2)
	flood.swap(n, "flooded", "flooded", "-w", "0.2").ok("wait ran out")
	flood.awaitLines(len(flood.lines()) + 2)
	if r := n.gale("deactivate", "flooded"); !strings.Contains(r.ok(), "inactive") || r.stderr != "" {
		t.Errorf("deactivate said %s%s", r.stdout, r.stderr)
	}
	n.gale("kill", "flooded", "-w", "0.2").ok("wait ran out")

	stuck, submitted := submitTest(n, "hung", "-c", never)
	submitted.ok()
	stuck.awaitLines(1)
	n.gale("kill", "hung", "-w", "0.2").ok("wait ran out")
	stuck, submitted = submitTest(n, "hung", "-c", never)
	submitted.ok()
	stuck.awaitLines(1)
	healthy := output{t, stuck.dir + ".healthy"}
	writeFile(t, healthy.dir+"/keep", "")
	healthy.swap(n, "hung", "numbers", "-w", "0.2").ok("wait ran out")
	healthy.awaitFlow() // from 0, since nothing was acked
}

// awaitStep waits until a swap has reached a step, or has passed it.
func awaitStep(t *testing.T, client *api.Client, old string, reached func(api.Status) bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if s, err := client.Status(t.Context(), "numbers"); err != nil || s.Run != old || reached(s) {
			return
		}
	}
	t.Fatal("the command did not get so far")
}

func TestANewLeaderFinishesWhatWasUnderWay(t *testing.T) {
	t.Parallel()
	c, out := flowing(t)
	atOnce := func(api.Status) bool { return true }
	starting := func(s api.Status) bool { return s.Next != nil }
	draining := func(s api.Status) bool { return s.Status != "active" }
	stopping := func(s api.Status) bool { return s.Status == "stopping" }
	rebalance := []string{"rebalance", "numbers", "-e", "slow=4"}
	swap := []string{"swap", "numbers", testTopologies(t), "-c", "out=" + out.dir, "--", "numbers"}
	kill := []string{"kill", "numbers"}
	for _, step := range []struct {
		command []string
		moment  func(api.Status) bool
	}{
		{rebalance, atOnce}, {rebalance, starting}, {rebalance, draining}, {rebalance, stopping}, {kill, draining},
		{swap, atOnce}, {swap, starting}, {swap, draining}, {swap, stopping}, {kill, stopping},
	} {
		leader, others := c.leader()
		client, err := api.NewClient(others[0].address, c.token)
		check(t, err)
		old := leader.status("numbers").Run
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		var said strings.Builder
		command := galeCommand(ctx, t, []string{"GALE_DATA_DIR=" + others[0].dir}, step.command...)
		command.Stderr = &said
		check(t, command.Start())
		awaitStep(t, client, old, step.moment)
		_ = leader.signal(syscall.SIGKILL)
		leader.start(nil)
		err = command.Wait()
		if cancel(); err != nil {
			t.Fatalf("gale %s: %v\n%s", step.command, err, &said)
		}
		c.awaitWhole()
		if step.command[0] == "kill" {
			c.expectNothingRunning()
			leader.gale("submit", testTopologies(t), "-c", "out="+out.dir, "--", "numbers").ok("resumes")
		}
		out.awaitFlow()
		status := leader.awaitStatus("numbers", allRunning)
		if status.Run == old || status.Next != nil || len(c.workerPIDs()) != len(status.Workers) {
			t.Fatalf("after %s, %v run as %+v", step.command[0], c.workerPIDs(), status)
		}
	}
}

func TestAFileTopologyKeepsItsNodeAndItsRejectedTuples(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	home, other := c.nodes[0], c.nodes[1]
	work := filepath.Join(home.dir, "work", "numbered")
	input := writeFile(t, filepath.Join(work, "in.txt"), "bad\n1\n2\n")
	file := writeFile(t, filepath.Join(t.TempDir(), "numbered.yaml"), `name: numbered
spouts: [{id: lines, type: file, with: {paths: [in.txt]}}]
bolts:
  - {id: parse, type: parse, with: {format: regex, pattern: '^(?P<n>[0-9]+)$'}}
  - {id: store, type: file, with: {path: out.json}}
streams: [{from: lines, to: parse}, {from: parse, to: store}]
`)
	stored := filepath.Join(work, "out.json")
	home.gale("submit", file).ok()
	awaitStored(t, stored, "n", "12")
	other.gale("swap", "numbered", file).ok("pinned to node "+home.id, "no tuple left in flight")
	other.gale("rebalance", "numbered", "-e", "parse=3").ok("pinned to node " + home.id)

	backup := filepath.Join(t.TempDir(), "backup")
	other.gale("backup", backup).ok()
	other.gale("kill", "numbered", "--purge").ok()
	other.gale("restore", backup).ok("numbered is active", "pinned to node "+home.id)
	other.gale("rejected", "numbered").ok("bad")
	appendTo(t, input, "3\n")
	awaitStored(t, stored, "n", "123")

	other.gale("drain", home.id).ok("run on: lines, store.")
	appendTo(t, input, "4\n")
	awaitStored(t, stored, "n", "1234")
	other.gale("remove", home.id).ok("nowhere to run")
	other.gale("status", "numbered").ok("which has been removed")
}
