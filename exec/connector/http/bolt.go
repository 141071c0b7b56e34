// Package http has a bolt that posts tuples to a web server.
package http

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/http/httpguts"

	"github.com/gale/gale/conf"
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
}

// AddBolt adds a bolt that posts each tuple at least once. In transactions it posts only what has committed.
func AddBolt(t *topology.Topology, id string, parallelism int, options BoltOptions,
	inputs ...topology.Input[topology.Tuple],
) (*topology.Component[topology.Tuple, topology.None], error) {
	address, err := url.Parse(options.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
		return nil, &conf.Problem{Component: id, Key: "url", Message: "url must be like https://HOST/PATH"}
	} else if address.Scheme == "http" && options.TLS != (secure.TLS{}) {
		return nil, &conf.Problem{Component: id, Key: "url", Message: "TLS options need an https url"}
	}
	for name, value := range options.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, &conf.Problem{Component: id, Key: "headers", Message: fmt.Sprintf("the header %q has a character that HTTP forbids, such as a line end", name)}
		}
	}
	return sink.Add(t, id, parallelism, max(options.Batch, 1), func(*topology.Task) (sink.Writer, error) {
		config, err := options.TLS.Config()
		// A redirect could turn the POST into a GET, or take the headers elsewhere.
		client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}}
		return &poster{BoltOptions: options, client: client, id: id, host: address.Host}, err
	}, inputs...).Unmarked().Repeats().TakesRevisions(), nil
}

type poster struct {
	BoltOptions
	client *http.Client
	// host is for messages, since a path or a query may be a secret.
	id, host string
	// busy is the answer in which the server asked to be left alone until that time.
	busy  error
	until time.Time
}

func (*poster) Check(topology.Tuple) error { return nil }

func (p *poster) Write(ctx context.Context, chunk sink.Chunk) error {
	if time.Now().Before(p.until) {
		return p.busy
	}
	refused, err := p.post(ctx, chunk)
	if refused {
		return sink.Blame(err)
	} else if err != nil {
		p.client.CloseIdleConnections() // the name may lead to another server by now
	}
	return err
}

func (p *poster) post(ctx context.Context, chunk sink.Chunk) (refused bool, _ error) {
	var body []byte
	for _, in := range chunk.Tuples {
		body = append(sink.MarkedJSON(body, in), '\n')
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	if request.Header.Set("Content-Type", "application/json"); p.Batch > 0 {
		request.Header.Set("Content-Type", "application/x-ndjson")
	}
	name := fmt.Sprint(p.id, chunk.Transaction, chunk.First, chunk.First+len(chunk.Tuples))
	request.Header.Set("Idempotency-Key", fmt.Sprintf("%x", xxh3.HashString128(name).Bytes()))
	for name, value := range p.Headers {
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host) // the client ignores that header
	response, err := p.client.Do(request)
	if err != nil {
		return false, fmt.Errorf("post to %s: %w", p.host, errors.Unwrap(err)) // the wrapper quotes the URL
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status is what counts
	if response.StatusCode/100 == 2 {
		return false, nil
	}
	err = fmt.Errorf("%s answered %d %s: %.200q", p.host, response.StatusCode, http.StatusText(response.StatusCode), bytes.TrimSpace(answer))
	if blamesContent(response.StatusCode) {
		return true, err
	}
	p.busy, p.until = err, retryAt(response.Header.Get("Retry-After"), time.Now())
	return false, err
}

// blamesContent tells a status that one tuple can cause from one that any would meet.
func blamesContent(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity
}

const longestWait = 5 * time.Minute

func retryAt(header string, now time.Time) time.Time {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return now.Add(min(time.Duration(seconds)*time.Second, longestWait))
	} else if at, err := http.ParseTime(header); err == nil {
		return now.Add(min(at.Sub(now), longestWait))
	}
	return now
}

func (p *poster) Close() error {
	p.client.CloseIdleConnections()
	return nil
}
