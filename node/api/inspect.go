package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tracing"
)

// LogOptions says which lines of a topology's logs are wanted.
type LogOptions struct {
	// Lines is how many of those already written to give first.
	Lines  int  `json:"lines"`
	Follow bool `json:"follow,omitempty"`
	// Worker, unless 0, is the only one. Match is text that a line must contain, in either case.
	Worker int    `json:"worker,omitempty"`
	Match  string `json:"match,omitempty"`
}

// LogLine is one line of a worker's output, or else a Warning.
type LogLine struct {
	// Time and Level are the line's own or, as in a stack, those of the line before.
	Time    time.Time `json:"time,omitzero"`
	Level   string    `json:"level,omitempty"`
	Node    string    `json:"node,omitempty"`
	Worker  int       `json:"worker,omitempty"`
	Text    string    `json:"text,omitempty"`
	Warning string    `json:"warning,omitempty"`
}

// WatchOptions says what to tap or trace.
type WatchOptions struct {
	// Component is the one whose output is tapped, or the spout whose trees are traced. A trace may leave it empty.
	Component string
	// Stream, if empty, is every stream.
	Stream string
	// Where holds conditions in the language of the filter bolt, which a tapped tuple, or the root of a traced tree, must all meet.
	Where []string
	// Rate is the most tuples or trees a second. Unset, it is 100 for a tap and 1 for a trace.
	Rate float64
}

// Observation is one line of a tap or a trace. One field is set.
type Observation struct {
	// Watching says that this many workers have begun. It comes first, and again whenever they change.
	Watching int             `json:"watching,omitempty"`
	Tapped   *tracing.Tapped `json:"tapped,omitempty"`
	// Skipped counts the tuples that a tap let pass unseen, so as not to slow the topology.
	Skipped uint64 `json:"skipped,omitempty"`
	Tree    *Tree  `json:"tree,omitempty"`
	// Stuck is told once a second for as long as it lasts.
	Stuck   *tracing.Stuck `json:"stuck,omitempty"`
	Warning string         `json:"warning,omitempty"`
}

// Tree is a traced tuple and all that came of it. One that is slow to end is told while it is Open, and again when it ends.
type Tree struct {
	ID   uint64         `json:"id"`
	Root tracing.Tapped `json:"root"`
	// Node is the spout's.
	Node string `json:"node"`
	// Outcome is open, acked, failed or rejected; or unknown, if a worker was lost or some of the tree was not told.
	Outcome string `json:"outcome"`
	// Took is up to the end of its last hop or, while it is open, up to now.
	Took time.Duration `json:"took_ns"`
	// Hops come depth first. In an open tree, the open hops say which tasks have it.
	Hops []TreeHop `json:"hops"`
}

// The outcomes that a tree has beside those of a hop.
const (
	TreeOpen    = "open"
	TreeUnknown = "unknown"
)

// TreeHop is a hop in its place in a tree. Times between nodes are only as good as their clocks.
type TreeHop struct {
	tracing.Hop
	// Depth is 1 for a tuple from the spout.
	Depth  int    `json:"depth"`
	Worker int    `json:"worker"`
	Node   string `json:"node"`
	// At is from the root's emit to Began. Waited is the part of that between its own emit and Began.
	At     time.Duration `json:"at_ns"`
	Waited time.Duration `json:"waited_ns"`
}

// Logs calls each with the lines of all of a topology's workers, in order of time.
func (c *Client) Logs(ctx context.Context, name string, options LogOptions, each func(LogLine) error) error {
	query := url.Values{"lines": {strconv.Itoa(options.Lines)}, "follow": {strconv.FormatBool(options.Follow)},
		"worker": {strconv.Itoa(options.Worker)}, "match": {options.Match}}
	return stream(ctx, c, name, "/logs?"+query.Encode(), each)
}

// Tap calls each with tuples as a component emits them, until it returns an error or ctx or the topology ends.
func (c *Client) Tap(ctx context.Context, name string, options WatchOptions, each func(Observation) error) error {
	return stream(ctx, c, name, "/tap?"+options.query(), each)
}

// Trace is as Tap, for sampled trees and for tuples that are stuck.
func (c *Client) Trace(ctx context.Context, name string, options WatchOptions, each func(Observation) error) error {
	return stream(ctx, c, name, "/trace?"+options.query(), each)
}

func (o WatchOptions) query() string {
	query := url.Values{"component": {o.Component}, "stream": {o.Stream}, "where": o.Where}
	if o.Rate != 0 {
		query.Set("rate", fmt.Sprint(o.Rate))
	}
	return query.Encode()
}

// ProfileKinds lists the profiles that a worker gives.
func ProfileKinds() []string { return []string{"cpu", "heap", "allocs", "goroutine"} }

// Profile writes one of a worker's profiles in pprof's format. That of the CPU takes as long as length.
func (c *Client) Profile(ctx context.Context, name string, worker int, kind string, length time.Duration, to io.Writer) error {
	query := url.Values{"kind": {kind}, "seconds": {fmt.Sprint(length.Seconds())}}
	answer, err := c.openTopology(ctx, name, fmt.Sprintf("/workers/%d/profile?%s", worker, query.Encode()))
	if err != nil {
		return err
	}
	defer answer.Close()
	_, err = io.Copy(to, answer)
	return err
}

func (c *Client) openTopology(ctx context.Context, name, action string) (io.ReadCloser, error) {
	if err := conf.ValidateName(name); err != nil {
		return nil, err
	}
	return c.open(ctx, http.MethodGet, "topologies/"+url.PathEscape(name)+action, nil)
}

func stream[T any](ctx context.Context, c *Client, name, action string, each func(T) error) error {
	answer, err := c.openTopology(ctx, name, action)
	if err != nil {
		return err
	}
	defer answer.Close()
	for decoder := json.NewDecoder(answer); ; {
		var item T
		if err := decoder.Decode(&item); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("the node at %s stopped answering: %w", c.address, err))
		} else if err := each(item); err != nil {
			return err
		}
	}
}
