package integration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gale/gale/node/api"
)

// portsPerNode is a node's own port, followed by its workers'.
const portsPerNode = 16

// Blocks of ports are taken in turn from a random start. They lie below those that the kernel hands out,
// so that no connection takes one while its server is down.
var (
	firstBlock  = rand.IntN(700)
	blocksTaken atomic.Int64
)

func freePorts(t *testing.T) (first int) {
	for range 100 {
		first = 20000 + (firstBlock+int(blocksTaken.Add(1)))%700*portsPerNode
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first)); err == nil {
			listener.Close()
			return first
		}
	}
	t.Fatal("no free port")
	return 0
}

// node is one `gale server`, running or not.
type node struct {
	t                *testing.T
	id, address, dir string
	port             int
	server           *exec.Cmd
	// binary, if set, is the gale that its daemon runs.
	binary string
	// inside, if set, holds the namespaces that its daemon and its clients run in.
	inside *namespace
}

// newNode gives a node a folder and ports. When the test ends, so do the node's processes.
func newNode(t *testing.T) *node {
	galeBinary(t)
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	n := &node{t: t, dir: filepath.Join(root, "data"), port: freePorts(t)}
	n.address = fmt.Sprint("127.0.0.1:", n.port)
	t.Cleanup(func() {
		n.crash()
		logs, _ := filepath.Glob(filepath.Join(n.dir, "logs", "*.log"))
		for _, path := range append(logs, n.logFile()) {
			text, _ := os.ReadFile(path)
			if strings.Contains(string(text), "DATA RACE") {
				t.Errorf("%s:\n%s", path, text)
			} else if t.Failed() && len(text) > 0 {
				t.Logf("%s:\n%s", path, text[max(0, len(text)-6000):])
			}
		}
	})
	return n
}

func (n *node) logFile() string { return n.dir + ".log" }

func (n *node) serverArgs(more ...string) []string {
	ports := fmt.Sprintf("%d-%d", n.port+1, n.port+portsPerNode-1)
	return append([]string{"server", "--data-dir", n.dir, "--bind", n.address, "--worker-ports", ports}, more...)
}

// start starts the daemon, and does not wait for it.
func (n *node) start(env []string, args ...string) {
	log, err := os.OpenFile(n.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(n.t, err)
	defer log.Close()
	n.server = galeCommand(context.Background(), n.t, env, n.serverArgs(args...)...)
	n.server.Path = cmp.Or(n.binary, n.server.Path)
	n.inside.enter(n.server)
	n.server.Stdout, n.server.Stderr = log, log
	check(n.t, n.server.Start())
}

// get returns the status of a plain HTTP request, or 0 if there is no answer.
func (n *node) get(path, token string) int {
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.address+path, nil)
	check(n.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	response.Body.Close()
	return response.StatusCode
}

func (n *node) awaitReady() {
	n.t.Helper()
	eventually(n.t, func() error {
		if n.inside != nil { // out of reach of the test's own HTTP
			return n.gale("list").err
		}
		if status := n.get("/readyz", ""); status != http.StatusOK {
			return fmt.Errorf("/readyz of %s is %d", n.address, status)
		}
		return nil
	})
}

// signal sends a signal to the daemon alone, and waits for it to exit.
func (n *node) signal(signal syscall.Signal) error {
	server := n.server
	if n.server = nil; server == nil {
		return nil
	}
	_ = server.Process.Signal(signal) // Wait tells how it ended
	return server.Wait()
}

// crash is the loss of the machine: kill -9 of the daemon and its workers.
func (n *node) crash() {
	_ = n.signal(syscall.SIGKILL)
	for pids := n.workerPIDs(); len(pids) > 0; pids = n.workerPIDs() {
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just exited
		}
	}
}

// signalWorker refuses a worker with no process, since a signal to pid 0 would reach the tests themselves.
func signalWorker(t *testing.T, pid int, signal syscall.Signal) {
	t.Helper()
	if pid <= 0 {
		t.Fatal("the worker has no process")
	}
	check(t, syscall.Kill(pid, signal))
}

// workerPIDs lists the processes that run in this node's folder, whatever the node believes.
func (n *node) workerPIDs() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if cwd, _ := os.Readlink(filepath.Join("/proc", entry.Name(), "cwd")); err == nil && strings.HasPrefix(cwd, n.dir+"/work/") {
			pids = append(pids, pid)
		}
	}
	return pids
}

// gale runs a client command through this node, which it finds by the data folder.
func (n *node) gale(args ...string) result {
	n.t.Helper()
	return runGaleIn(n.t, n.inside, []string{"GALE_DATA_DIR=" + n.dir}, args...)
}

