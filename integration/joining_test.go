package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/node/api"
)

func TestOnlyTheTokenGetsIn(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	member, stranger := c.nodes[0], newNode(t)
	wrong := strings.TrimSpace(runGale(t, nil, "token", "--new").ok())
	join := stranger.serverArgs("--join", member.address)
	runGale(t, []string{"GALE_TOKEN=" + wrong}, join...).fails("cannot join", "token")
	runGale(t, nil, join...).fails("GALE_TOKEN")
	runGale(t, []string{"GALE_TOKEN=" + wrong}, "nodes", "--addr", member.address).fails("the token is not that cluster's")
	runGale(t, nil, "nodes", "--addr", member.address).fails("no token")
	if nodes := member.nodes(); len(nodes) != 3 {
		t.Errorf("the nodes are %+v", nodes)
	}
	for _, r := range []struct {
		path, token string
		status      int
	}{
		{"/healthz", "", http.StatusOK},
		{"/api/v1/nodes", "", http.StatusUnauthorized},
		{"/api/v1/nodes", wrong, http.StatusUnauthorized},
		{"/no/such/path", "", http.StatusUnauthorized},
		{"/api/v1/nodes", c.token, http.StatusOK},
	} {
		if status := member.get(r.path, r.token); status != r.status {
			t.Errorf("%s gave %d, want %d", r.path, status, r.status)
		}
	}
	if log, _ := os.ReadFile(member.logFile()); strings.Contains(string(log), c.token) {
		t.Error("the token is in the log")
	}

	// The failed attempts left nothing that stands in the way of the right token. A fourth node does not vote.
	stranger.start([]string{"GALE_TOKEN=" + c.token}, "--join", member.address)
	c.nodes = append(c.nodes, stranger)
	c.awaitWhole()
}

func TestAClusterGrowsAndItsNodesMove(t *testing.T) {
	t.Parallel()
	first, second, third := newNode(t), newNode(t), newNode(t)
	first.start(nil)
	first.awaitReady()
	runGale(t, nil, first.serverArgs()...).fails(first.dir, "in use")
	c := &cluster{t: t, token: strings.TrimSpace(first.gale("token").ok()), nodes: []*node{first, second}}
	env := []string{"GALE_TOKEN=" + c.token}

	config := writeFile(t, filepath.Join(t.TempDir(), "node.yaml"), fmt.Sprintf("join: [%q]\nlabel: {zone: b}\n", first.address))
	second.start(env, "--config", config)
	c.awaitWhole()
	if nodes := first.nodes(); !slices.ContainsFunc(nodes, func(n api.Node) bool { return n.Labels["zone"] == "b" && !n.Voter }) {
		t.Errorf("the second of two nodes must not vote: %+v", nodes)
	}
	third.start(append(env, "GALE_JOIN="+second.address))
	c.nodes = append(c.nodes, third)
	c.awaitWhole()

	id := third.id
	check(t, third.signal(syscall.SIGTERM))
	third.port = freePorts(t)
	third.address = fmt.Sprint("127.0.0.1:", third.port)
	third.start(nil)
	c.awaitWhole()
	if third.id != id {
		t.Errorf("node %s came back as %s", id, third.id)
	}

	second.crash()
	third.crash()
	first.gale("list").fails("no leader")
	first.gale("nodes").ok("dead")
}

func TestTheTokenChangesUnderARunningTopology(t *testing.T) {
	t.Parallel()
	c, out := flowing(t)
	member, pids, old := c.nodes[0], c.workerPIDs(), []string{"GALE_TOKEN=" + c.token}
	token := strings.TrimSpace(member.gale("token", "--rotate").ok())
	for _, n := range c.nodes {
		if n.get("/api/v1/nodes", c.token) != http.StatusUnauthorized || n.get("/api/v1/nodes", token) != http.StatusOK {
			t.Errorf("%s does not take the new token alone", n.address)
		}
		n.gale("token").ok(token)
	}
	out.awaitFlow()
	if now := c.workerPIDs(); !slices.Equal(now, pids) {
		t.Errorf("the workers were %v, and are now %v", pids, now)
	}
	newcomer := newNode(t)
	runGale(t, old, newcomer.serverArgs("--join", member.address)...).fails("cannot join")
	newcomer.start([]string{"GALE_TOKEN=" + token}, "--join", member.address)
	c.nodes = append(c.nodes, newcomer)

	// A node whose service file still has the old token restarts, and its new worker links with those from before the change.
	member.crash()
	member.start(old)
	c.awaitWhole()
	member.awaitStatus("numbers", allRunning)
	out.awaitFlow()
	newcomer.gale("rebalance", "numbers").ok("4 new workers")
	out.awaitFlow()
}
