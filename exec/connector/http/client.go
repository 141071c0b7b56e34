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
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/secure"
	"github.com/gale/gale/exec/topology"
)

// mostConcurrency bounds a task's connections.
const mostConcurrency = 4096

// server is where a bolt's requests go.
type server struct {
	// host is for messages, since a path or a query may be a secret.
	host        string
	headers     map[string]string
	tls         secure.TLS
	concurrency int
}

func newServer(id, rawURL string, headers map[string]string, tls secure.TLS, concurrency int) (*server, error) {
	address, err := url.Parse(rawURL)
	switch {
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "":
		return nil, &conf.Problem{Component: id, Key: "url", Message: "url must be like https://HOST/PATH"}
	case address.Scheme == "http" && tls != (secure.TLS{}):
		return nil, &conf.Problem{Component: id, Key: "url", Message: "TLS options need an https url"}
	case concurrency > mostConcurrency:
		return nil, &conf.Problem{Component: id, Key: "concurrency", Message: fmt.Sprint("concurrency must be at most ", mostConcurrency)}
	}
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, &conf.Problem{Component: id, Key: "headers", Message: fmt.Sprintf("the header %q has a character that HTTP forbids, such as a line end", name)}
		}
	}
	return &server{host: address.Host, headers: headers, tls: tls, concurrency: cmp.Or(max(concurrency, 0), topology.DefaultCalls)}, nil
}

// client is one task's connections. It is safe for concurrent use.
type client struct {
	*server
	http *http.Client

	mu sync.Mutex
	// busy is the answer in which the server asked to be left alone until that time.
	busy  error
	until time.Time
}

func (s *server) client() (*client, error) {
	config, err := s.tls.Config()
	// A redirect could turn a POST into a GET, or take the headers elsewhere.
	return &client{server: s, http: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true,
			IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: s.concurrency}}}, err
}

type request struct {
	method, url                 string
	contentType, idempotencyKey string
	body                        []byte
	// answerBytes is how much of the answer is read.
	answerBytes int64
	// expected lists the statuses of failure that are no sign of an outage, besides those that blame the content.
	expected []int
}

// send returns an error unless the server's whole answer says that it succeeded. The status is 0 if there was none.
func (c *client) send(ctx context.Context, r request) (status int, answer []byte, _ error) {
	if err := c.stillBusy(); err != nil {
		return 0, nil, err
	}
	response, err := c.do(ctx, r)
	if err != nil {
		c.http.CloseIdleConnections() // the name may lead to another server by now
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err // the wrapper quotes the URL
		}
		return 0, nil, fmt.Errorf("%s to %s: %w", verbs[r.method], c.host, err)
	}
	defer response.Body.Close()
	status = response.StatusCode
	if answer, err = io.ReadAll(io.LimitReader(response.Body, r.answerBytes)); succeeded(status) && err != nil {
		return status, nil, fmt.Errorf("read the answer of %s: %w", c.host, err)
	} else if succeeded(status) {
		return status, answer, nil
	}
	err = fmt.Errorf("%s answered %d %s: %.200q", c.host, status, http.StatusText(status), bytes.TrimSpace(answer))
	if !blamesContent(status) && !slices.Contains(r.expected, status) {
		c.noteBusy(err, retryAt(response.Header.Get("Retry-After"), time.Now()))
		c.http.CloseIdleConnections()
	}
	return status, nil, err
}

var verbs = map[string]string{http.MethodPost: "post", http.MethodGet: "send a request"}

func (c *client) do(ctx context.Context, r request) (*http.Response, error) {
	sent, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if r.contentType != "" {
		sent.Header.Set("Content-Type", r.contentType)
	}
	if r.idempotencyKey != "" {
		sent.Header.Set("Idempotency-Key", r.idempotencyKey)
	}
	for name, value := range c.headers {
		sent.Header.Set(name, value)
	}
	sent.Host = cmp.Or(sent.Header.Get("Host"), sent.Host) // the client ignores that header
	return c.http.Do(sent)
}

func (c *client) stillBusy() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().Before(c.until) {
		return c.busy
	}
	return nil
}

func (c *client) noteBusy(answer error, until time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if until.After(c.until) {
		c.busy, c.until = answer, until
	}
}

func succeeded(status int) bool { return status/100 == 2 }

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

func (c *client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}
