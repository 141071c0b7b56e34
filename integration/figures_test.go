package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/node/api"
)

// request returns the status and the body of a plain HTTP request.
func (n *node) request(method, path, token, body string) (int, string) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+n.address+path, strings.NewReader(body))
	check(n.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	check(n.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check(n.t, err)
	return response.StatusCode, string(text)
}

// awaitText allows for a node that is too busy to give its figures in time.
func awaitText(t *testing.T, get func() string, wanted ...string) (text string) {
	t.Helper()
	eventually(t, func() error {
		text = get()
		if i := slices.IndexFunc(wanted, func(part string) bool { return !strings.Contains(text, part) }); i >= 0 {
			return fmt.Errorf("%q is not in:\n%s", wanted[i], text)
		}
		return nil
	})
	return text
}

func (n *node) awaitPage(path, token string, wanted ...string) string {
	n.t.Helper()
	return awaitText(n.t, func() string {
		_, body := n.request(http.MethodGet, path, token, "")
		return body
	}, wanted...)
}

func (n *node) client(token string) *api.Client {
	client, err := api.NewClient(n.address, token)
	check(n.t, err)
	return client
}

func awaitFigures(t *testing.T, client *api.Client, name string, try func(api.Figures) error) (figures api.Figures) {
	t.Helper()
	eventually(t, func() (err error) {
		if figures, err = client.Figures(t.Context(), name, api.View{}); err != nil {
			return err
		}
		return try(figures)
	})
	return figures
}

func figuresOf(f api.Figures, id string) api.ComponentFigures {
	return f.Components[slices.IndexFunc(f.Components, func(c api.ComponentFigures) bool { return c.ID == id })]
}

// countsOf lists emitted, transferred, executed, acked, failed and rejected for each component, if every window agrees.
func countsOf(f api.Figures) string {
	var text strings.Builder
	for _, c := range f.Components {
		var counts []string
		for _, m := range c.Windows {
			counts = append(counts, fmt.Sprintln(c.ID, m.Emitted, m.Transferred, m.Executed, m.Acked, m.Failed, m.Rejected))
		}
		text.WriteString(strings.Join(slices.Compact(counts), ""))
	}
	return text.String()
}

// knownCounts follows from 200 numbers, of which one is replayed after a panic and four are rejected.
const knownCounts = `numbers 201 201 0 200 1 0
check 196 196 201 196 1 4
relay 196 196 196 196 0 0
slow 196 392 196 196 0 0
sink 0 0 392 392 0 0
`

func awaitCounts(t *testing.T, client *api.Client, want string) api.Figures {
	t.Helper()
	return awaitFigures(t, client, "watched", func(f api.Figures) error {
		if got := countsOf(f); got != want || len(f.Warnings) > 0 {
			return fmt.Errorf("the counts are\n%swant\n%s%v", got, want, f.Warnings)
		}
		return nil
	})
}

func TestFiguresOfAKnownInput(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	_, submitted := submitTest(c.nodes[0], "watched", "-c", "count=200")
	submitted.ok()
	var figures api.Figures
	for _, n := range c.nodes {
		figures = awaitCounts(t, n.client(c.token), knownCounts)
	}
	client, slow := c.nodes[1].client(c.token), figuresOf(figures, "slow")
	if figures.Acked != 200 || figures.Failed != 1 || figures.Emitted != 201+3*196 || figures.Tasks != 12 || figures.Complete.P50 < 18*time.Millisecond {
		t.Errorf("the totals are %+v", figures.Overview)
	}
	if slow.Execute.P50 < 18*time.Millisecond || slow.Process.P50 < 18*time.Millisecond || slow.FusedInto != "relay" || slow.Inputs[0].Executed != 196 || slow.Outputs[0].Transferred != 392 {
		t.Errorf("the slow bolt has %+v", slow)
	}
	eventually(t, func() error {
		withSystem, err := client.Figures(t.Context(), "watched", api.View{System: true})
		if check(t, err); figuresOf(withSystem, conf.Acker).Acked != 200 || len(figuresOf(withSystem, "check").Outputs) != 2 {
			return fmt.Errorf("with sys=true the counts are\n%s", countsOf(withSystem))
		}
		return nil
	})

	eventually(t, func() error {
		detail, err := client.Component(t.Context(), "watched", "check", api.View{Window: api.TenMinutes})
		check(t, err)
		var executed int64
		for _, task := range detail.TaskFigures {
			executed += task.Executed
		}
		m := detail.Metrics
		if got := fmt.Sprint(executed, len(detail.TaskFigures), m[0].Value, m[1].Value, m[2].Count, m[2].Value); got != "201 3 200 3 200 19900" {
			return fmt.Errorf("the tasks' inputs, their number, and the counter, gauge and histogram are %s", got)
		}
		history, err := client.History(t.Context(), "watched", "slow", api.TenMinutes)
		if check(t, err); history.Step != 10*time.Second || !slices.ContainsFunc(history.Points, func(p api.Point) bool { return p.Executed > 0 && p.Latency.P50 > 0 }) {
			return fmt.Errorf("the history is %+v", history)
		}
		return nil
	})
	awaitText(t, func() string { return c.nodes[2].gale("top", "watched", "check").ok() }, "panic: eleven", `tuple: {"n":11}`, "(*checker).Process", "seen", "200 values", "Rejected by task", "unlucky")
	awaitText(t, func() string { return c.nodes[2].gale("top", "watched").ok() }, `Last rejection by "check"`)

	expectRoles(t, c)
	expectStormsPaths(t, c)
	expectPrometheus(t, c)
	expectFiguresToSurvive(t, c, figures)
}

func expectFiguresToSurvive(t *testing.T, c *cluster, before api.Figures) {
	// With its positions saved and its spouts at rest, a new worker has nothing to add.
	c.nodes[0].gale("deactivate", "watched").ok()
	victim, client := before.Workers[0], c.nodes[1].client(c.token)
	signalWorker(t, victim.PID, syscall.SIGKILL)
	awaitFigures(t, client, "watched", func(f api.Figures) error {
		if w := f.Workers[0]; !w.Reporting || w.PID == victim.PID {
			return fmt.Errorf("the worker is %+v", w)
		}
		return nil
	})
	awaitCounts(t, client, knownCounts)

	restarted := c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.id == victim.Node })]
	check(t, restarted.signal(syscall.SIGTERM))
	restarted.start(nil)
	c.awaitWhole()
	awaitCounts(t, restarted.client(c.token), knownCounts)
}

