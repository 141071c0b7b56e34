package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/gale/gale/exec/rejects"
)

// RejectedTuples is what a topology has set aside, oldest first.
type RejectedTuples struct {
	Tuples []rejects.Record `json:"tuples"`
	// Earlier counts those left out, if only the last few were asked for.
	Earlier int `json:"earlier,omitempty"`
	// Warnings names the copies that could not be read.
	Warnings []string `json:"warnings,omitempty"`
}

// ResendOptions says which rejected tuples to send through again, and how.
type ResendOptions struct {
	rejects.Selection
	// WaitSecs is how long to go on while no tuple finishes. Unset, it is 60.
	WaitSecs *float64 `json:"wait_secs,omitempty"`
}

// Resent says how a resend ended.
type Resent struct {
	rejects.Resent
	// Unfinished says why it stopped before every tuple had an outcome. The rest stay stored.
	Unfinished string   `json:"unfinished,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// Discarded says how many rejected tuples were deleted.
type Discarded struct {
	Count    int      `json:"discarded"`
	Warnings []string `json:"warnings,omitempty"`
}

// Rejected returns the tuples set aside under a name, whether or not it is running.
func (c *Client) Rejected(ctx context.Context, name string) (RejectedTuples, error) {
	return callTopology[RejectedTuples](ctx, c, http.MethodGet, name, "/rejected", nil)
}

// SelectRejected is Rejected for some of the tuples.
func (c *Client) SelectRejected(ctx context.Context, name string, selection rejects.Selection) (RejectedTuples, error) {
	if selection.IDs != nil && len(selection.IDs) == 0 { // a query cannot hold an empty list
		return RejectedTuples{Tuples: []rejects.Record{}}, nil
	}
	query := url.Values{"id": selection.IDs, "cause": {selection.Cause}}
	return callTopology[RejectedTuples](ctx, c, http.MethodGet, name, "/rejected?"+query.Encode(), nil)
}

// Resend gives stored tuples to their bolts again, and removes those that go through. One that fails again is stored anew.
func (c *Client) Resend(ctx context.Context, name string, options ResendOptions) (Resent, error) {
	return callTopology[Resent](ctx, c, http.MethodPost, name, "/rejected/resend", options)
}

// Discard deletes stored tuples for good, whether or not their topology is running. The zero selection deletes them all.
func (c *Client) Discard(ctx context.Context, name string, selection rejects.Selection) (Discarded, error) {
	return callTopology[Discarded](ctx, c, http.MethodPost, name, "/rejected/discard", selection)
}
