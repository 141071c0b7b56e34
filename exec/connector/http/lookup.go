package http

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/sink"
	"github.com/gale/gale/exec/connector/lookup"
	"github.com/gale/gale/exec/connector/secure"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// LookupOptions say what a bolt asks a server for each tuple, and what it takes from the answer.
type LookupOptions struct {
	// URL may have {NAME} in its path and query, for that field of the input.
	URL     string
	Headers map[string]string
	TLS     secure.TLS
	// Method is GET, or POST with the tuple as JSON. If it is empty, it is GET where the URL names a field.
	Method string
	// Key lists the fields for each value of which requests are sent one after another, in order.
	Key []string
	// Concurrency is the most requests that a task has in flight, or 0 for topology.DefaultCalls.
	Concurrency int
	// Fields are taken from the answer, a JSON object. Keep lists the input's fields to emit after those, unless one has the same name.
	Fields, Keep []string
	// Missing is for a tuple whose answer is 404. If it is empty, the tuple is kept where the URL names a field. Otherwise the URL
	// is taken to be wrong, which is an outage.
	Missing lookup.Missing
}

// URLFields returns the fields that the URL names.
func (o LookupOptions) URLFields() []string { return parseTemplate(o.URL).fields }

const (
	// answerTime bounds a request, and mostAnswer its answer.
	answerTime = 15 * time.Second
	mostAnswer = 1 << 20
)

// AddLookup adds a bolt that makes a request for each tuple, and emits the answers in the order of the tuples.
// It does so before the transaction commits, and so may repeat a request.
func AddLookup(t *topology.Topology, id string, parallelism int, options LookupOptions, inputs ...topology.Input[topology.Tuple]) (*lookup.Bolt, error) {
	url := parseTemplate(options.URL)
	if len(url.fields) > 0 {
		options.Method, options.Missing = cmp.Or(options.Method, http.MethodGet), cmp.Or(options.Missing, lookup.Keep)
	}
	options.Method = cmp.Or(options.Method, http.MethodPost)
	switch {
	case !url.fixesServer():
		return nil, &conf.Problem{Component: id, Key: "url", Message: "a field may be only in the path or the query of the url"}
	case len(options.Fields) == 0:
		return nil, &conf.Problem{Component: id, Key: "fields", Message: "fields must name something to take from the answer"}
	case verbs[options.Method] == "":
		return nil, &conf.Problem{Component: id, Key: "method", Message: "method must be GET or POST"}
	}
	server, err := newServer(id, options.URL, options.Headers, options.TLS, options.Concurrency)
	if err != nil {
		return nil, err
	}
	c := lookup.AddFrom(t, id, parallelism, lookup.Options{Fields: options.Fields, Keep: options.Keep, Missing: options.Missing},
		func(task *topology.Task) (lookup.Source, error) {
			client, err := server.client()
			if err != nil {
				return lookup.Source{}, err
			}
			a := &asker{client: client, options: options, url: url}
			order := topology.CallOptions[topology.Tuple]{Limit: server.concurrency}
			if len(options.Key) > 0 {
				order.Key = func(in topology.Tuple) string { return tuple.NewKey(options.Key, in.Fields()).Of(in.Encoded()) }
			}
			return lookup.Source{Calls: topology.NewCalls(task, order, a.ask), Closer: client}, nil
		}, inputs...).Key(options.Key...)
	if options.Method == http.MethodPost { // a GET only reads, as any lookup does
		c.Repeats()
	}
	return c, nil
}

type asker struct {
	*client
	options LookupOptions
	url     template
}

func (a *asker) ask(ctx context.Context, in topology.Tuple) (values []any, err error) {
	r := request{method: a.options.Method, answerBytes: mostAnswer + 1}
	if r.url, err = a.url.fill(in); err != nil {
		return nil, topology.Reject(err)
	}
	if r.method == http.MethodPost {
		r.body, r.contentType = sink.Payload(in, ""), "application/json"
	}
	if a.options.Missing != "" {
		r.expected = []int{http.StatusNotFound}
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	status, answer, err := a.send(ctx, r)
	switch {
	case err == nil:
		return a.valuesOf(answer)
	case slices.Contains(r.expected, status):
		return nil, nil
	case blamesContent(status), len(a.url.fields) > 0 && (status == http.StatusRequestURITooLong || status == http.StatusRequestHeaderFieldsTooLarge):
		return nil, topology.Reject(err)
	}
	return nil, topology.Unavailable(err)
}

func (a *asker) valuesOf(answer []byte) ([]any, error) {
	if len(answer) > mostAnswer {
		return nil, topology.Reject(fmt.Errorf("the answer of %s is over %d MiB", a.host, mostAnswer>>20))
	}
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(answer))
	decoder.UseNumber()
	if !json.Valid(answer) || decoder.Decode(&object) != nil || object == nil {
		return nil, topology.Reject(fmt.Errorf("the answer of %s is no JSON object: %.200q", a.host, bytes.TrimSpace(answer)))
	}
	values := make([]any, len(a.options.Fields))
	for i, name := range a.options.Fields {
		values[i] = tuple.FromExactJSON(object[name])
	}
	return values, nil
}
