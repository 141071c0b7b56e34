package integration

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/api"
)

// exact is a running topology of testdata/topologies/exact.go.
type exact struct {
	*cluster
	file string
}

const exactKeys = 50

func startExact(t *testing.T) *exact {
	dir := t.TempDir() // first, so that it is removed last
	e := &exact{startCluster(t, 3), filepath.Join(dir, "sums.jsonl")}
	e.program("exact", "submit", testTopologies(t), "--name", "exact").ok("exactly-once")
	e.awaitCommits()
	return e
}

func (e *exact) via() *node {
	return e.nodes[slices.IndexFunc(e.nodes, func(n *node) bool { return n.server != nil })]
}

func (e *exact) program(version string, args ...string) result {
	e.t.Helper()
	return e.via().gale(append(args, "--", version, e.file)...)
}

type tally struct{ Count, Sum int64 }

func (e *exact) tally(component string, key ...string) (got tally, err error) {
	r := e.via().gale(append([]string{"get", "exact", component}, key...)...)
	if r.err != nil {
		return got, r.err
	}
	return got, json.Unmarshal([]byte(r.ok()), &got)
}

// awaitCommits waits until many more events have committed, with all the state on two nodes.
func (e *exact) awaitCommits() {
	e.t.Helper()
	from := int64(-1)
	eventually(e.t, func() error {
		total, err := e.tally("total")
		if err == nil && from < 0 {
			from = total.Count
		}
		if err != nil || total.Count < from+300 {
			return fmt.Errorf("%d events have committed since %d: %w; %s", total.Count, from, err, e.via().gale("status", "exact").stdout)
		}
		if copies := e.via().status("exact").Transactions.Copies; copies < min(len(e.nodes), 2) {
			return fmt.Errorf("the state has %d copies", copies)
		}
		return nil
	})
}

// expectUndisturbed stops the flow, and compares all results with those that so many events must give.
func (e *exact) expectUndisturbed() {
	e.t.Helper()
	e.awaitCommits()
	e.via().gale("deactivate", "exact").ok()
	eventually(e.t, func() error {
		total, err := e.tally("total")
		if n := total.Count; err != nil || total.Sum != n*(n-1)/2 {
			return fmt.Errorf("the total is %+v: %w", total, err)
		}
		for key := int64(0); key < exactKeys; key += 7 {
			var wanted tally
			for n := key; n < total.Count; n += exactKeys {
				wanted = tally{wanted.Count + 1, wanted.Sum + n}
			}
			if got, err := e.tally("count", fmt.Sprint(key)); err != nil || got != wanted {
				return fmt.Errorf("key %d has %+v, want %+v: %w", key, got, wanted, err)
			}
		}
		return e.checkWindows(total.Count)
	})
	if rejected := decoded[[]rejects.Record](e.via().gale("rejected", "exact", "--json")); len(rejected) > 0 {
		e.t.Fatalf("%d tuples were rejected: %s", len(rejected), rejected[0].Cause)
	}
}

// checkWindows wants each window that the watermark has passed, once, and no other. Times are in events.
func (e *exact) checkWindows(events int64) error {
	const size, slide, lag = 400, 200, 100
	wanted := map[[2]int64]int64{}
	for n := range events {
		for end := n/slide*slide + slide; end <= n+size && end <= events-1-lag; end += slide {
			wanted[[2]int64{n % exactKeys, end}] += n
		}
	}
	written, err := os.ReadFile(e.file)
	for line := range bytes.Lines(written) {
		var got struct {
			End      time.Time
			Key, Sum int64
		}
		err := json.Unmarshal(line, &got)
		window := [2]int64{got.Key, got.End.UnixMilli() / 10}
		if sum, ok := wanted[window]; err != nil || !ok || sum != got.Sum {
			return fmt.Errorf("after %d events, %s is repeated, early or wrong: %w", events, line, err)
		}
		delete(wanted, window)
	}
	if len(wanted) > 0 {
		return errors.Join(fmt.Errorf("%d windows are missing", len(wanted)), err)
	}
	return err
}

func (e *exact) workerOfTask(component string) api.Worker {
	status := e.via().awaitStatus("exact", allRunning)
	task := componentOf(status, component).TaskReports[0].Task
	return status.Workers[slices.IndexFunc(status.Workers, func(w api.Worker) bool { return slices.Contains(w.Tasks, task) })]
}

func (e *exact) crashAt(step, delay string) {
	e.t.Helper()
	path := filepath.Join(filepath.Dir(e.file), "crash-"+step)
	check(e.t, os.Rename(writeFile(e.t, path+".new", delay), path))
	eventually(e.t, func() error {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("no worker has come to the step %s", step)
		}
		return nil
	})
}

func TestNoFailureOfWorkersChangesAnExactResult(t *testing.T) {
	t.Parallel()
	e := startExact(t)
	signalWorker(t, e.workerOfTask("count").PID, syscall.SIGKILL)
	e.awaitCommits()

	// A second kill while the first is being recovered from.
	first, second := e.workerOfTask("sums"), e.via().status("exact").Workers
	signalWorker(t, first.PID, syscall.SIGKILL)
	e.via().awaitStatus("exact", func(s api.Status) error {
		if slices.ContainsFunc(s.Workers, func(w api.Worker) bool { return w.ID == first.ID && (w.PID == first.PID || w.PID == 0) }) {
			return errors.New("the worker has not been started again")
		}
		return nil
	})
	signalWorker(t, second[slices.IndexFunc(second, func(w api.Worker) bool { return w.ID != first.ID })].PID, syscall.SIGKILL)
	e.awaitCommits()

	// The delays after Prepare fall while changes are staged, while Raft commits, and while that is announced.
	for _, at := range [][2]string{{"positions", "0"}, {"prepare", "0"}, {"prepare", "3ms"}, {"prepare", "15ms"}, {"commit", "0"}, {"commit", "2ms"}} {
		e.crashAt(at[0], at[1])
		e.awaitCommits()
	}
	e.expectUndisturbed()
}

