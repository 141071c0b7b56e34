package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

func expectRejected(n *node, name string, count int) []rejects.Record {
	n.t.Helper()
	stored := decoded[[]rejects.Record](n.gale("rejected", name, "--json"))
	if len(stored) != count {
		n.t.Fatalf("%d tuples are stored, want %d", len(stored), count)
	}
	return stored
}

func TestResendAfterASwapSendsEachTupleOnce(t *testing.T) {
	t.Parallel()
	const count = 1200 // the even ones are more than a chunk
	limit := fmt.Sprint("count=", count)
	c := startCluster(t, 3)
	a, b, away := c.nodes[0], c.nodes[1], c.nodes[2]
	out, submitted := submitTest(a, "picky", "-c", limit)
	submitted.ok("3 workers")
	awaitAcked(a, "picky", "numbers", count)
	expectRejected(b, "picky", count/2)

	out.swap(a, "picky", "picky", "-c", limit, "-c", "reject=100").ok()
	b.gale("rejected", "picky", "--resend").ok("588 of 600 rejected tuples went through", "12 were rejected again")
	expectText(t, expectRejected(a, "picky", count/100)[0].Cause, "a multiple of 100")

	// A bolt that only fails ends the command, and not the tuples.
	out.swap(a, "picky", "failing", "-c", limit, "-c", "topology.max.attempts=1000").ok()
	b.gale("rejected", "picky", "--resend", "-w", "0.3").fails("stay stored", "none finished")
	expectRejected(a, "picky", count/100)

	// A node that misses the resend must not bring its copies back.
	away.crash()
	a.awaitStatus("picky", notOn(away))
	out.swap(a, "picky", "numbers", "-c", limit).ok()
	if resent := decoded[api.Resent](b.gale("rejected", "picky", "--resend", "--json")); resent.Done != count/100 {
		t.Errorf("it resent %+v", resent)
	}
	away.start(nil)
	c.awaitWhole()
	expectRejected(away, "picky", 0)
	if out.expectNoRepeats(); len(out.lines()) != count {
		t.Errorf("%d numbers arrived, want %d", len(out.lines()), count)
	}

	away.gale("rejected", "picky", "--resend").ok("0 of 0 rejected")
	a.gale("kill", "picky").ok()
	a.gale("rejected", "picky", "--resend").fails("no topology named", "gale submit")
}

func TestATupleThatEndsItsWorkerIsSetAside(t *testing.T) {
	t.Parallel()
	const count = 300
	n := startCluster(t, 1).nodes[0]
	out, submitted := submitTest(n, "exiting", "-c", fmt.Sprint("count=", count), "-c", "topology.workers=2")
	submitted.ok()
	eventually(t, func() error {
		seen, _ := out.numbers()
		if stored := decoded[[]rejects.Record](n.gale("rejected", "exiting", "--json")); len(seen) != count-1 || len(stored) == 0 {
			return fmt.Errorf("%d numbers have arrived, and these are set aside: %+v", len(seen), stored)
		}
		return nil
	})
	expectText(t, string(expectRejected(n, "exiting", 1)[0].Tuple), `"n": 10`)
	n.gale("status", "exiting").ok("Last failure of worker", "exit status 3")

	// A worker that is killed cannot remove its own record of crashes.
	boxes := func() []string {
		found, _ := filepath.Glob(filepath.Join(n.dir, "run", control.CrashFolder, "*"))
		return found
	}
	check(t, syscall.Kill(n.workerPIDs()[0], syscall.SIGSTOP))
	if len(boxes()) != 2 {
		t.Errorf("two workers have the records %v", boxes())
	}
	n.gale("kill", "exiting", "-w", "0").ok()
	eventually(t, func() error {
		if left := boxes(); len(left) > 0 {
			return fmt.Errorf("%v are left", left)
		}
		return nil
	})
}

func TestStatusShowsTroubleAndKillShutsHooksDown(t *testing.T) {
	t.Parallel()
	n := startCluster(t, 1).nodes[0]
	_, submitted := submitTest(n, "failing")
	submitted.ok()
	n.awaitStatus("failing", func(s api.Status) error {
		tasks := componentOf(s, "sink").TaskReports
		if !slices.ContainsFunc(tasks, func(r stats.TaskReport) bool { return r.State == stats.TaskFailing && r.Note == "not my day" }) {
			return fmt.Errorf("the sink's tasks are %+v", tasks)
		}
		return nil
	})
	awaitText(t, func() string { return n.gale("status", "failing").ok() }, "P99", `"sink" is failing many tuples`, `of "sink" says: not my day`)
	n.gale("kill", "failing", "-w", "0").ok()

	out, submitted := submitTest(n, "hooked", "-c", "topology.workers=2")
	submitted.ok()
	n.awaitStatus("hooked", func(s api.Status) error {
		if spout := componentOf(s, "numbers"); spout.P50 <= 0 || spout.P99 < spout.P50 {
			return fmt.Errorf("the spout's p50 is %s, and its p99 %s", spout.P50, spout.P99)
		}
		return nil
	})
	n.gale("kill", "hooked").ok()
	if left, _ := filepath.Glob(filepath.Join(out.dir, "farewell-*")); len(left) != 2 {
		t.Errorf("the hooks of two workers left %v", left)
	}
}

func TestRejectedTuplesAreCopiedAgainWhenANodeIsLost(t *testing.T) {
	t.Parallel()
	const count = 200
	c := startCluster(t, 3)
	_, submitted := submitTest(c.nodes[0], "picky", "-c", fmt.Sprint("count=", count))
	submitted.ok("3 workers")
	awaitAcked(c.nodes[0], "picky", "numbers", count)
	holders := c.nodes[0].status("picky").Stored.Rejected
	i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.id == holders[0] })
	lost, via := c.nodes[i], c.nodes[(i+1)%3]
	lost.crash()
	via.awaitStatus("picky", func(s api.Status) error {
		if len(s.Stored.Rejected) != 2 || slices.Contains(s.Stored.Rejected, lost.id) {
			return fmt.Errorf("the tuples are on %v", s.Stored.Rejected)
		}
		return nil
	})
	via.gale("kill", "picky", "-w", "0").ok()
	stored := len(via.rejected("picky"))
	if stored < count/2 { // a spout that was on the lost node may repeat some
		t.Fatalf("%d tuples are stored", stored)
	}
	backup := filepath.Join(t.TempDir(), "backup")
	via.gale("backup", backup).ok()
	via.gale("restore", backup, "--as", "copy").ok()
	expectRejected(via, "copy", stored)
}
