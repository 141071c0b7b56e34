package api

import (
	"context"
	"net/http"

	"github.com/gale/gale/conf"
)

// Knob is one setting that a running topology follows.
type Knob struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// KnobReset names a knob that is to have its default again.
type KnobReset struct {
	Key string `json:"key"`
}

// KnobStatus is a knob's declaration, with the value that tasks follow.
type KnobStatus struct {
	conf.Knob
	// Takes describes its type and range.
	Takes string `json:"takes"`
	// Value is the default unless Set. That is empty also where the component has not declared it.
	Value string `json:"value"`
	Set   bool   `json:"set"`
	// Problem says that the value, which was set for an earlier version, would be refused now. It still holds.
	Problem string `json:"problem,omitempty"`
}

// Knobs lists those of a running topology.
func (c *Client) Knobs(ctx context.Context, name string) ([]KnobStatus, error) {
	return callTopology[[]KnobStatus](ctx, c, http.MethodGet, name, "/knobs", nil)
}

// Set returns once a knob's new value is stored. It reaches the tasks within a second.
func (c *Client) Set(ctx context.Context, name string, knob Knob) error {
	_, err := callTopology[Knob](ctx, c, http.MethodPost, name, "/knobs", knob)
	return err
}

// ResetKnob gives a knob its default again, which from then on is that of whichever version runs.
func (c *Client) ResetKnob(ctx context.Context, name, key string) (KnobStatus, error) {
	return callTopology[KnobStatus](ctx, c, http.MethodPost, name, "/knobs/reset", KnobReset{key})
}
