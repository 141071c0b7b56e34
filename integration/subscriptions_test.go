package integration

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/node/api"
)

const greeting = `
name: greeter
spouts:
  - {id: calls, type: drpc, with: {function: greet}}
  - {id: settings, type: knobs, with: {defaults: {greeting: hello}}}
bolts:
  - {id: greet, type: lookup, parallelism: 3, with: {id: greeting, fields: value}}
  - {id: answer, type: reply}
streams: [{from: calls, to: greet}, {from: settings, to: greet}, {from: greet, to: answer}]
`

// awaitGreeting waits until more calls in a row than there are tasks have had one answer.
func awaitGreeting(t *testing.T, client *api.Client, want string) {
	t.Helper()
	eventually(t, func() error {
		for range 6 {
			if got, err := client.Call(t.Context(), "greet", ""); got != want || err != nil {
				return fmt.Errorf("got %q, want %q: %w", got, want, err)
			}
		}
		return nil
	})
}

func TestAKnobReachesEveryTaskAndOutlivesItsTopology(t *testing.T) {
	c := startCluster(t, 3)
	n, file := c.nodes[0], writeFile(t, filepath.Join(t.TempDir(), "t.yaml"), greeting)
	n.gale("submit", file).ok()
	client := callClient(t, n)
	awaitGreeting(t, client, "hello")
	c.nodes[1].gale("set", "greeter", "greeting", "hej").ok(`greeting is "hej"`)
	awaitGreeting(t, client, "hej")
	n.gale("set", "greeter", "greting", "x").fails(`no knob "greting"`, "greeting")
	n.gale("rebalance", "greeter", "-e", "greet=5").ok()
	awaitGreeting(t, client, "hej")
	n.gale("kill", "greeter").ok()
	n.gale("submit", file).ok()
	awaitGreeting(t, client, "hej")
}

func TestALocalRunKeepsItsKnobsInItsDataFolder(t *testing.T) {
	f := newLocalFolder(t, greeting)
	for _, values := range [][2]string{{"hello", "hej"}, {"hej", "hi"}} {
		client, _, interrupt := runServing(t, f, "--data-dir", f.path("data"))
		awaitGreeting(t, client, values[0])
		check(t, client.Set(t.Context(), "greeter", api.Knob{Key: "greeting", Value: values[1]}))
		awaitGreeting(t, client, values[1])
		interrupt()
	}
}

func TestARunThatLooksUpInAFileStillEnds(t *testing.T) {
	f := newLocalFolder(t, `
spouts:
  - {id: lines, type: file, with: {paths: "${ENV-DIR}/in.txt"}}
  - {id: zones, type: watched-file, with: {path: "${ENV-DIR}/zones.csv", key: host, fields: zone}}
bolts:
  - {id: find, type: lookup, parallelism: 2, with: {key: line, fields: zone, missing: drop}}
  - {id: count, type: count, with: {by: zone}}
  - {id: print, type: print}
streams: [{from: lines, to: find}, {from: zones, to: find}, {from: find, to: count}, {from: count, to: print}]
`)
	f.env = append(f.env, "DIR="+f.dir)
	writeFile(t, f.path("in.txt"), "a\nb\nc\na\n")
	f.gale("run").fails("zones.csv")
	writeFile(t, f.path("zones.csv"), "host;zone\r\na;north\r\nb;south\r\n")
	f.gale("run").ok(`{"zone":"north","count":2}`, `{"zone":"south","count":1}`)
}

// expectOwnCounts watches one tweet, and wants to hear of no other.
func expectOwnCounts(t *testing.T, address, tweet string) (stop func()) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/counts?tweet="+tweet, nil)
	check(t, err)
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // stop closes it
	check(t, err)
	var last struct {
		Tweet string
		Count int
	}
	for lines := bufio.NewScanner(response.Body); last.Count < 3; {
		if !lines.Scan() {
			t.Fatalf("the counts of %s ended at %+v: %v", tweet, last, lines.Err())
		} else if event, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			want := last.Count + 1
			if check(t, json.Unmarshal([]byte(event), &last)); last.Tweet != tweet || last.Count != want {
				t.Fatalf("the browser of %s got %s", tweet, event)
			}
		}
	}
	return func() { cancel(); _ = response.Body.Close() }
}

func TestEachBrowserGetsOnlyItsOwnRetweets(t *testing.T) {
	c := startCluster(t, 3)
	address := fmt.Sprint("127.0.0.1:", freePorts(t))
	c.nodes[0].gale("submit", "-c", "listen="+address, built(t, "retweets", "../examples/retweets")).ok("on 3 workers")
	defer expectOwnCounts(t, address, "1")()
	defer expectOwnCounts(t, address, "2")()
}
