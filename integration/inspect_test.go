package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/node/api"
)

type watch func(context.Context, string, api.WatchOptions, func(api.Observation) error) error

// watchUntil returns the first observation that is wanted. Meanwhile it calls feed, if there is one, several times a second.
func watchUntil(t *testing.T, watch watch, name string, options api.WatchOptions, feed func(), wanted func(api.Observation) bool) (last api.Observation) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	var feeding sync.WaitGroup
	defer feeding.Wait()
	defer cancel()
	feeding.Go(func() {
		for ; feed != nil && ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			feed()
		}
	})
	found := errors.New("found")
	err := watch(ctx, name, options, func(o api.Observation) error {
		if last = o; wanted(o) {
			return found
		}
		return nil
	})
	if !errors.Is(err, found) {
		t.Fatalf("the watch ended with %v, after %+v with the tree %+v", err, last, last.Tree)
	}
	return last
}

func pathOf(tree *api.Tree) string {
	var hops []string
	for _, hop := range tree.Hops {
		hops = append(hops, fmt.Sprint(hop.Depth, " ", hop.Component, " ", hop.Outcome))
	}
	return strings.Join(hops, ", ")
}

func TestLookingIntoARunningTopology(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	out, submitted := submitTest(c.nodes[0], "watched", "-c", "topology.message.timeout.secs=600")
	submitted.ok()
	n, client := c.nodes[1], c.nodes[2].client(c.token)

	awaitFigures(t, client, "watched", func(f api.Figures) error {
		if f.Bottleneck == nil || f.Bottleneck.Component != "slow" || figuresOf(f, "sink").Inputs[0].Rate < 1.5*figuresOf(f, "slow").Now.Emitted {
			return fmt.Errorf("the bottleneck is %+v, with %+v", f.Bottleneck, f.Components)
		}
		return nil
	})
	awaitText(t, func() string { return n.gale("top", "watched").ok() }, "CAPACITY", `The bottleneck is "slow"`)
	n.gale("top").ok("watched", "active")

	expectTaps(t, n, client)
	expectLogs(t, c, client)
	for _, kind := range []string{"cpu", "heap"} {
		for worker := range 2 { // at least one is on another node
			path := filepath.Join(t.TempDir(), "profile")
			n.gale("profile", "watched", "--worker", fmt.Sprint(worker+1), "--kind", kind, "--seconds", "0.2", "-o", path).ok()
			content, err := exec.Command("gzip", "--decompress", "--stdout", "--force", path).Output()
			check(t, err)
			expectText(t, string(content), map[string]string{"cpu": "nanoseconds", "heap": "inuse_space"}[kind])
		}
	}
	n.gale("profile", "watched", "--worker", "9").fails("no worker", "[1 2 3]")
	expectTraces(t, n, client, out)

	for _, action := range []struct{ path, body, then string }{
		{"deactivate", "", `"status":"INACTIVE"`}, {"activate", "", `"status":"ACTIVE"`},
		{"rebalance/0", `{"rebalanceOptions":{"numWorkers":2,"executors":{"check":1}},"callback":"foo"}`, `"workersTotal":2`}, {"kill/0", "", `"topologies":[]`},
	} {
		_, answer := n.request(http.MethodPost, "/api/v1/topology/watched/"+action.path, c.token, action.body)
		expectText(t, answer, `"status":"success"`)
		n.awaitPage("/api/v1/topology/summary", c.token, action.then)
	}
	n.gale("logs", "watched", "--match", "ready").ok("to check")
	n.gale("logs", "never").fails("no topology named")
}

func expectTaps(t *testing.T, n *node, client *api.Client) {
	tasks := map[int]bool{}
	watchUntil(t, client.Tap, "watched", api.WatchOptions{Component: "check", Where: []string{"n~3", "n>=30"}}, nil, func(o api.Observation) bool {
		if o.Tapped != nil {
			if tasks[o.Tapped.Task] = true; !strings.Contains(string(o.Tapped.Tuple), "3") {
				t.Errorf("the filter let %s through", o.Tapped.Tuple)
			}
		}
		return len(tasks) == 3
	})
	n.gale("tap", "watched", "relay", "-n", "2").ok(`default  {"n":`) // which otherwise calls its subscriber directly
	n.gale("tap", "watched", "check", "--stream", "rejected", "-n", "1").ok("unlucky")
	n.gale("tap", "watched", "check", "--rate", "0").fails("above 0")
	n.gale("tap", "watched", "chek").fails(`did you mean "check"`)
	n.gale("tap", "watched", "check", "--where", "m=1").fails(`has no field "m"`)
}

