package integration

import (
	"bufio"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// namespace is a network or mount namespace with no name, which lasts until the test ends.
type namespace struct {
	t                  *testing.T
	kind, pid, nsenter string
}

// newNamespace makes one of a kind, --net or --mount, or skips the test where that is not allowed.
func newNamespace(t *testing.T, kind string) *namespace {
	nsenter, err := exec.LookPath("nsenter")
	if err != nil || exec.Command("unshare", kind, "true").Run() != nil {
		lacks(t, "nsenter, and the right to `unshare "+kind+"`")
	}
	holder := exec.Command("unshare", kind, "sh", "-c", "echo; read line")
	in, err := holder.StdinPipe()
	check(t, err)
	out, err := holder.StdoutPipe()
	check(t, err)
	check(t, holder.Start())
	t.Cleanup(func() {
		in.Close()
		_ = holder.Wait() // read fails at the end of its input
	})
	_, err = bufio.NewReader(out).ReadString('\n')
	check(t, err)
	return &namespace{t: t, kind: kind, pid: strconv.Itoa(holder.Process.Pid), nsenter: nsenter}
}

// enter makes a command run inside. With no namespace it does nothing.
func (ns *namespace) enter(cmd *exec.Cmd) {
	if ns != nil {
		cmd.Path, cmd.Args = ns.nsenter, slices.Concat([]string{"nsenter", "--target", ns.pid, ns.kind, cmd.Path}, cmd.Args[1:])
	}
}

func (ns *namespace) run(args ...string) {
	ns.t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	ns.enter(cmd)
	if output, err := cmd.CombinedOutput(); err != nil {
		ns.t.Fatalf("%s: %v\n%s", args, err, output)
	}
}

func (ns *namespace) ip(format string, args ...any) {
	ns.t.Helper()
	ns.run(strings.Fields("ip " + fmt.Sprintf(format, args...))...)
}

// network is a bridge between nodes that each have a namespace. It has no link to the machine's own network.
type network struct{ hub *namespace }

func startOnNetwork(t *testing.T, size int) (*cluster, network) {
	nodes, w := newNetwork(t, size)
	return startTogether(t, nodes), w
}

func newNetwork(t *testing.T, size int) ([]*node, network) {
	if _, err := exec.LookPath("ip"); err != nil {
		lacks(t, "iproute2")
	}
	hub := newNamespace(t, "--net")
	hub.ip("link add hub up type bridge")
	var nodes []*node
	for i := range size {
		inside, n := newNamespace(t, "--net"), newNode(t)
		n.inside, n.address = inside, fmt.Sprintf("192.0.2.%d:%d", i+1, n.port)
		hub.ip("link add n%d up master hub type veth peer name eth0 netns %s", n.port, inside.pid)
		inside.ip("address add 192.0.2.%d/24 dev eth0", i+1)
		inside.ip("link set eth0 up")
		inside.ip("link set lo up")
		nodes = append(nodes, n)
	}
	return nodes, network{hub}
}

// cut drops all packets to and from a node, in silence.
func (w network) cut(n *node)  { w.hub.ip("link set n%d nomaster", n.port) }
func (w network) heal(n *node) { w.hub.ip("link set n%d master hub", n.port) }
