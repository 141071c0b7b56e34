package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/gale/gale/conf"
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
	out := RejectedTuples{Tuples: []rejects.Record{}}
	var err error
	out.Warnings, err = c.EachRejected(ctx, name, selection, func(t rejects.Record) { out.Tuples = append(out.Tuples, t) })
	return out, err
}

// EachRejected is SelectRejected that holds only one tuple at a time.
func (c *Client) EachRejected(ctx context.Context, name string, selection rejects.Selection, visit func(rejects.Record)) (warnings []string, _ error) {
	if err := conf.ValidateName(name); err != nil {
		return nil, err
	}
	if selection.IDs != nil && len(selection.IDs) == 0 { // a query cannot hold an empty list
		return nil, nil
	}
	query := url.Values{"id": selection.IDs, "cause": {selection.Cause}}
	answer, err := c.open(ctx, http.MethodGet, "topologies/"+url.PathEscape(name)+"/rejected?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	if warnings, err = decodeRejected(json.NewDecoder(answer), visit); err != nil {
		return nil, fmt.Errorf("read the answer of the node at %s: %w", c.address, err)
	}
	return warnings, nil
}

// decodeRejected reads a RejectedTuples.
func decodeRejected(d *json.Decoder, visit func(rejects.Record)) (warnings []string, _ error) {
	for {
		token, err := d.Token()
		switch token {
		case json.Delim('}'):
			return warnings, nil
		case "warnings":
			err = d.Decode(&warnings)
		case "tuples":
			for _, err = d.Token(); err == nil && d.More(); {
				var t rejects.Record
				if err = d.Decode(&t); err == nil {
					visit(t)
				}
			}
		case nil, json.Delim('{'), json.Delim(']'):
		default: // another key
			err = d.Decode(new(json.RawMessage))
		}
		if err != nil {
			return nil, err
		}
	}
}

// Resend gives stored tuples to their bolts again, and removes those that go through. One that fails again is stored anew.
func (c *Client) Resend(ctx context.Context, name string, options ResendOptions) (Resent, error) {
	return callTopology[Resent](ctx, c, http.MethodPost, name, "/rejected/resend", options)
}

// Discard deletes stored tuples for good, whether or not their topology is running. The zero selection deletes them all.
func (c *Client) Discard(ctx context.Context, name string, selection rejects.Selection) (Discarded, error) {
	return callTopology[Discarded](ctx, c, http.MethodPost, name, "/rejected/discard", selection)
}
