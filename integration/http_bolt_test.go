package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// receiver takes JSON lines. It is busy for one request in every so many, and refuses any with a negative number.
type receiver struct {
	mu              sync.Mutex
	every, requests int
	numbers         []int
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var numbers []int
	for lines := json.NewDecoder(request.Body); lines.More(); {
		var line struct{ N int }
		if lines.Decode(&line) != nil {
			break
		}
		numbers = append(numbers, line.N)
	}
	switch r.requests++; {
	case request.Header.Get("Authorization") != "Bearer s3cret-word":
		w.WriteHeader(http.StatusUnauthorized)
	case r.requests%r.every == 0:
		w.WriteHeader(http.StatusServiceUnavailable)
	case len(numbers) == 0 || slices.Min(numbers) < 0:
		w.WriteHeader(http.StatusUnprocessableEntity)
		_, _ = io.WriteString(w, "too low")
	default:
		r.numbers = append(r.numbers, numbers...)
	}
}

func (r *receiver) arrived() ([]int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.numbers), nil
}

func TestHTTPBoltThroughKillsAndARestart(t *testing.T) {
	t.Parallel()
	p, r := newPipeline(t), &receiver{every: 10}
	cert, _ := certificate(t, t.TempDir())
	address := fmt.Sprint("127.0.0.1:", freePorts(t))
	serve := func() *httptest.Server {
		listener, err := net.Listen("tcp", address)
		check(t, err)
		web := &httptest.Server{Listener: listener, Config: &http.Server{Handler: r}}
		web.StartTLS()
		return web
	}
	web := serve()
	defer func() { web.Close() }()
	p.submitSink(fmt.Sprintf("type: http, with: {url: '%s/in?key=hush-hush', tls_ca: '%s', batch: 500, headers: {Authorization: Bearer s3cret-word}}", web.URL, cert))
	p.survive(func() {
		web.Close()
		p.feedMore(1000)
		if status := p.awaitWaiting("connection refused"); strings.Contains(status, "hush-hush") {
			t.Errorf("the URL shows:\n%s", status)
		}
		web = serve()
	}, r.arrived, false)
}

func TestHTTPBoltRejectsOnlyWhatTheServerRefuses(t *testing.T) {
	t.Parallel()
	for _, batch := range []string{"", ", batch: 10"} {
		r := &receiver{every: 10}
		web := httptest.NewServer(r)
		defer web.Close()
		run := runLines(t, "{\"n\":1}\n{\"n\":-2}\n{\"n\":3}\n{\"n\":4}\n", "n",
			fmt.Sprintf("type: http, with: {url: '%s', headers: {Authorization: Bearer s3cret-word}%s}", web.URL, batch), false)
		expectText(t, run.ok()+run.stderr, "1 tuple was rejected", `422 Unprocessable Entity: "too low"`)
		if got, _ := r.arrived(); !slices.Equal(got, []int{1, 3, 4}) {
			t.Errorf("got %v", got)
		}
	}
}

func TestHTTPBoltKeepsItsProgressWithinABatch(t *testing.T) {
	t.Parallel()
	var lines strings.Builder
	var want []int
	for n := 1; n <= 1000; n++ {
		if n%20 == 0 {
			fmt.Fprintf(&lines, "{\"n\":%d}\n", -n)
		} else {
			fmt.Fprintf(&lines, "{\"n\":%d}\n", n)
			want = append(want, n)
		}
	}
	r := &receiver{every: 100}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Host != "hooks.test" {
			t.Errorf("the host is %q", request.Host)
		}
		time.Sleep(40 * time.Millisecond) // all the halves together take longer than one request may
		r.ServeHTTP(w, request)
	}))
	defer web.Close()
	run := runLines(t, lines.String(), "n", fmt.Sprintf("type: http, with: {url: '%s', batch: 1000, headers: {host: hooks.test, Authorization: Bearer s3cret-word}}", web.URL), false)
	expectText(t, run.ok()+run.stderr, "50 tuples were rejected")
	if got, _ := r.arrived(); !slices.Equal(got, want) {
		t.Errorf("got %d numbers, want %d: %v", len(got), len(want), got)
	}
}

func TestHTTPBoltPostsEveryDigitOfADecimal(t *testing.T) {
	t.Parallel()
	bodies := make(chan []byte, 1)
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // a short one fails below
		bodies <- body
	}))
	defer web.Close()
	runDecimal(t, fmt.Sprintf("type: http, with: {url: '%s'}", web.URL))
	expectText(t, string(<-bodies), `"v":`+longDecimal)
}
