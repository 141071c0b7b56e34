package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

// flowing starts three nodes, with numbers flowing through all of them.
func flowing(t *testing.T) (*cluster, output) {
	c := startCluster(t, 3)
	out, submitted := submitTest(c.nodes[0], "numbers")
	submitted.ok("3 workers")
	out.awaitFlow()
	return c, out
}

func allRunning(s api.Status) error {
	if len(s.Waiting) > 0 || slices.ContainsFunc(s.Workers, func(w api.Worker) bool { return w.State != api.WorkerRunning }) {
		return fmt.Errorf("the workers are %+v, and %+v wait", s.Workers, s.Waiting)
	}
	return nil
}

func TestLosingTheLeaderAndItsWorkersLosesNothing(t *testing.T) {
	t.Parallel()
	c, out := flowing(t)
	leader, others := c.leader()
	late, submitted := submitTest(leader, "numbers", "--name", "late", "-c", "topology.workers=1")
	submitted.ok()
	leader.crash()
	crashed := time.Now()
	others[0].gale("list").ok("numbers") // it rides out the election
	out.awaitFlow()
	t.Logf("flowing again %s after the crash", time.Since(crashed).Round(100*time.Millisecond))

	others[0].awaitStatus("late", notOn(leader))
	late.awaitFlow()
	others[0].gale("kill", "late").ok()

	others[1].awaitStatus("numbers", notOn(leader))
	others[0].awaitNode(leader.id, func(n api.Node) bool { return n.Status == api.Dead && !n.Leader })
	leader.start(nil)
	c.awaitWhole()
	leader.gale("kill", "numbers").ok()
	c.expectNothingRunning()
}

func TestDeadAndFrozenWorkersAreRestarted(t *testing.T) {
	t.Parallel()
	c, out := flowing(t)
	for i, fault := range []struct {
		signal syscall.Signal
		reason string
	}{{syscall.SIGKILL, "signal: killed"}, {syscall.SIGSTOP, "stopped reporting"}} {
		victim := c.nodes[0].status("numbers").Workers[i]
		if !slices.Contains(c.workerPIDs(), victim.PID) {
			t.Fatalf("%+v is not among %v", victim, c.workerPIDs())
		}
		signalWorker(t, victim.PID, fault.signal)
		status := c.nodes[1].awaitStatus("numbers", func(s api.Status) error {
			if s.Workers[i].PID == victim.PID {
				return fmt.Errorf("%+v was not replaced", victim)
			}
			return allRunning(s)
		})
		out.awaitFlow()
		if now := status.Workers[i]; now.Restarts != 1 || now.Node != victim.Node || len(c.workerPIDs()) != 3 {
			t.Errorf("the worker is %+v, among %v", now, c.workerPIDs())
		}
		expectText(t, status.Workers[i].LastError, fault.reason)
	}
}

func TestWorkersOutliveTheirDaemons(t *testing.T) {
	t.Parallel()
	c, out := flowing(t)
	// A worker with no peers to vouch for it has only its answers to probes.
	alone, submitted := submitTest(c.nodes[0], "numbers", "--name", "alone", "-c", "topology.workers=1")
	submitted.ok("1 worker")
	alone.awaitFlow() // its spouts need their daemon to read their positions
	pids, home := c.workerPIDs(), c.nodes[0].status("alone").Workers[0].Node
	i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.id == home })
	others := slices.Delete(slices.Clone(c.nodes), i, i+1)

	// Longer than a dead node keeps its tasks, counted in tuples: three bolts take 8 ms for each.
	_ = c.nodes[i].signal(syscall.SIGKILL)
	for range 24 {
		alone.awaitFlow()
	}
	for _, status := range decoded[[]api.Status](others[0].gale("list", "--json")) {
		if status.Generation != 1 {
			t.Errorf("tasks of %s left a live worker: %+v", status.Name, status.Workers)
		}
	}

	_ = others[0].signal(syscall.SIGKILL)
	others[1].gale("list").fails("no leader")
	out.awaitFlow()
	_ = others[1].signal(syscall.SIGKILL)
	out.awaitFlow()
	for _, n := range c.nodes {
		n.start(nil)
	}
	c.awaitWhole()
	c.nodes[0].awaitStatus("numbers", allRunning)
	if now := c.workerPIDs(); !slices.Equal(now, pids) {
		t.Errorf("the workers were %v, and are now %v", pids, now)
	}
	c.nodes[0].gale("kill", "numbers").ok("no tuple left in flight")

	c.nodes[i].crash()
	alone.awaitFlow()
}

