package api

import (
	"context"
	"net/http"
)

// Knob is one setting that a running topology follows.
type Knob struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Set returns once a knob's new value is stored. It reaches the tasks within a second.
func (c *Client) Set(ctx context.Context, name string, knob Knob) error {
	_, err := callTopology[Knob](ctx, c, http.MethodPost, name, "/knobs", knob)
	return err
}
