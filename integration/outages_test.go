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

	"github.com/gale/gale/node/api"
)

// forgottenAfter is how long a partition must last for gossip to forget the far side.
const forgottenAfter = 40 * time.Second

func notOn(n *node) func(api.Status) error {
	return func(s api.Status) error {
		if slices.ContainsFunc(s.Workers, func(w api.Worker) bool { return w.Node == n.id }) {
			return fmt.Errorf("a worker is still on %s: %+v", n.id, s.Workers)
		}
		return allRunning(s)
	}
}

func TestALeaderThatIsCutOffRejoinsAndItsStraysStop(t *testing.T) {
	t.Parallel()
	c, network := startOnNetwork(t, 3)
	out, submitted := submitTest(c.nodes[0], "numbers")
	submitted.ok("3 workers")
	out.awaitFlow()

	// Each node takes a command while leaders come and go, and all must agree on the last.
	for i, command := range []string{"deactivate", "activate", "deactivate", "activate"} {
		leader, others := c.leader()
		network.cut(leader)
		others[i%2].gale("list").ok()
		network.heal(leader)
		c.nodes[i%3].gale(command, "numbers").ok()
		c.awaitWhole()
		for _, n := range c.nodes {
			if status := n.status("numbers").Status; (status == "active") != (command == "activate") {
				t.Fatalf("after %s, %s has it %s", command, n.address, status)
			}
		}
	}

	leader, others := c.leader()
	others[0].gale("rebalance", "numbers").ok("3 new workers")
	network.cut(leader)
	longEnough := time.After(forgottenAfter)
	others[0].awaitStatus("numbers", notOn(leader))
	out.awaitFlow()
	others[0].gale("deactivate", "numbers").ok()
	leader.gale("kill", "numbers").fails("no leader")
	strays := leader.workerPIDs()
	if len(strays) != 1 {
		t.Fatalf("the node that is cut off runs %v", strays)
	}
	<-longEnough
	network.heal(leader)
	c.awaitWhole()
	eventually(t, func() error {
		if slices.Contains(leader.workerPIDs(), strays[0]) {
			return fmt.Errorf("%v still run", strays)
		}
		return nil
	})
	leader.gale("activate", "numbers").ok()
	out.awaitFlow()
}

func TestAWholeClusterComesBackOnNewAddresses(t *testing.T) {
	t.Parallel()
	c, out := flowing(t)
	// A swap saves positions past the first numbers, so that starting over would show.
	out.swap(c.nodes[0], "numbers", "numbers").ok("no tuple left in flight")
	leader, _ := c.leader()
	late, submitted := submitTest(leader, "numbers", "--name", "late")
	submitted.ok()
	for _, n := range c.nodes {
		n.crash()
	}
	for _, n := range c.nodes {
		n.port = freePorts(t)
		n.address = fmt.Sprint("127.0.0.1:", n.port)
		n.start(nil, "--join", c.nodes[0].address)
	}
	c.awaitWhole()
	out.awaitFlow()
	late.awaitFlow()
	if seen, _ := out.numbers(); seen[0] != 1 {
		t.Errorf("0 arrived %d times", seen[0])
	}
}

func TestAFullDiskPausesStateAndLosesNothing(t *testing.T) {
	t.Parallel()
	inside, n, counts := newNamespace(t, "--mount"), newNode(t), newCounter(t)
	check(t, os.Mkdir(n.dir, 0o700))
	inside.run("mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", n.dir)
	n.inside = inside
	n.start(nil)
	n.awaitReady()
	n.gale("submit", counts.file).ok()
	counts.feed(1000)
	counts.awaitCounted(n, "counter", 1000)

	filler := filepath.Join("/proc", inside.pid, "root", n.dir, "filler")
	counts.whileFed(func() {
		if err := os.WriteFile(filler, make([]byte, 256<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk gave %v", err)
		}
		eventually(t, func() error {
			if status := n.gale("status", "counter"); !strings.Contains(status.stdout, "is full") {
				return fmt.Errorf("the status does not name the disk: %s%s", status.stdout, status.stderr)
			}
			return nil
		})
		check(t, os.Remove(filler))
	})
	counts.awaitCounted(n, "counter", counts.fed)
	counts.awaitOutput(func(int) int { return 1 })
}

func TestAFullDiskTakesOutOnlyItsNode(t *testing.T) {
	t.Parallel()
	inside, full := newNamespace(t, "--mount"), newNode(t)
	check(t, os.Mkdir(full.dir, 0o700))
	inside.run("mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", full.dir)
	full.inside = inside
	full.start(nil)
	full.awaitReady()
	c := &cluster{t: t, token: strings.TrimSpace(full.gale("token").ok()), nodes: []*node{newNode(t), newNode(t), full}}
	for _, n := range c.nodes[:2] {
		n.start([]string{"GALE_TOKEN=" + c.token}, "--join", full.address)
	}
	c.awaitWhole()
	other := c.nodes[0]
	out, submitted := submitTest(other, "numbers")
	submitted.ok("3 workers")

	filler := filepath.Join("/proc", inside.pid, "root", full.dir, "filler")
	if err := os.WriteFile(filler, make([]byte, 128<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	other.awaitNode(full.id, func(n api.Node) bool { return n.Trouble != "" && !n.Leader })
	other.gale("nodes").ok("the disk of " + full.dir + " is full")
	other.awaitStatus("numbers", notOn(full))
	out.awaitFlow()

	check(t, os.Remove(filler))
	other.awaitNode(full.id, func(n api.Node) bool { return n.Trouble == "" })
	full.gale("rebalance", "numbers").ok("3 new workers")
	out.awaitFlow()
}
