package scale

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
)

var (
	nodeCount     = flag.Int("nodes", 12, "how many nodes, at least 8")
	topologyCount = flag.Int("topologies", 24, "how many topologies")
	profiles      = flag.String("profiles", "", "a folder for the CPU profile of each step")
)

const (
	workersEach = 3
	// patience bounds every wait, in simulated time.
	patience = 2 * time.Minute
)

type cluster struct {
	t     *testing.T
	meter cpuMeter
	nodes []*node
}

// Time is simulated, and stands still while any node computes. So the times are those of the protocols, and CPU is told apart.
func TestTheControlPlaneAtScale(t *testing.T) {
	meter := newCPUMeter(t)
	synctest.Test(t, func(t *testing.T) {
		c := startCluster(t, meter)
		c.fill()
		time.Sleep(5 * time.Second) // until the leader trusts the nodes to stay
		c.step("rest", func() { time.Sleep(5 * time.Second) })
		c.step("positions", func() { c.savePositions(2) })
		for i := range 3 {
			c.step(fmt.Sprint("submit-", i+1), func() { check(t, c.submit(c.nodes[len(c.nodes)-1-i], *topologyCount+i)) })
		}
		voters := c.leader().log.Voters()
		c.lose("follower-lost", c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return !slices.Contains(voters, n.id) })])
		time.Sleep(5 * time.Second)
		c.lose("leader-lost", c.leader())
	})
}

func startCluster(t *testing.T, meter cpuMeter) *cluster {
	c, wires := &cluster{t: t, meter: meter}, &network{byAddress: map[string]*port{}, conns: map[*conn]bool{}}
	keys, err := transport.NewKeyring(transport.NewToken())
	check(t, err)
	var ports []*port
	for i := range *nodeCount {
		ports = append(ports, wires.plug(fmt.Sprintf("n%03d", i), netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), uint16(1+i))))
	}
	t.Cleanup(func() {
		var stopping sync.WaitGroup
		for _, n := range c.nodes {
			stopping.Go(n.stop)
		}
		stopping.Wait()
		wires.closeWhere(func(*conn) bool { return true })
		time.Sleep(patience) // for what only a time-out ends
	})
	var seeds []string
	for _, p := range ports {
		p.as(func() { c.nodes = append(c.nodes, startNode(t, p, keys, seeds)) })
		seeds = []string{ports[0].address.String()}
	}
	c.await("the cluster to form", func() bool {
		return !slices.ContainsFunc(c.nodes, func(n *node) bool {
			return len(n.log.State().Nodes) < len(c.nodes) || len(n.members.Alive()) < len(c.nodes) || len(n.log.Voters()) != 5
		})
	})
	return c
}

// as counts some work, and the goroutines that it starts, as a node's.
func (p *port) as(do func()) {
	pprof.Do(context.Background(), pprof.Labels(nodeLabel, p.id), func(context.Context) { do() })
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("it waited %s for %s", patience, what)
		}
	}
}

func (c *cluster) leader() (leader *node) {
	c.await("a leader", func() bool {
		i := slices.IndexFunc(c.nodes, func(n *node) bool { return !n.cut.Load() && n.log.Leader() == n.id })
		leader = c.nodes[max(i, 0)]
		return i >= 0
	})
	return leader
}

func (c *cluster) node(id string) *node {
	return c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.id == id })]
}

// step logs what something takes. The leader is the one at its end.
func (c *cluster) step(name string, do func()) {
	sent := map[*node]int64{}
	for _, n := range c.nodes {
		sent[n] = n.sent.Load()
	}
	began := time.Now()
	used := c.meter.measure(name, do)
	took, leader := time.Since(began), c.leader()
	var others time.Duration
	for id, cpu := range used {
		if id != leader.id {
			others += cpu / time.Duration(len(c.nodes)-1)
		}
	}
	c.t.Logf("%-13s %5.2f s; the leader %s: CPU %4d ms, %5d messages; each other node: CPU %3d ms",
		name, took.Seconds(), leader.id, used[leader.id].Milliseconds(), leader.sent.Load()-sent[leader], others.Milliseconds())
}

