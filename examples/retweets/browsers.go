package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/exec/topology"
)

const maxBrowsers, maxTweets, maxID = 1000, 100, 64

const page = `<!doctype html><meta charset="utf-8"><title>Retweets</title>
<form>Tweet <input name="tweet"> <button>Watch</button></form><ul></ul>
<script>
const rows = new Map();
new EventSource("counts" + location.search).onmessage = event => {
  const {tweet, count} = JSON.parse(event.data);
  if (!rows.has(tweet)) rows.set(tweet, document.querySelector("ul").appendChild(document.createElement("li")));
  rows.get(tweet).textContent = tweet + ": " + count;
};
</script>`

// browsers is a state spout with a record for each tweet that each open page watches.
type browsers struct {
	server  *http.Server
	address string
	changed chan struct{}

	mu sync.Mutex
	// open is by an id that cannot be guessed.
	open map[string]*browser
}

type browser struct {
	tweets []string
	events chan []byte
}

func newBrowsers() *browsers {
	return &browsers{changed: make(chan struct{}, 1), open: map[string]*browser{}}
}

func (b *browsers) Open(task *topology.Task) error {
	listener, err := net.Listen("tcp", cmp.Or(task.Config().String("listen"), "127.0.0.1:8080"))
	if err != nil {
		return topology.Unavailable(err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) })
	routes.HandleFunc("GET /counts", b.stream)
	routes.HandleFunc("POST /reply/{id}", b.reply)
	b.address, b.server = listener.Addr().String(), &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go b.server.Serve(listener) //nolint:errcheck // it ends only by Close
	return nil
}

func (b *browsers) Close() error { return b.server.Close() }

func (b *browsers) List(_ context.Context, out *topology.StateOut[watch]) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, each := range b.open {
		for _, tweet := range each.tweets {
			out.Add(id+tweet, watch{tweet, "http://" + b.address + "/reply/" + id})
		}
	}
	return nil
}

func (b *browsers) Poll(ctx context.Context, _ *topology.StateOut[watch]) error {
	select {
	case <-b.changed:
	case <-ctx.Done():
	}
	return topology.ErrRelist
}

// set opens a page, or closes it for nil. It reports whether there was room.
func (b *browsers) set(id string, to *browser) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if delete(b.open, id); to != nil && len(b.open) < maxBrowsers {
		b.open[id] = to
	}
	select {
	case b.changed <- struct{}{}:
	default:
	}
	return b.open[id] != nil
}

func (b *browsers) stream(w http.ResponseWriter, r *http.Request) {
	id, me := rand.Text(), &browser{tweets: r.URL.Query()["tweet"], events: make(chan []byte, maxTweets)}
	if len(me.tweets) > maxTweets || slices.ContainsFunc(me.tweets, func(tweet string) bool { return len(tweet) > maxID }) {
		http.Error(w, fmt.Sprintf("watch at most %d tweets, with ids of at most %d bytes", maxTweets, maxID), http.StatusBadRequest)
		return
	} else if !b.set(id, me) {
		http.Error(w, "too many pages are open", http.StatusTooManyRequests)
		return
	}
	defer b.set(id, nil)
	w.Header().Set("Content-Type", "text/event-stream")
	for http.NewResponseController(w).Flush() == nil {
		select {
		case event := <-me.events:
			fmt.Fprintf(w, "data: %s\n\n", strings.ReplaceAll(string(event), "\n", ""))
		case <-r.Context().Done():
			return
		}
	}
}

// reply drops a count for a page that has closed or is behind.
func (b *browsers) reply(w http.ResponseWriter, r *http.Request) {
	event, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<10))
	b.mu.Lock()
	defer b.mu.Unlock()
	if to := b.open[r.PathValue("id")]; to != nil && err == nil {
		select {
		case to.events <- event:
		default:
		}
	}
}
