package topology_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
)

func wantAnswer(t *testing.T, c *topologytest.Cluster, args, want string) {
	t.Helper()
	if got, err := c.Call("f", args); got != want || err != nil {
		t.Errorf("f(%s) = %q, %v; want %q", args, got, err, want)
	}
}

func wantRefusal(t *testing.T, c *topologytest.Cluster, args, want string) {
	t.Helper()
	if got, err := c.Call("f", args); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("f(%s) = %q, %v; want the error %q", args, got, err, want)
	}
}

// inEachMode runs a test under the acker, with acking off, and in transactions.
func inEachMode(t *testing.T, test func(*testing.T, *topology.Topology)) {
	for _, guarantee := range []conf.Guarantee{conf.AtLeastOnce, conf.AtMostOnce, conf.ExactlyOnce} {
		t.Run(string(guarantee), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, topology.New("test").Set(conf.KeyWorkers, 3).Set(conf.KeyGuarantee, string(guarantee)))
			})
		})
	}
}

func countUp(in topology.Request, out *out) error {
	n, err := strconv.Atoi(in.Args)
	for i := range n {
		out.Emit(Num{i + 1})
	}
	return err
}

// gatherer passes on each request's sum, or answers with it.
type gatherer struct {
	replies bool
	before  func(Num) error
}

func (g gatherer) Process(in Num, out *out) error {
	*topology.PerRequest[int](out) += in.N
	if g.before != nil {
		return g.before(in)
	}
	return nil
}

func (g gatherer) Complete(_ int, out *out) error {
	if sum := *topology.PerRequest[int](out); sum == 13*14/2 && g.replies {
		return errors.New("an unlucky sum")
	} else if g.replies {
		out.Reply(strconv.Itoa(sum))
	} else {
		out.Emit(Num{sum})
	}
	return nil
}

func addSums(topo *topology.Topology, before func(Num) error) {
	nums := topology.AddFunc(topo, "count", 2, countUp, topology.AddFunction(topo, "calls", 1, "f").Shuffle())
	parts := topology.AddBolt(topo, "part", 3, func() gatherer { return gatherer{before: before} }, nums.Fields("n"))
	topology.AddBolt(topo, "whole", 1, func() gatherer { return gatherer{replies: true} }, parts.Global())
}

func TestRequestsAreGatheredApart(t *testing.T) {
	inEachMode(t, func(t *testing.T, topo *topology.Topology) {
		addSums(topo, nil)
		c := topologytest.Start(t, topo)
		var calls sync.WaitGroup
		for _, n := range []int{0, 1, 2, 3, 50, 51, 3000} {
			calls.Go(func() { wantAnswer(t, c, fmt.Sprint(n), fmt.Sprint(n*(n+1)/2)) })
		}
		calls.Wait()
		if c.Wait(); c.Counts("calls").Acked != 7 {
			t.Errorf("the spout counts %+v", c.Counts("calls"))
		}
	})
}

func TestAnErrorGoesToTheCallerAndIsNeverReplayed(t *testing.T) {
	inEachMode(t, func(t *testing.T, topo *topology.Topology) {
		var met atomic.Int32
		addSums(topo, func(in Num) error {
			if in.N == 20 {
				met.Add(1)
				return topology.Reject(errors.New("too many"))
			}
			return nil
		})
		c := topologytest.Start(t, topo)
		wantRefusal(t, c, "x", `bolt "count": strconv.Atoi`)
		wantRefusal(t, c, "13", `bolt "whole": an unlucky sum`)
		wantRefusal(t, c, "20", `bolt "part": too many`)
		wantAnswer(t, c, "4", "10")
		if c.Wait(); met.Load() != 1 || len(c.Rejected()) > 0 {
			t.Errorf("it was tried %d times, and %v is set aside", met.Load(), c.Rejected())
		}
	})
}

func TestARequestOutlivesTheWorkerThatGatheredIt(t *testing.T) {
	inEachMode(t, func(t *testing.T, topo *topology.Topology) {
		var seen atomic.Int32
		addSums(topo, func(Num) error {
			seen.Add(1)
			time.Sleep(10 * time.Millisecond)
			return nil
		})
		c := topologytest.Start(t, topo)
		for _, task := range append(c.Tasks("part"), c.Tasks("calls")...) {
			var call sync.WaitGroup
			seen.Store(0)
			call.Go(func() { wantAnswer(t, c, "100", "5050") })
			c.WaitUntil("it is under way", func() bool { return seen.Load() > 30 })
			c.KillWorker(c.WorkerOf(task.Task))
			call.Wait()
		}
	})
}

func TestEachWayOfNotAnsweringHasItsOwnError(t *testing.T) {
	topo := topology.New("test").Set(conf.KeyMaxPending, 1)
	topology.AddFunc(topo, "moody", 1, func(in topology.Request, out *sink) error {
		switch in.Args {
		case "hold":
			out.Hold()
		case "panic":
			panic("oh")
		case "echo":
			out.Reply(in.Args)
		}
		return nil
	}, topology.AddFunction(topo, "calls", 1, "f").Shuffle())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		wantRefusal(t, c, "", "no bolt replied")
		wantRefusal(t, c, "panic", "panic: oh")
		var call sync.WaitGroup
		call.Go(func() { wantRefusal(t, c, "hold", "did not answer") })
		c.Advance(time.Second)
		wantRefusal(t, c, "echo", "the function is behind")
		call.Wait()
		wantAnswer(t, c, "echo", "echo")
	})
}

func TestMistakesWithFunctionsAreNamed(t *testing.T) {
	for want, wire := range map[string]func(*topology.Topology){
		"must be 1 to 64 letters": func(topo *topology.Topology) { topology.AddFunction(topo, "a", 1, "a/b") },
		"another spout serves": func(topo *topology.Topology) {
			topology.AddFunction(topo, "a", 1, "f")
			topology.AddFunction(topo, "b", 1, "f")
		},
		"no function feeds it": func(topo *topology.Topology) {
			topology.AddBolt(topo, "a", 1, func() gatherer { return gatherer{} }, topologytest.AddFeeder[Num](topo, "in").Shuffle())
		},
	} {
		topo := topology.New("test")
		wire(topo)
		if _, err := topo.Describe(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
