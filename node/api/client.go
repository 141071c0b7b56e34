package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/transport"
	"github.com/gale/gale/transport/multiplex"
)

// connectLimit is how long a node has to accept a connection, and then to prove itself.
const connectLimit = 10 * time.Second

// Client talks to any one node of a cluster.
// It always uses HTTPS, and sends the token only to a server that has proved that it is of the token's cluster.
type Client struct {
	address string
	token   string
	http    *http.Client
	calls   multiplex.Client
}

// NewClient returns a client of the node at HOST:PORT.
func NewClient(address, token string) (*Client, error) {
	if _, err := url.Parse("https://" + address); err != nil || !hasPort(address) {
		return nil, fmt.Errorf("the address %q must be HOST:PORT, such as 127.0.0.1:7700", address)
	}
	secure, err := transport.APIClient(token)
	if err != nil {
		return nil, err
	}
	c := &Client{address: address, token: strings.TrimSpace(token), http: &http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: 256,
		DialContext:         (&net.Dialer{Timeout: connectLimit}).DialContext,
		TLSClientConfig:     secure,
		TLSHandshakeTimeout: connectLimit,
		IdleConnTimeout:     30 * time.Second,
	}}}
	c.calls.Open = c.openCalls
	return c, nil
}

func hasPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	return err == nil && port != ""
}

// Format keeps the token out of logs and messages.
func (c *Client) Format(f fmt.State, _ rune) { fmt.Fprint(f, "client of ", c.address) }

// Nodes lists the cluster's nodes. It works without a leader too.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	return call[[]Node](ctx, c, http.MethodGet, "nodes", nil)
}

// List describes every running topology, in order of name.
func (c *Client) List(ctx context.Context) ([]Status, error) {
	return call[[]Status](ctx, c, http.MethodGet, "topologies", nil)
}

// Status describes one running topology.
func (c *Client) Status(ctx context.Context, name string) (Status, error) {
	return callTopology[Status](ctx, c, http.MethodGet, name, "", nil)
}

// Upload stores code on the node, and returns the hash by which a Submission names it.
func (c *Client) Upload(ctx context.Context, code io.ReadSeeker) (hash string, err error) {
	digest := sha256.New()
	if _, err := io.Copy(digest, code); err != nil {
		return "", err
	}
	if _, err := code.Seek(0, io.SeekStart); err != nil {
		return "", err
	}
	hash = hex.EncodeToString(digest.Sum(nil))
	return hash, c.send(ctx, http.MethodPut, "blobs/"+hash, io.NopCloser(code), new(struct{}))
}

func callTopology[Out any](ctx context.Context, c *Client, method, name, action string, in any) (out Out, err error) {
	if err := conf.ValidateName(name); err != nil {
		return out, err
	}
	return call[Out](ctx, c, method, "topologies/"+url.PathEscape(name)+action, in)
}

func call[Out any](ctx context.Context, c *Client, method, path string, in any) (out Out, err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return out, err
		}
	}
	err = c.send(ctx, method, path, bytes.NewReader(body), &out)
	return out, err
}

func (c *Client) send(ctx context.Context, method, path string, body io.Reader, out any) error {
	answer, err := c.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	if err := json.NewDecoder(answer).Decode(out); err != nil {
		return fmt.Errorf("read the answer of the node at %s: %w", c.address, err)
	}
	return nil
}

func (c *Client) open(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	return c.do(ctx, method, "/api/v1/"+path, body)
}

func (c *Client) do(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+c.address+path, body)
	if err != nil {
		return nil, err
	}
	return c.exchange(request)
}

func (c *Client) unanswered(cause error) error {
	return fmt.Errorf("no answer from the node at %s: %w; check that `gale server` runs there, or try another node", c.address, cause)
}

func (c *Client) exchange(request *http.Request) (io.ReadCloser, error) {
	response, err := c.respond(request)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (c *Client) respond(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.http.Do(request)
	if transport.IsWrongToken(err) {
		return nil, fmt.Errorf("the node at %s is refused: %w; `gale token` on a node prints the right one", c.address, transport.ErrWrongToken)
	} else if err != nil {
		return nil, c.unanswered(errors.Unwrap(err))
	}
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusSwitchingProtocols {
		defer response.Body.Close()
		var said struct{ Error, ErrorMessage string }    // DRPC words its errors as Storm does
		_ = json.NewDecoder(response.Body).Decode(&said) // then there is still the status
		return nil, &Error{response.StatusCode, cmp.Or(said.ErrorMessage, said.Error, fmt.Sprintf("the node at %s answered %s", c.address, response.Status))}
	}
	return response, nil
}
