package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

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

// RejectedGroups counts stored tuples by their causes.
type RejectedGroups struct {
	// Groups has the largest first, and at most 1,000.
	Groups []rejects.Group `json:"groups"`
	// Total and Last are of all the tuples, also those of groups that are left out.
	Total    int       `json:"total"`
	Last     time.Time `json:"last,omitzero"`
	Warnings []string  `json:"warnings,omitempty"`
}

const maxGroups = 1000

// GroupsOf groups tuples that are oldest first.
func GroupsOf(stored []rejects.Summary) RejectedGroups {
	groups := rejects.Groups(stored)
	out := RejectedGroups{Groups: groups[:min(len(groups), maxGroups)], Total: len(stored)}
	if len(stored) > 0 {
		out.Last = stored[len(stored)-1].Time
	}
	return out
}

// RejectedCount says how many tuples are stored under a name or, in Warning, why they cannot be read.
type RejectedCount struct {
	Name    string    `json:"name"`
	Running bool      `json:"running"`
	Count   int       `json:"count"`
	Last    time.Time `json:"last,omitzero"`
	Warning string    `json:"warning,omitempty"`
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
	answer, err := c.open(ctx, http.MethodGet, "topologies/"+url.PathEscape(name)+"/rejected?"+selectionQuery(selection), nil)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	if warnings, err = decodeRejected(json.NewDecoder(answer), visit); err != nil {
		return nil, fmt.Errorf("read the answer of the node at %s: %w", c.address, err)
	}
	return warnings, nil
}

func selectionQuery(s rejects.Selection) string {
	query := url.Values{"id": s.IDs, "cause": {s.Cause}, "group": {s.Group}, "search": {s.Search}}
	if !s.Until.IsZero() {
		query.Set("until", s.Until.Format(time.RFC3339Nano))
	}
	return query.Encode()
}

// GroupRejected counts some of the tuples set aside under a name by their causes, whether or not it is running.
func (c *Client) GroupRejected(ctx context.Context, name string, selection rejects.Selection) (RejectedGroups, error) {
	if selection.IDs != nil && len(selection.IDs) == 0 { // a query cannot hold an empty list
		return GroupsOf(nil), nil
	}
	return callTopology[RejectedGroups](ctx, c, http.MethodGet, name, "/rejected/groups?"+selectionQuery(selection), nil)
}

// CountRejected lists the names under which tuples are stored, also those of topologies that have been killed.
func (c *Client) CountRejected(ctx context.Context) ([]RejectedCount, error) {
	return call[[]RejectedCount](ctx, c, http.MethodGet, "rejected", nil)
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
