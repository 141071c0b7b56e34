package integration

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gale/gale/node/api"
)

const ingesting = `
name: clicks
config: {topology.workers: 3}
spouts:
  - {id: in, type: http}
bolts:
  - {id: out, type: file, on: any, with: {path: "${ENV-OUT}"}}
streams: [{from: in, to: out}]
`

func expectStatus(t *testing.T, err error, status int, text string) {
	t.Helper()
	if failure, ok := errors.AsType[*api.Error](err); !ok || failure.StatusCode != status || !strings.Contains(failure.Message, text) {
		t.Errorf("got %#v, want status %d and %q", err, status, text)
	}
}

// sender keeps sending numbered records through one node, and never sends one again.
type sender struct {
	answered atomic.Int64
	stop     func()
}

func startSending(t *testing.T, client *api.Client) *sender {
	s := new(sender)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for n := int64(0); ctx.Err() == nil; n += 2 {
			got, err := client.Ingest(ctx, "clicks", "in", strings.NewReader(fmt.Sprintf("{\"n\":%d}\n{\"n\":%d}\n", n, n+1)))
			if failure, ok := errors.AsType[*api.Error](err); ok && failure.StatusCode == http.StatusTooManyRequests {
				n -= 2
			} else if err == nil && got.Lines == 2 {
				s.answered.Store(n + 2)
			} else if ctx.Err() == nil {
				t.Errorf("records from %d: %+v, %v", n, got, err)
			}
		}
	})
	s.stop = func() { cancel(); running.Wait() }
	t.Cleanup(s.stop)
	return s
}

func (s *sender) awaitMore(t *testing.T) {
	t.Helper()
	goal := s.answered.Load() + 20
	eventually(t, func() error {
		if now := s.answered.Load(); now < goal {
			return fmt.Errorf("%d records are answered, not %d", now, goal)
		}
		return nil
	})
}

func (s *sender) expectAllIn(t *testing.T, path string) {
	t.Helper()
	s.stop()
	content, err := os.ReadFile(path)
	check(t, err)
	seen := map[string]bool{}
	for _, match := range regexp.MustCompile(`:(\d+)}`).FindAllStringSubmatch(string(content), -1) {
		seen[match[1]] = true
	}
	for n := range s.answered.Load() {
		if !seen[fmt.Sprint(n)] {
			t.Fatalf("record %d was answered and is lost", n)
		}
	}
}