func (c *cluster) fill() {
	var submitting errgroup.Group
	submitting.SetLimit(200)
	for i := range *topologyCount {
		submitting.Go(func() error { return c.submit(c.nodes[i%len(c.nodes)], i) })
	}
	check(c.t, submitting.Wait())
}

// submit starts a spout and two bolts, with six executors on three workers.
func (c *cluster) submit(via *node, number int) (err error) {
	streams := []conf.Stream{{Name: conf.DefaultStream, Fields: []string{"word"}}}
	from := func(id string) []conf.Input {
		return []conf.Input{{From: id, Stream: conf.DefaultStream, Grouping: conf.Shuffle}}
	}
	topology := conf.Topology{Name: fmt.Sprint("t", number), Config: conf.Config{conf.KeyWorkers: workersEach}, Components: []conf.Component{
		{ID: "lines", Kind: conf.Spout, Parallelism: 1, Streams: streams},
		{ID: "split", Kind: conf.Bolt, Parallelism: 3, Streams: streams, Inputs: from("lines"), Stateless: true},
		{ID: "count", Kind: conf.Bolt, Parallelism: 2, Inputs: from("split")},
	}}
	var status api.Status
	via.as(func() {
		version := api.Version{Topology: topology, Programs: map[string]string{platform: strings.Repeat("0", 64)}}
		status, err = via.manager.Submit(context.Background(), api.Submission{Version: version})
	})
	if err == nil && (status.Status != "active" || len(status.Workers) != workersEach) {
		err = fmt.Errorf("it is %s, on %+v", status.Status, status.Workers)
	}
	return err
}

// savePositions has every topology's spout save once a second, for some seconds.
func (c *cluster) savePositions(seconds int) {
	var saving errgroup.Group
	runs := slices.Collect(maps.Values(c.leader().log.State().Runs))
	for i := range seconds * len(runs) {
		run := runs[i%len(runs)]
		for _, w := range run.Assignment.Workers {
			if e, n := w.Executors[0], c.node(w.Node); e.Component == "lines" {
				n.as(func() { saving.Go(func() error { return n.supervisor.savePosition(context.Background(), run, w, e) }) })
			}
		}
		time.Sleep(time.Second / time.Duration(len(runs)))
	}
	check(c.t, saving.Wait())
	for name, kept := range c.leader().log.State().Kept {
		if len(kept.Positions) == 0 {
			c.t.Fatalf("%s has no position", name)
		}
	}
}

// lose cuts a node off, and waits until each run that it had a worker of is ready elsewhere. No other run may move.
func (c *cluster) lose(name string, victim *node) {
	before := c.leader().log.State()
	var hit []string
	for id, run := range before.Runs {
		if slices.Contains(run.Assignment.Nodes(), victim.id) {
			hit = append(hit, id)
		}
	}
	if len(hit) == 0 {
		c.t.Fatalf("%s runs nothing", victim.id)
	}
	c.step(name, func() {
		victim.cutOff()
		c.await("its tasks to move", func() bool {
			state := c.leader().log.State()
			return !slices.ContainsFunc(hit, func(id string) bool { return !c.isReady(state.Runs[id]) })
		})
	})
	for id, run := range c.leader().log.State().Runs {
		if moves := run.Assignment.Generation - before.Runs[id].Assignment.Generation; (moves == 1) != slices.Contains(hit, id) || moves > 1 {
			c.t.Errorf("%s moved %d times, from %v to %v", run.Topology.Name, moves, before.Runs[id].Assignment.Nodes(), run.Assignment.Nodes())
		}
	}
}

func (c *cluster) isReady(run fsm.Run) bool {
	return len(run.Assignment.Waiting) == 0 && !slices.ContainsFunc(run.Assignment.Workers, func(w conf.Worker) bool {
		n := c.node(w.Node)
		f := stats.Figures{n.id: n.supervisor.Figures()}.Of(run.ID, w)
		return n.cut.Load() || f == nil || !f.Report.Ready || f.Report.Generation != run.Assignment.Generation
	})
}
