package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/node/api"
)

// awaitVoters waits until exactly that many nodes vote, all of them alive and in service.
func awaitVoters(n *node, want int) {
	n.t.Helper()
	eventually(n.t, func() error {
		voters := slices.DeleteFunc(n.nodes(), func(l api.Node) bool { return !l.Voter })
		if len(voters) != want || slices.ContainsFunc(voters, func(l api.Node) bool { return l.Status != api.Alive }) {
			return fmt.Errorf("the voters are %+v, want %d", voters, want)
		}
		return nil
	})
}

func TestVotesAndTasksFollowTheNodes(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 5)
	leader, others := c.leader()
	client, wiped := others[0], others[1]
	out, submitted := submitTest(client, "numbers")
	submitted.ok("5 workers")
	out.awaitFlow()

	// It comes back with nothing but its command line, and takes the vote of its former self.
	wiped.crash()
	check(t, os.RemoveAll(wiped.dir))
	var all []string
	for _, n := range c.nodes {
		all = append(all, n.address)
	}
	wiped.start([]string{"GALE_TOKEN=" + c.token}, "--join", strings.Join(all, ","))
	wiped.awaitReady()
	client.awaitNode(wiped.id, func(n api.Node) bool { return n.Status == api.Dead && !n.Voter })
	awaitVoters(client, 5)
	client.gale("remove", wiped.address).fails("could be any of")
	client.gale("remove", wiped.id).ok("is removed")
	c.awaitWhole()
	out.awaitFlow()

	client.gale("remove", leader.id).fails("gale drain")
	client.gale("drain", leader.address).ok("is drained", "memory")
	if pids := leader.workerPIDs(); len(pids) > 0 {
		t.Errorf("workers %v are left on a drained node", pids)
	}
	awaitVoters(client, 3)
	out.awaitFlow()
	client.gale("drain", leader.id, "--undo").ok("back in service")
	awaitVoters(client, 5)
	client.gale("drain", leader.id).ok()
	client.gale("remove", leader.id).ok("is removed")
	if err := leader.signal(syscall.Signal(0)); err == nil {
		t.Error("a removed node ended with status 0")
	}
	runGale(t, nil, leader.serverArgs()...).fails("has been removed")
	c.nodes = others
	c.awaitWhole()
	out.awaitFlow()
}

func TestALostQuorumIsRecoveredAndALostClusterRestored(t *testing.T) {
	t.Parallel()
	c, out := flowing(t)
	survivor, follower, lost := c.nodes[0], c.nodes[1], c.nodes[2]
	survivor.gale("recover").fails("is running")
	for _, n := range c.nodes {
		n.crash()
	}
	survivor.gale("recover").ok("only voter")
	survivor.start(nil)
	survivor.awaitReady()
	out.awaitFlow()

	follower.gale("recover", "--follow").ok()
	runGale(t, nil, follower.serverArgs()...).fails("--join")
	follower.start(nil, "--join", survivor.address)
	survivor.gale("remove", lost.id).ok()
	id := follower.id
	c.nodes = c.nodes[:2]
	if c.awaitWhole(); follower.id != id {
		t.Errorf("node %s came back as %s", id, follower.id)
	}

	// A rebalance saves the positions, and the new workers hold them still.
	survivor.awaitStatus("numbers", allRunning)
	out.awaitFlow()
	survivor.gale("deactivate", "numbers").ok()
	survivor.gale("rebalance", "numbers").ok("no tuple left in flight")
	file := filepath.Join(t.TempDir(), "backup")
	follower.gale("backup", file).ok()
	follower.gale("restore", file).fails("nothing was restored", "in use")
	survivor.crash()
	follower.crash()

	stranger := startCluster(t, 1).nodes[0]
	stranger.gale("restore", file).fails("nothing was restored", "GALE_TOKEN")
	heir := newNode(t)
	heir.start([]string{"GALE_TOKEN=" + c.token})
	heir.awaitReady()
	heir.gale("restore", file).ok("numbers is inactive")
	before, _ := out.numbers()
	heir.gale("activate", "numbers").ok()
	out.awaitFlow()
	heir.crash()
	if after, _ := out.numbers(); after[0] != before[0] {
		t.Error("the restored topology started over")
	}
}

func TestTwentyFiveNodesStartedAtOnceFormOneCluster(t *testing.T) {
	if os.Getenv("INTEGRATION_LARGE") == "" {
		t.Skip("set INTEGRATION_LARGE=1 to run it")
	}
	c := startCluster(t, 25)
	out, submitted := submitTest(c.nodes[24], "numbers")
	submitted.ok("9 workers")
	out.awaitFlow()
}

func TestANodeThatIsRetiredAtOnceTakesNothingWithIt(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	old := c.nodes[0]
	writeFile(t, filepath.Join(old.dir, "work", "kept", "in.txt"), `{"word":"wind","at":1}`+"\ntorn\n")
	submitStoredCounts(old, "kept")
	eventually(t, func() error { return old.gale("get", "kept", "count", "wind").err })
	old.gale("kill", "kept").ok("no tuple left in flight")

	heir := newNode(t) // grow would wait long enough for the copies to be made anyway
	heir.start([]string{"GALE_TOKEN=" + c.token}, "--join", old.address)
	heir.awaitReady()
	heir.gale("drain", old.address).ok()
	heir.gale("remove", old.address).ok("is removed")
	old.crash()
	heir.gale("backup", filepath.Join(t.TempDir(), "backup")).ok()
	heir.gale("get", "kept", "count", "wind").ok("1\n")
	heir.gale("rejected", "kept").ok("torn")
}