func expectLogs(t *testing.T, c *cluster, client *api.Client) {
	text := awaitText(t, func() string { return c.nodes[0].gale("logs", "watched", "-n", "1000").ok() },
		`ready \x1b[31mto check" component=check task=1`, "check task=2", "check task=3", "ERROR", "(*checker).Process")
	if !slices.IsSortedFunc(slices.Collect(strings.Lines(text)), func(a, b string) int { return strings.Compare(a[:len(time.DateTime)+4], b[:len(time.DateTime)+4]) }) {
		t.Errorf("the lines are out of order:\n%s", text)
	}

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	nodes, enough := map[string]bool{}, errors.New("enough")
	err := client.Logs(ctx, "watched", api.LogOptions{Follow: true, Match: "unlucky"}, func(line api.LogLine) error {
		if line.Warning != "" {
			return nil
		} else if nodes[line.Node] = true; line.Level != "WARN" {
			return fmt.Errorf("the line %+v came", line)
		} else if len(nodes) == 2 {
			return enough
		}
		return nil
	})
	if !errors.Is(err, enough) {
		t.Errorf("following gave %v, and lines of %v", err, nodes)
	}
}

func expectTraces(t *testing.T, n *node, client *api.Client, out output) {
	options := api.WatchOptions{Rate: 20}
	tree := watchUntil(t, client.Trace, "watched", options, nil, func(o api.Observation) bool {
		return o.Tree != nil && o.Tree.Outcome == tracing.HopAcked && slices.ContainsFunc(o.Tree.Hops, func(hop api.TreeHop) bool { return hop.Node != o.Tree.Node })
	}).Tree
	if got := pathOf(tree); got != "1 check acked, 2 relay acked, 3 slow acked, 4 sink acked, 4 sink acked" {
		t.Fatalf("the tree is %s", got)
	}
	if slow, sink := tree.Hops[2], tree.Hops[4]; slow.Execute < 20*time.Millisecond || sink.At < slow.At+20*time.Millisecond || tree.Took < sink.At || string(sink.Tuple) != string(tree.Root.Tuple) {
		t.Errorf("the tree is %+v", tree)
	}
	n.gale("trace", "watched", "-n", "1", "--rate", "10").ok("numbers, task", "WAITED")

	// Each spout task has room for 15 open trees, and the trace must be on before those are all held.
	options.Rate = tracing.MaxWatchRate
	tree = watchUntil(t, client.Trace, "watched", options, nil, func(o api.Observation) bool {
		if o.Tree != nil && o.Tree.Outcome == tracing.HopAcked {
			writeFile(t, filepath.Join(out.dir, "hoard"), "")
		}
		return o.Tree != nil && o.Tree.Outcome == api.TreeOpen && strings.HasSuffix(pathOf(o.Tree), "4 sink held, 4 sink held")
	}).Tree
	stuck := watchUntil(t, client.Trace, "watched", api.WatchOptions{}, nil, func(o api.Observation) bool { return o.Stuck != nil && o.Stuck.State == tracing.HopHeld }).Stuck
	if stuck.Component != "sink" || stuck.Held == 0 || !strings.HasSuffix(string(stuck.Tuple), "0}") || !strings.HasSuffix(string(tree.Root.Tuple), "0}") {
		t.Errorf("%+v is stuck, with %s; the open tree is of %s", stuck, stuck.Tuple, tree.Root.Tuple)
	}
}

func TestLookingIntoOddAndTroubledTopologies(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	n, client := c.nodes[0], c.nodes[0].client(c.token)
	for _, name := range []string{"merged", "hung", "failing"} {
		_, submitted := submitTest(n, name, "-c", "count=20", "-c", "topology.message.timeout.secs=600")
		submitted.ok()
	}
	awaitFigures(t, client, "merged", func(f api.Figures) error {
		in := figuresOf(f, "merge").Inputs
		if got := fmt.Sprint(countsOf(f), in[0].Executed, in[0].Rejected, in[1].Executed, in[1].Rejected); got != "numbers 20 60 0 20 0 0\nevens 10 10 20 20 0 0\nmerge 0 0 50 49 0 1\n10 1 40 0" {
			return errors.New(got)
		}
		return nil
	})

	watchUntil(t, client.Trace, "hung", api.WatchOptions{}, nil, func(o api.Observation) bool {
		return o.Stuck != nil && o.Stuck.Component == "sink" && o.Stuck.State == tracing.HopProcessing && strings.HasPrefix(string(o.Stuck.Tuple), `{"n":`)
	})
	awaitText(t, func() string { return n.gale("top", "hung").ok() }, `The bottleneck is "sink"`)

	n.gale("tap", "failing", "numbers", "--stream", "failed", "-n", "1").ok(`"component":"sink"`, `"cause":"no"`)
	awaitText(t, func() string { return n.gale("top", "failing", "sink").ok() }, `tuple: {"n":`)
}

func TestARunawayCycleIsHaltedWhileItIsTraced(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	n := c.nodes[0]
	out, submitted := submitTest(n, "breeding", "-c", conf.KeyCycleMemory+"=1")
	submitted.ok()
	watchUntil(t, n.client(c.token).Trace, "breeding", api.WatchOptions{Rate: tracing.MaxWatchRate}, nil, func(o api.Observation) bool {
		if o.Tree == nil {
			return false
		}
		writeFile(t, filepath.Join(out.dir, "breed"), "")
		return string(o.Tree.Root.Tuple) == `{"n":1}`
	})
	awaitText(t, func() string { return n.gale("rejected", "breeding", "--json").ok() }, "outgrew "+conf.KeyCycleMemory)
}
