// Package http has bolts that send tuples to a web server: one only posts them, and one emits the answers.
package http

import (
	"context"
	"fmt"
	"net/http"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/connector/internal/sink"
	"github.com/gale/gale/exec/connector/secure"
	"github.com/gale/gale/exec/topology"
)

// BoltOptions say where a bolt posts. Tuples reach only a request's body.
type BoltOptions struct {
	URL     string
	Headers map[string]string
	TLS     secure.TLS
	// Batch, if set, is the most tuples in one request, as JSON lines. Otherwise each request is one JSON object.
	Batch int
	// Key lists the fields for each value of which requests are sent one after another, in order.
	Key []string
	// Concurrency is the most requests that a task has in flight. If it is 0, that is topology.DefaultCalls with a Key, and otherwise 1.
	Concurrency int
}

// AddBolt adds a bolt that posts each tuple at least once. In transactions it posts only what has committed.
func AddBolt(t *topology.Topology, id string, parallelism int, options BoltOptions,
	inputs ...topology.Input[topology.Tuple],
) (*topology.Component[topology.Tuple, topology.None], error) {
	if options.Concurrency <= 0 && len(options.Key) == 0 {
		options.Concurrency = 1
	}
	server, err := newServer(id, options.URL, options.Headers, options.TLS, options.Concurrency)
	if err != nil {
		return nil, err
	}
	return sink.Add(t, id, parallelism, max(options.Batch, 1), func(*topology.Task) (sink.Writer, error) {
		client, err := server.client()
		return &poster{client: client, options: options, id: id}, err
	}, inputs...).Key(options.Key...).Unmarked().Repeats().TakesRevisions(), nil
}

type poster struct {
	*client
	options BoltOptions
	id      string
}

func (p *poster) Check(in topology.Tuple) error { return sink.Require(in, p.options.Key...) }

func (p *poster) Concurrency() (chunks int, key []string) { return p.concurrency, p.options.Key }

func (p *poster) Write(ctx context.Context, chunk sink.Chunk) error {
	r := request{method: http.MethodPost, url: p.options.URL, contentType: "application/json", answerBytes: 64 << 10}
	for _, in := range chunk.Tuples {
		r.body = append(sink.MarkedJSON(r.body, in), '\n')
	}
	if p.options.Batch > 0 {
		r.contentType = "application/x-ndjson"
	}
	name := fmt.Sprint(p.id, chunk.Transaction, chunk.First, chunk.First+len(chunk.Tuples))
	r.idempotencyKey = fmt.Sprintf("%x", xxh3.HashString128(name).Bytes())
	status, _, err := p.send(ctx, r)
	switch {
	case succeeded(status): // even if the answer was cut short
		return nil
	case blamesContent(status):
		return sink.Blame(err)
	}
	return err
}