func TestIngestingLosesNothingThroughAKillASwapAndALostNode(t *testing.T) {
	c := startCluster(t, 3)
	dir := t.TempDir()
	file, out := writeFile(t, filepath.Join(dir, "topology", "t.yaml"), ingesting), filepath.Join(dir, "out.jsonl")
	deploy := func(args ...string) {
		runGale(t, []string{"GALE_DATA_DIR=" + c.nodes[0].dir, "OUT=" + out}, append(args, file)...).ok()
	}
	spoutNode := func() *node {
		status := c.nodes[0].awaitStatus("clicks", func(s api.Status) error {
			if len(componentOf(s, "in").TaskReports) == 0 {
				return errors.New("the spout has not reported")
			}
			return nil
		})
		for _, w := range status.Workers {
			for _, n := range c.nodes {
				if n.id == w.Node && slices.Contains(w.Tasks, componentOf(status, "in").TaskReports[0].Task) {
					return n
				}
			}
		}
		t.Fatal("no node runs the spout")
		return nil
	}
	deploy("submit")
	front := c.nodes[0]
	if front == spoutNode() {
		front = c.nodes[1]
	}
	client, err := api.NewClient(front.address, front.gale("token", "--role", "call").ok())
	check(t, err)
	s := startSending(t, client)
	s.awaitMore(t)

	for _, pid := range spoutNode().workerPIDs() {
		check(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	s.awaitMore(t)
	deploy("swap", "clicks")
	s.awaitMore(t)
	victim := spoutNode()
	if victim == front {
		victim = c.nodes[2]
	}
	victim.crash()
	s.awaitMore(t)
	s.expectAllIn(t, out)

	_, err = client.Ingest(t.Context(), "clicks", "in", strings.NewReader("{}\nnot json"))
	expectStatus(t, err, http.StatusBadRequest, "line 2")
	_, err = client.Ingest(t.Context(), "clicks", "out", strings.NewReader("{}"))
	expectStatus(t, err, http.StatusNotFound, `http spout "out"`)
	_, err = client.Ingest(t.Context(), "clicks", "in", strings.NewReader(strings.Repeat(" ", 16<<20+1)))
	expectStatus(t, err, http.StatusRequestEntityTooLarge, "16 MiB")
	front.gale("deactivate", "clicks").ok()
	_, err = client.Ingest(t.Context(), "clicks", "in", strings.NewReader("{}"))
	expectStatus(t, err, http.StatusServiceUnavailable, "inactive")
}

func TestLimitedTokensDoOnlyWhatTheirRoleAllows(t *testing.T) {
	n := startCluster(t, 1).nodes[0]
	as := func(role string, args ...string) result {
		token := strings.TrimSpace(n.gale("token", "--role", role).ok())
		return runGale(t, []string{"GALE_ADDR=" + n.address, "GALE_TOKEN=" + token}, args...)
	}
	as("read", "nodes").ok(n.address)
	as("read", "kill", "clicks").fails("a read token does not allow")
	as("read", "backup", filepath.Join(t.TempDir(), "backup")).fails("a read token does not allow")
	as("read", "call", "f", "x").fails("a read token does not allow")
	as("call", "call", "f", "x").fails(`no running topology serves function "f"`)
	as("call", "list").fails("a call token does not allow")
	as("call", "token", "--role", "read").fails("this is a call token")

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(n.gale("token", "--ca").ok()))
	conn, err := tls.Dial("tcp", n.address, &tls.Config{RootCAs: roots})
	check(t, err)
	check(t, conn.Close())

	old := strings.TrimSpace(n.gale("token", "--role", "read").ok())
	connected := callClient(t, n)
	_, err = connected.Call(t.Context(), "f", "")
	expectStatus(t, err, http.StatusNotFound, "no running topology")
	_, err = connected.Call(t.Context(), "f", strings.Repeat("x", api.MaxSharedCall+1))
	expectStatus(t, err, http.StatusNotFound, "no running topology")
	n.gale("token", "--rotate").ok()
	_, err = connected.Call(t.Context(), "f", "")
	expectStatus(t, err, http.StatusUnauthorized, "has been replaced")
	if status := n.get("/api/v1/nodes", old); status != http.StatusUnauthorized {
		t.Errorf("a limited token got %d after the cluster's was changed", status)
	}
}

func TestALocalRunTakesRequests(t *testing.T) {
	for name, args := range map[string][]string{"one process": nil, "two nodes": {"--nodes", "2"}} {
		t.Run(name, func(t *testing.T) {
			f := newLocalFolder(t, ingesting)
			token, address := strings.TrimSpace(runGale(t, nil, "token", "--new").ok()), fmt.Sprint("127.0.0.1:", freePorts(t))
			f.env = append(f.env, "GALE_TOKEN="+token, "OUT="+f.path("out.jsonl"))
			await, interrupt := f.watch(append(args, "--bind", address)...)
			await("taking requests on " + address)
			client, err := api.NewClient(address, token)
			check(t, err)
			s := startSending(t, client)
			s.awaitMore(t)
			s.expectAllIn(t, f.path("out.jsonl"))
			if said := interrupt(); strings.Contains(said, token) {
				t.Errorf("the run printed its token:\n%s", said)
			}
		})
	}
}

func TestABodyMayBeCompressed(t *testing.T) {
	t.Parallel()
	f := newLocalFolder(t, ingesting)
	token, address := strings.TrimSpace(runGale(t, nil, "token", "--new").ok()), fmt.Sprint("127.0.0.1:", freePorts(t))
	f.env = append(f.env, "GALE_TOKEN="+token, "OUT="+f.path("out.jsonl"))
	await, interrupt := f.watch("--bind", address)
	defer interrupt()
	await("taking requests on " + address)
	gzipped := func(text string) string {
		var packed strings.Builder
		w := gzip.NewWriter(&packed)
		_, err := io.WriteString(w, text)
		check(t, errors.Join(err, w.Close()))
		return packed.String()
	}
	whole := gzipped(`{"n":1}`)
	for _, c := range []struct {
		coding, body string
		status       int
	}{
		{"gzip", whole[:len(whole)-4], http.StatusBadRequest},
		{"gzip", `{"n":2}`, http.StatusBadRequest},
		{"gzip", gzipped(strings.Repeat(" ", 16<<20+1)), http.StatusRequestEntityTooLarge},
		{"br", whole, http.StatusUnsupportedMediaType},
		{"GZIP", whole, http.StatusOK},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/ingest/clicks/in", strings.NewReader(c.body))
		check(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Encoding": {c.coding}}
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		response.Body.Close()
		if response.StatusCode != c.status {
			t.Errorf("%s of %.20q got %d, want %d", c.coding, c.body, response.StatusCode, c.status)
		}
	}
	if written, err := os.ReadFile(f.path("out.jsonl")); string(written) != `{"line":"{\"n\":1}"}`+"\n" {
		t.Errorf("got %q, %v", written, err)
	}
}