func TestAFrozenNodesWorkerIsShutOutAndStopped(t *testing.T) {
	t.Parallel()
	c, out := flowing(t)
	frozen, other := c.nodes[0], c.nodes[1]
	daemon, stray := frozen.server.Process.Pid, frozen.workerPIDs()[0]
	check(t, errors.Join(syscall.Kill(daemon, syscall.SIGSTOP), syscall.Kill(stray, syscall.SIGSTOP)))
	other.awaitStatus("numbers", notOn(frozen))
	out.awaitFlow()
	other.gale("deactivate", "numbers").ok()
	var before stats.Counts
	other.awaitStatus("numbers", func(s api.Status) error {
		was, spout := before, componentOf(s, "numbers")
		if before = componentOf(s, "sink").Counts; before != was || spout.Emitted != spout.Acked+spout.Failed {
			time.Sleep(time.Second) // every worker reports meanwhile
			return fmt.Errorf("the sink went from %+v to %+v", was, before)
		}
		return nil
	})

	// It wakes before its daemon, so nothing tells it that it is no longer active, or wanted.
	check(t, syscall.Kill(stray, syscall.SIGCONT))
	eventually(t, func() error {
		logs, _ := filepath.Glob(filepath.Join(frozen.dir, "logs", "*.log"))
		if text, _ := os.ReadFile(logs[0]); !strings.Contains(string(text), "the link from worker") {
			return fmt.Errorf("the stray has logged %q", text)
		}
		return nil
	})
	check(t, syscall.Kill(daemon, syscall.SIGCONT))
	eventually(t, func() error {
		if slices.Contains(frozen.workerPIDs(), stray) {
			return fmt.Errorf("%d still runs", stray)
		}
		return nil
	})
	c.awaitWhole()
	if after := componentOf(other.status("numbers"), "sink").Counts; after != before {
		t.Errorf("the stray's tuples took the sink from %+v to %+v", before, after)
	}

	// New workers start from the saved positions, which the stray must not have moved back.
	arrived, _ := out.numbers()
	other.gale("rebalance", "numbers").ok()
	other.gale("activate", "numbers").ok()
	out.awaitFlow()
	now, _ := out.numbers()
	for n, times := range arrived {
		if now[n] != times {
			t.Fatalf("%d arrived again", n)
		}
	}
}

// It runs alone, since it would starve other tests.
func TestFullCPULoadIsNotTakenForDeath(t *testing.T) {
	c := startCluster(t, 3)
	out, submitted := submitTest(c.nodes[0], "spinning")
	submitted.ok("3 workers")
	pids := c.workerPIDs()
	const load = 12 * time.Second // longer than a node or a worker may be silent
	for began := time.Now(); time.Since(began) < load; {
		out.awaitLines(len(out.lines()) + 100)
	}
	if status := c.nodes[1].status("spinning"); status.Generation != 1 || !slices.Equal(c.workerPIDs(), pids) {
		t.Errorf("the workers were %v, and are now %+v", pids, status.Workers)
	}
}

func TestAPinnedTaskWaitsForItsNode(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	home, other := c.nodes[0], c.nodes[1]
	input := writeFile(t, filepath.Join(home.dir, "work", "pinned", "in.txt"), "one\ntwo\n")
	file := writeFile(t, filepath.Join(t.TempDir(), "pinned.yaml"), `name: pinned
spouts: [{id: lines, type: file, with: {paths: [in.txt]}}]
bolts: [{id: words, type: split, parallelism: 2}]
streams: [{from: lines, to: words}]
`)
	home.gale("submit", file).ok("pinned to node " + home.id)
	awaitAcked(other, "pinned", "lines", 2)
	home.crash()
	other.awaitStatus("pinned", func(s api.Status) error {
		if len(s.Waiting) != 1 {
			return fmt.Errorf("%+v wait", s.Waiting)
		}
		return nil
	})
	other.gale("status", "pinned").ok(`"lines" has no worker`, home.id)

	writeFile(t, input, "one\ntwo\nthree\nfour\nfive\n")
	home.start(nil)
	other.awaitStatus("pinned", func(s api.Status) error {
		if acked := componentOf(s, "lines").Acked; acked < 3 {
			return fmt.Errorf("%d lines are acked", acked)
		}
		return allRunning(s)
	})
}

func TestStopWorkersDrainsAndARestartResumes(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.start([]string{"GALE_STOP_WORKERS=true"})
	n.awaitReady()
	out, submitted := submitTest(n, "numbers")
	submitted.ok()
	out.awaitFlow()
	check(t, n.signal(syscall.SIGTERM))
	if left := n.workerPIDs(); len(left) > 0 {
		t.Fatalf("workers %v are left", left)
	}
	n.start(nil)
	out.awaitFlow()
	out.expectNoRepeats()
}
