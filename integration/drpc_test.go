package integration

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gale/gale/examples/steps/graph"
	"github.com/gale/gale/node/api"
)

func callClient(t *testing.T, n *node) *api.Client {
	client, err := api.NewClient(n.address, n.gale("token", "--role", "call").ok())
	check(t, err)
	return client
}

// nodeOf returns the node that runs a component's first task.
func (c *cluster) nodeOf(name, component string) (found *node) {
	c.nodes[0].awaitStatus(name, func(s api.Status) error {
		for _, task := range componentOf(s, component).TaskReports {
			for _, w := range s.Workers {
				if i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.id == w.Node }); slices.Contains(w.Tasks, task.Task) {
					found = c.nodes[i]
					return nil
				}
			}
		}
		return fmt.Errorf("%s has not reported", component)
	})
	return found
}

func TestStepsMatchAPlainSearchThroughTheLossOfANode(t *testing.T) {
	const people, edges = 400_000, 1_000_000
	c := startCluster(t, 3)
	c.nodes[0].gale("submit", "-c", fmt.Sprint("people=", people), "-c", fmt.Sprint("edges=", edges),
		"-c", "topology.message.timeout.secs=120", built(t, "steps", "../examples/steps")).ok("on 3 workers")
	victim := c.nodeOf("steps", "pairs")
	fronts := slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n == victim })

	friends := graph.Friends(people, edges, func(int) bool { return true })
	loner := 0
	for len(friends[loner]) > 0 {
		loner++
	}
	var callers sync.WaitGroup
	var answered atomic.Int32
	for i, pairs := range [][][2]int{{{3, loner}}, {{6, 6}, {4, 5}}, {{loner, 9}, {7, 8}}} {
		client := callClient(t, fronts[i%2])
		callers.Go(func() {
			for _, pair := range pairs {
				want := "not connected"
				if steps, connected := graph.Steps(friends, pair[0], pair[1]); connected {
					want = fmt.Sprint(steps)
				}
				if got, err := client.Call(t.Context(), "steps", fmt.Sprint(pair[0], pair[1])); got != want || err != nil {
					t.Errorf("between %v: %q, %v; want %s", pair, got, err, want)
				}
				if answered.Add(1) == 3 {
					victim.crash()
				}
			}
		})
	}
	callers.Wait()
	fronts[0].gale("call", "steps", "ann bob").fails(`"ann bob" is not the numbers of two people`)
}

func TestReachIsServedOnStormsPaths(t *testing.T) {
	n := startCluster(t, 1).nodes[0]
	n.gale("submit", built(t, "reach", "../examples/reach")).ok()
	n.gale("call", "reach", "foo.com/blog/1").ok("16")
	token := strings.TrimSpace(n.gale("token", "--role", "call").ok())
	for path, want := range map[string]string{"reach/foo.com/blog/1": "16", "reach/foo.com%2Fblog%2F1": "16", "reach": "0", "far": `{"error":"UNKNOWN_FUNCTION"`} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+n.address+"/drpc/"+path, nil)
		check(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		body, err := io.ReadAll(response.Body)
		check(t, err)
		if check(t, response.Body.Close()); !strings.HasPrefix(string(body), want) {
			t.Errorf("/drpc/%s: %s %s, want %s", path, response.Status, body, want)
		}
	}
}

// runServing starts a local run that takes requests.
func runServing(t *testing.T, f localFolder, args ...string) (_ *api.Client, await func(string), interrupt func() string) {
	token, address := strings.TrimSpace(runGale(t, nil, "token", "--new").ok()), fmt.Sprint("127.0.0.1:", freePorts(t))
	f.env = append(f.env, "GALE_TOKEN="+token)
	await, interrupt = f.watch(append(args, "--bind", address)...)
	await("taking requests on " + address)
	client, err := api.NewClient(address, token)
	check(t, err)
	return client, await, interrupt
}

func TestAFunctionInPythonAnswersAndFailsUnderALocalRun(t *testing.T) {
	f := newLocalFolder(t, `
name: halves
spouts: [{id: calls, type: drpc, with: {function: half}}]
bolts:
  - {id: half, command: [python3, half.py], outputs: [half]}
  - {id: answer, type: reply}
streams: [{from: calls, to: half}, {from: half, to: answer}]
`)
	writeFile(t, f.path("half.py"), `
import storm

class Half(storm.Bolt):
    def process(self, tup):
        if tup.values[0].isdigit():
            storm.emit([{"half": int(tup.values[0]) // 2}], anchors=[tup])
            storm.ack(tup)
        elif tup.values[0] != "never":
            storm.reject(tup, "not a number")

Half().run()
`)
	client, _, interrupt := runServing(t, f)
	if got, err := client.Call(t.Context(), "half", "42"); got != `{"half":21}` || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := client.Call(t.Context(), "half", "x")
	expectStatus(t, err, http.StatusBadRequest, `bolt "half": not a number`)
	interrupt()

	client, await, interrupt := runServing(t, f, "-c", "topology.message.timeout.secs=3")
	defer interrupt()
	eventually(t, func() error { // it may take longer than that to start
		_, err := client.Call(t.Context(), "half", "2")
		return err
	})
	_, err = client.Call(t.Context(), "half", "never")
	expectStatus(t, err, http.StatusGatewayTimeout, "did not answer within 3s")
	await("held for more than the time-out") // or the drain, which is as short, would race with that
}

func TestScriptsGatherEachCall(t *testing.T) {
	f := newLocalFolder(t, `
spouts: [{id: calls, type: drpc, with: {function: distinct}}]
bolts:
  - {id: split, type: split}
  - {id: part, command: [python3, part.py], outputs: [n], parallelism: 2, completes: true}
  - {id: sum, command: [node, sum.js], outputs: [n], completes: true}
  - {id: answer, type: reply}
streams:
  - {from: calls, to: split}
  - {from: split, to: part, grouping: {type: fields, args: [word]}}
  - {from: part, to: sum}
  - {from: sum, to: answer}
`)
	writeFile(t, f.path("part.py"), `
import storm

class Part(storm.BasicBolt):
    def process(self, tup):
        tup.request[tup.values[0]] = True

    def complete(self, tup, round):
        if "boom" in tup.request:
            raise ValueError("it blew up")
        storm.emit([len(storm._requests) * 1000 if "open" in tup.request else len(tup.request)])

Part().run()
`)
	writeFile(t, f.path("sum.js"), `
const storm = require('./storm');

class Sum extends storm.BasicBolt {
  process(tup, done) {
    tup.request.sum = (tup.request.sum ?? 0) + tup.values[0];
    done();
  }
  complete(tup, round, done) {
    this.emit({ tuple: [tup.request.sum], anchorTupleId: tup.id });
    done();
  }
}
new Sum().run();
`)
	client, _, interrupt := runServing(t, f)
	defer interrupt()
	var callers sync.WaitGroup
	for args, want := range map[string]string{"": "0", "a b a": "2", "a b c d e f a b": "6"} {
		callers.Go(func() {
			if got, err := client.Call(t.Context(), "distinct", args); got != want || err != nil {
				t.Errorf("%q has %q, %v; want %s", args, got, err, want)
			}
		})
	}
	callers.Wait()
	_, err := client.Call(t.Context(), "distinct", "a boom")
	expectStatus(t, err, http.StatusBadRequest, "it blew up")
	eventually(t, func() error { // a caller may hear of the end before a child does
		if got, err := client.Call(t.Context(), "distinct", "open"); got != "1000" || err != nil {
			return fmt.Errorf("the child still has calls that have ended: %q, %w", got, err)
		}
		return nil
	})
}