func expectRoles(t *testing.T, c *cluster) {
	n, tokens := c.nodes[2], map[string]string{"none": "x"}
	for _, role := range []string{"metrics", "read", "call"} {
		tokens[role] = strings.TrimSpace(n.gale("token", "--role", role).ok())
	}
	const watched, storm = "/api/v1/topologies/watched", "/api/v1/topology/watched"
	for request, allowed := range map[string]string{
		"GET /metrics": "metrics read", "GET /api/v1/nodes": "metrics read", "GET /api/v1/figures": "metrics read",
		"GET " + watched + "/figures": "metrics read", "GET " + watched + "/figures/check": "metrics read", "GET " + watched + "/history": "metrics read",
		"GET /api/v1/cluster/summary": "metrics read", "GET /api/v1/nimbus/summary": "metrics read", "GET /api/v1/supervisor/summary": "metrics read",
		"GET /api/v1/supervisor?id=" + n.id: "metrics read", "GET /api/v1/topology/summary": "metrics read", "GET /api/v1/topology-workers/watched": "metrics read",
		"GET " + storm: "metrics read", "GET " + storm + "/metrics": "metrics read", "GET " + storm + "/lag": "metrics read", "GET " + storm + "/component/check": "metrics read",
		"GET /api/v1/cluster/configuration": "read", "GET /api/v1/topologies": "read", "GET " + watched: "read", "GET " + watched + "/rejected": "read",
		"GET " + watched + "/state/check": "read", "GET " + watched + "/logs": "read", "GET " + watched + "/tap?component=none": "read",
		"GET " + watched + "/trace?component=none": "read", "GET " + watched + "/workers/1/profile?kind=heap": "read",
		"GET /api/v1/backup": "", "POST " + watched + "/kill": "", "POST " + storm + "/activate": "", "POST " + storm + "/deactivate": "",
		"POST " + storm + "/kill/0": "", "POST " + storm + "/rebalance/0": "", "GET /drpc/../metrics": "call",
	} {
		method, path, _ := strings.Cut(request, " ")
		for role, token := range tokens {
			status, body := n.request(method, path, token, "")
			if refused := status == http.StatusUnauthorized || status == http.StatusForbidden; refused == strings.Contains(allowed, role) {
				t.Errorf("%s with a token for %s gives %d %.200s", request, role, status, body)
			}
			if role == "metrics" && (strings.Contains(body, "eleven") || strings.Contains(body, "unlucky")) {
				t.Errorf("%s shows data to a metrics token: %s", request, body)
			}
		}
	}
	for _, path := range []string{watched + "/figures", watched + "/figures/check", storm, storm + "/component/check"} {
		n.awaitPage(path, tokens["read"], "panic: eleven")
	}
}

