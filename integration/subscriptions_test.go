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

	backup, heir := filepath.Join(t.TempDir(), "backup"), newNode(t)
	n.gale("backup", backup).ok()
	heir.start([]string{"GALE_TOKEN=" + c.token})
	heir.awaitReady()
	heir.gale("restore", backup).ok("greeter is active")
	awaitGreeting(t, callClient(t, heir), "hej")
}

func TestALocalRunKeepsItsKnobsInItsDataFolder(t *testing.T) {
	f := newLocalFolder(t, greeting)
	was := "hello"
	for i, more := range [][]string{nil, {"--nodes", "2"}, nil} {
		client, _, interrupt := runServing(t, f, append(more, "--data-dir", f.path("data"))...)
		awaitGreeting(t, client, was)
		was = fmt.Sprint("hej ", i)
		check(t, client.Set(t.Context(), "greeter", api.Knob{Key: "greeting", Value: was}))
		awaitGreeting(t, client, was)
		interrupt()
	}
	for _, more := range [][]string{{"--nodes", "2"}, nil} {
		client, _, interrupt := runServing(t, f, append(more, "--data-dir", f.path("data"))...)
		awaitGreeting(t, client, was)
		if knobs, err := client.Knobs(t.Context(), "greeter"); err != nil || knobs[0].Value != was || knobs[0].Default != "hello" {
			t.Errorf("the knobs are %+v, %v, want %q", knobs, err, was)
		}
		_, err := client.ResetKnob(t.Context(), "greeter", "greeting")
		check(t, err)
		was = "hello"
		awaitGreeting(t, client, was)
		interrupt()
	}
}

// testTableSpout follows a server's table through a change, and keeps its records while the table cannot be read.
func testTableSpout(t *testing.T, s *sqlServer) {
	s.exec(t, `CREATE TABLE "odd""words" (id INTEGER, word VARCHAR(9), share DECIMAL(4, 2))`)
	s.exec(t, `INSERT INTO "odd""words" VALUES (1, 'hé', 1.5), (2, NULL, NULL)`)
	client, await, interrupt := runServing(t, newLocalFolder(t, fmt.Sprintf(`
spouts:
  - {id: calls, type: drpc, with: {function: find}}
  - {id: words, type: sql-table, with: {url: '%s', table: 'odd"words', key: ID, fields: [word, share], every: 50ms}}
bolts:
  - {id: find, type: lookup, with: {key: args, fields: [ID, word, share]}}
  - {id: say, type: map, with: {fields: {text: 'join(map([ID, word, share], toJSON(#)), " ")'}}}
  - {id: answer, type: reply, with: {field: text}}
streams: [{from: calls, to: find}, {from: words, to: find}, {from: find, to: say}, {from: say, to: answer}]`, s.url)))
	defer interrupt()
	expect := func(id, want string) {
		t.Helper()
		eventually(t, func() error {
			if got, err := client.Call(t.Context(), "find", id); got != want {
				return fmt.Errorf("record %s is %q, want %q: %w", id, got, want, err)
			}
			return nil
		})
	}
	expect("1", `1 "hé" 1.50`)
	expect("2", "2 null null")
	s.exec(t, `UPDATE "odd""words" SET id = 3 WHERE id = 1`)
	expect("1", "null null null")
	s.exec(t, `DROP TABLE "odd""words"`)
	await("no such table")
	expect("3", `3 "hé" 1.50`)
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
