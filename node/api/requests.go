package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Call has a topology's function answer args. A failure is an *Error with status 400, 404, 429, 503 or 504.
func (c *Client) Call(ctx context.Context, function, args string) (string, error) {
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
