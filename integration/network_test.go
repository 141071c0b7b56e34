package integration

import (
	"fmt"
	"testing"
)

func TestNodesAndWorkersMeetAcrossANarrowPath(t *testing.T) {
	t.Parallel()
	nodes, network := newNetwork(t, 3)
	for _, n := range nodes { // only the bridge knows, and it drops larger packets in silence
		network.hub.ip("link set n%d mtu 1280", n.port)
	}
	out, submitted := submitTest(startTogether(t, nodes).nodes[0], "numbers")
	submitted.ok("3 workers")
	out.awaitFlow()
}

func TestANodeFollowsItsAdvertisedName(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	inside, hosts := withHosts(t, "127.0.0.9 pod.test\n")
	n := newNode(t)
	n.inside = inside
	n.start([]string{"GALE_TOKEN=" + c.token}, "--advertise", fmt.Sprint("pod.test:", n.port), "--join", c.nodes[0].address)
	trial{t: t, log: c.nodes[0].logFile()}.await("a node does not answer")
	writeFile(t, hosts, "127.0.0.1 pod.test\n")
	n.address, c.nodes = fmt.Sprint("pod.test:", n.port), append(c.nodes, n)
	c.awaitWhole()
}