func (n *node) status(name string) api.Status {
	n.t.Helper()
	return n.awaitStatus(name, func(api.Status) error { return nil })
}

func (n *node) nodes() []api.Node {
	n.t.Helper()
	return decoded[[]api.Node](n.gale("nodes", "--json"))
}

// awaitNode waits until this node lists another as test wants it.
func (n *node) awaitNode(id string, test func(api.Node) bool) {
	n.t.Helper()
	eventually(n.t, func() error {
		if nodes := n.nodes(); !slices.ContainsFunc(nodes, func(l api.Node) bool { return l.ID == id && test(l) }) {
			return fmt.Errorf("the nodes are %+v", nodes)
		}
		return nil
	})
}

// awaitStatus waits until try accepts the topology's status, and returns that.
// It passes over one that lacks the counts of a node, which may only have been slow to answer.
func (n *node) awaitStatus(name string, try func(api.Status) error) (status api.Status) {
	n.t.Helper()
	eventually(n.t, func() error {
		r := n.gale("status", name, "--json")
		if r.err != nil && strings.Contains(r.stderr, "no leader") { // a busy machine may call an election at any time
			return errors.New(r.stderr)
		}
		status = decoded[api.Status](r)
		if slices.ContainsFunc(status.Workers, func(w api.Worker) bool { return w.State == api.WorkerUnknown }) {
			return fmt.Errorf("a node does not answer for its workers: %+v", status.Workers)
		}
		return try(status)
	})
	return status
}

func componentOf(status api.Status, id string) api.Component {
	return status.Components[slices.IndexFunc(status.Components, func(c api.Component) bool { return c.ID == id })]
}

type cluster struct {
	t     *testing.T
	token string
	nodes []*node
}

// startCluster starts nodes that found a cluster together, and waits until it has its voters.
func startCluster(t *testing.T, size int) *cluster {
	var nodes []*node
	for range size {
		nodes = append(nodes, newNode(t))
	}
	return startTogether(t, nodes)
}

func startTogether(t *testing.T, nodes []*node) *cluster {
	c := &cluster{t: t, token: strings.TrimSpace(runGale(t, nil, "token", "--new").ok()), nodes: nodes}
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, n.address)
	}
	for _, n := range c.nodes {
		n.start([]string{"GALE_TOKEN=" + c.token}, "--join", strings.Join(addresses, ","))
	}
	c.awaitWhole()
	return c
}

// grow adds a node, once prepare has seen it.
func (c *cluster) grow(prepare func(*node), args ...string) *node {
	n := newNode(c.t)
	if prepare != nil {
		prepare(n)
	}
	n.start([]string{"GALE_TOKEN=" + c.token}, append(args, "--join", c.nodes[0].address)...)
	c.nodes = append(c.nodes, n)
	c.awaitWhole()
	return n
}

// awaitWhole waits until every node sees all the others alive, and as many voters as they allow.
func (c *cluster) awaitWhole() {
	c.t.Helper()
	for _, n := range c.nodes {
		n.awaitReady()
		eventually(c.t, func() error {
			listed, alive, voters := n.nodes(), 0, 0
			for _, l := range listed {
				if l.Address == n.address {
					n.id = l.ID
				}
				if l.Status == api.Alive {
					alive++
				}
				if l.Voter {
					voters++
				}
			}
			if alive != len(c.nodes) || len(listed) != alive || voters != min((alive-1)|1, 5) {
				return fmt.Errorf("%s sees %+v", n.address, listed)
			}
			return nil
		})
	}
}

func (c *cluster) leader() (leader *node, others []*node) {
	c.t.Helper()
	eventually(c.t, func() error {
		for _, l := range c.nodes[0].nodes() {
			if i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.id == l.ID }); l.Leader {
				leader, others = c.nodes[i], slices.Delete(slices.Clone(c.nodes), i, i+1)
				return nil
			}
		}
		return fmt.Errorf("%s knows no leader", c.nodes[0].address)
	})
	return leader, others
}

func (c *cluster) workerPIDs() (pids []int) {
	for _, n := range c.nodes {
		pids = append(pids, n.workerPIDs()...)
	}
	slices.Sort(pids)
	return pids
}

func (c *cluster) expectNothingRunning() {
	c.t.Helper()
	if listed := decoded[[]api.Status](c.nodes[0].gale("list", "--json")); len(listed) > 0 || len(c.workerPIDs()) > 0 {
		c.t.Errorf("topologies %+v and processes %v are left", listed, c.workerPIDs())
	}
}