func expectStormsPaths(t *testing.T, c *cluster) {
	get := func(path string, wanted ...string) string {
		t.Helper()
		return c.nodes[0].awaitPage("/api/v1"+path, c.token, wanted...)
	}
	var summary struct{ Topologies []struct{ ID string } }
	check(t, json.Unmarshal([]byte(get("/topology/summary", `"status":"ACTIVE"`, `"tasksTotal":15`, `"workersTotal":3`)), &summary))
	path := "/topology/" + summary.Topologies[0].ID
	var topology struct {
		TopologyStats []struct {
			Window        string
			Acked, Failed int
		}
		Spouts []struct {
			SpoutID string
			Emitted int
		}
		Bolts []struct {
			BoltID                string
			Executed, Transferred int
		}
	}
	check(t, json.Unmarshal([]byte(get(path+"?window=600", `"windowHint":"10m 0s"`, `"msgTimeout":30`, `"lastError":"panic: eleven`, `"executeLatency":"`)), &topology))
	if got, want := fmt.Sprint(topology), "{[{600 200 1} {10800 200 1} {86400 200 1} {:all-time 200 1}] [{numbers 201}] "+
		"[{check 201 196} {relay 196 196} {slow 196 392} {sink 392 0}]}"; got != want {
		t.Errorf("Storm's page of the topology has\n%s, want\n%s", got, want)
	}
	get(path+"?sys=true", `"boltId":"__acker"`)
	get(path+"/component/check", `"componentType":"bolt"`, `"component":"numbers"`, `"id":"[1-1]"`, `"componentErrors":[{"error":"panic: eleven`)
	get("/cluster/summary", `"supervisors":3`, `"topologies":1`, `"slotsUsed":3`, fmt.Sprint(`"slotsTotal":`, 3*(portsPerNode-1)))
	get("/nimbus/summary", `"host":"127.0.0.1"`, `"status":"Not a Leader"`)
	get("/supervisor?id="+c.nodes[1].id, `"topologyName":"watched"`, `"componentNumTasks":{`)
	get("/history/summary", `"topo-history":["`+summary.Topologies[0].ID)
	get("/owner-resources", `"totalTasks":15`, `"totalWorkers":3`)
	get(path+"/visualization", `"check":{`, `":type":"bolt"`, `":component":"numbers"`)
	get(path+"/profiling/start/host:1/10", `"error":"501`, "gale profile")
	get("/topology/gone-1", `"errorMessage":"no topology named`)
}

func TestFiguresOfALocalRunInTransactions(t *testing.T) {
	t.Parallel()
	n, dir := newNode(t), t.TempDir()
	const lines = `{"at":"2030-01-01T00:00:%02dZ","user":"u%d"}` + "\n"
	events := writeFile(t, filepath.Join(dir, "events.log"), "")
	file := writeFile(t, filepath.Join(dir, "visits.yaml"), fmt.Sprintf(`name: visits
spouts:
  - {id: lines, type: file, with: {paths: [%q], follow: true}}
bolts:
  - {id: parse, type: parse, with: {format: json, fields: [at, user]}}
  - {id: count, type: count, with: {by: [user]}}
  - {id: window, type: window, with: {size: 10s, time: at, lag: 1s, fields: {n: count()}}}
streams:
  - {from: lines, to: parse}
  - {from: parse, to: count}
  - {from: parse, to: window}
`, events))
	token := strings.TrimSpace(runGale(t, nil, "token", "--new").ok())
	run := galeCommand(context.Background(), t, []string{"GALE_TOKEN=" + token}, "run", file, "--bind", n.address)
	check(t, run.Start())
	defer run.Wait()                       //nolint:errcheck // the figures are what is tested
	defer run.Process.Signal(os.Interrupt) //nolint:errcheck // as above
	client, written := n.client(token), 0
	awaitFigures(t, client, "visits", func(api.Figures) error { return nil })

	tree := watchUntil(t, client.Trace, "visits", api.WatchOptions{Rate: 20}, func() {
		appendTo(t, events, fmt.Sprintf(lines, 30, written%3))
		written++
	}, func(o api.Observation) bool { return o.Tree != nil && o.Tree.Outcome == tracing.HopAcked }).Tree
	if got := pathOf(tree); got != "1 parse acked, 2 count acked, 2 window acked" {
		t.Errorf("the tree is %s", got)
	}
	awaitFigures(t, client, "visits", func(f api.Figures) error {
		watermark := figuresOf(f, "window").Now.Watermark
		if figuresOf(f, "count").Acked != int64(written) || figuresOf(f, "parse").Transferred != int64(2*written) || f.Now.Lag == nil || *f.Now.Lag != (api.Lag{}) ||
			f.Commits.Time.P50 == 0 || f.Commits.StateBytes == 0 || watermark.Before(time.Date(2030, 1, 1, 0, 0, 29, 0, time.UTC).Add(-time.Millisecond)) {
			return fmt.Errorf("after %d lines the counts are\n%swith %+v, %+v and the watermark %s", written, countsOf(f), f.Now.Lag, f.Commits, watermark)
		}
		return nil
	})
	n.awaitPage("/api/v1/topologies/visits/history", token, `"latency":{"samples":`) // of commits
	_, metrics := n.request(http.MethodGet, "/metrics", token, "")
	expectText(t, metrics, "gale_commit_seconds_count", "gale_state_bytes", "gale_watermark_timestamp_seconds", "gale_lag_bytes")
	promtool(t, metrics, "check", "metrics")
}
