package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/gale/gale/transport/multiplex"
)

// MaxSharedCall bounds the arguments of the calls that share a connection, in bytes. A larger one would hold up the others.
const MaxSharedCall = 64 << 10

// Call has a topology's function answer args. A failure is an *Error with status 400, 404, 429, 503 or 504.
// Calls cost least when they are made at once, through one client.
func (c *Client) Call(ctx context.Context, function, args string) (string, error) {
	if len(args) > MaxSharedCall {
		return c.callAlone(ctx, function, args)
	}
	switch status, answer, err := c.calls.Call(ctx, c.address, function, []byte(args)); {
	case errors.Is(err, multiplex.ErrBroken):
		return "", c.unanswered(err)
	case err != nil:
		return "", err
	case status != http.StatusOK:
		return "", &Error{status, string(answer)}
	default:
		return string(answer), nil
	}
}

func (c *Client) openCalls(ctx context.Context, address string, header http.Header) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/drpc/", nil)
	if err != nil {
		return nil, err
	}
	request.Header = header
	return c.exchange(request)
}

func (c *Client) callAlone(ctx context.Context, function, args string) (string, error) {
	answer, err := c.do(ctx, http.MethodPost, "/drpc/"+url.PathEscape(function), strings.NewReader(args))
	if err != nil {
		return "", err
	}
	defer answer.Close()
	text, err := io.ReadAll(answer)
	return string(text), err
}

// Ingested is the answer of an http spout.
type Ingested struct {
	// Lines is how many have been processed, which is all that were not blank.
	Lines int `json:"lines"`
}

// Ingest sends JSON lines to a topology's http spout, and returns when they have been processed.
func (c *Client) Ingest(ctx context.Context, topology, spout string, lines io.Reader) (ingested Ingested, err error) {
	answer, err := c.do(ctx, http.MethodPost, "/ingest/"+url.PathEscape(topology)+"/"+url.PathEscape(spout), lines)
	if err != nil {
		return ingested, err
	}
	defer answer.Close()
	err = json.NewDecoder(answer).Decode(&ingested)
	return ingested, err
}