func TestNoFailureOfNodesChangesAnExactResult(t *testing.T) {
	t.Parallel()
	e := startExact(t)

	// The leader's whole node freezes, is replaced, and wakes.
	leader, others := e.leader()
	e.nodes = append(others, leader)
	frozen := append(leader.workerPIDs(), leader.server.Process.Pid)
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
		for _, pid := range frozen {
			check(t, syscall.Kill(pid, signal))
		}
		e.awaitCommits()
	}
	e.awaitWhole()

	leader, others = e.leader()
	leader.crash()
	check(t, os.RemoveAll(leader.dir))
	e.nodes = others
	e.awaitCommits()
	eventually(t, func() error { return e.via().gale("remove", leader.id).err }) // once it is known to be dead
	e.grow(nil)

	for _, n := range e.nodes {
		n.crash()
	}
	for _, n := range e.nodes {
		n.start(nil)
	}
	e.awaitWhole()
	e.expectUndisturbed()
}

func TestStateFollowsItsTopologyThroughItsLife(t *testing.T) {
	t.Parallel()
	e, program := startExact(t), testTopologies(t)
	for _, tasks := range []string{"3", "2"} {
		e.via().gale("rebalance", "exact", "-e", "count="+tasks, "-e", "sums="+tasks, "-e", "file="+tasks).ok()
		e.awaitCommits()
	}
	e.program("exact-other", "swap", "exact", program).fails(`"count"`, "value.count", "--drop-state")
	e.program("exact-wider", "swap", "exact", program).ok()
	e.awaitCommits()

	e.via().gale("kill", "exact", "-w", "0").ok()
	e.via().gale("get", "exact", "count", "no such key").fails("nothing for the key")
	e.via().gale("get", "exact", "relay", "1").fails(`no bolt "relay" with managed state`)
	e.program("exact", "submit", program, "--name", "exact").fails("no longer has its value.note")
	e.program("exact-wider", "submit", program, "--name", "exact").ok("resumes")
	e.expectUndisturbed()

	// A backup taken in full flow goes back to an earlier commit, so only the state can be compared after it.
	e.via().gale("activate", "exact").ok()
	e.awaitCommits()
	backup := filepath.Join(t.TempDir(), "backup")
	e.via().gale("backup", backup).ok()
	e.via().gale("kill", "exact", "--purge").ok()
	e.via().gale("restore", backup).ok()
	e.awaitCommits()
	if total, err := e.tally("total"); err != nil || total.Sum != total.Count*(total.Count-1)/2 {
		t.Errorf("after a restore, the total is %+v: %v", total, err)
	}
}

func TestATopologyWhoseStateIsGoneStopsAndSaysSo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	e := &exact{startCluster(t, 1), filepath.Join(dir, "sums.jsonl")}
	e.program("exact", "submit", testTopologies(t), "--name", "exact").ok()
	e.awaitCommits()
	n := e.via()
	n.gale("status", "exact").ok("on one node only")
	n.crash()
	check(t, os.RemoveAll(filepath.Join(n.dir, "state")))
	n.start(nil)
	n.awaitReady()
	committed := n.status("exact").Transactions.Committed
	eventually(t, func() error {
		if status := n.gale("status", "exact").ok(); !bytes.Contains([]byte(status), []byte("every copy of some of the state is gone")) {
			return errors.New(status)
		}
		return nil
	})
	if now := n.status("exact").Transactions.Committed; now != committed {
		t.Errorf("transaction %d committed after %d, with no state", now, committed)
	}
}

func TestTheRestGoOnWhenANodeWithAnEveryNodeSpoutDies(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	file := writeFile(t, filepath.Join(t.TempDir(), "topology.yaml"), `
name: logs
spouts: [{id: lines, type: file, on: every-node, with: {paths: [app.log]}}]
bolts: [{id: count, type: count, parallelism: 3, with: {by: [line]}}]
streams: [{from: lines, to: count}]
`)
	c.nodes[0].gale("submit", file).ok("exactly-once")
	log := func(n *node) { appendTo(t, filepath.Join(n.dir, "work", "logs", "app.log"), "hit\n") }
	awaitCount := func(count int) {
		t.Helper()
		eventually(t, func() error {
			r := c.nodes[0].gale("get", "logs", "count", "hit")
			if r.err != nil || r.ok() != fmt.Sprintln(count) {
				return fmt.Errorf("the count is not %d: %+v", count, r)
			}
			return nil
		})
	}
	for _, n := range c.nodes {
		writeFile(t, filepath.Join(n.dir, "work", "logs", "app.log"), "hit\n")
	}
	awaitCount(3)
	c.nodes[2].crash()
	for _, n := range c.nodes {
		log(n)
	}
	awaitCount(5)
	c.nodes[2].start(nil)
	awaitCount(6)
}
