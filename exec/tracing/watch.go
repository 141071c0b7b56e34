// Package tracing has the requests for taps and traces, and the events that workers answer with.
package tracing

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
)

// MaxWatchRate bounds the tuples a second that one tap shows, and the trees a second that one trace follows.
const MaxWatchRate = 1000

// Watch asks a worker for events: those of a tap, or else of a trace.
type Watch struct {
	Trace bool `json:"trace,omitempty"`
	// Component is the one whose output is tapped, or the spout whose trees are traced. A trace may leave it empty.
	Component string `json:"component,omitempty"`
	// Stream, if empty, is every stream.
	Stream string `json:"stream,omitempty"`
	// Where has the conditions that a tuple must all meet. Workers get only the Plans that a node compiles them to.
	Where []string `json:"-"`
	// Plans, if there are any, are of the only streams that are watched.
	Plans []Plan `json:"where,omitempty"`
	// Rate is the most tuples or trees a second, over all workers.
	Rate float64 `json:"rate"`
}

// Event is one thing that a watched worker tells. At most one field is set, but for Undecided: with none it only says that the watch is on.
type Event struct {
	Tapped *Tapped `json:"tapped,omitempty"`
	// Skipped counts tuples that a tap did not look at or had no room for, and a trace's events that were dropped.
	Skipped uint64 `json:"skipped,omitempty"`
	Hop     *Hop   `json:"hop,omitempty"`
	Sent    *Sent  `json:"sent,omitempty"`
	Stuck   *Stuck `json:"stuck,omitempty"`
	// Undecided comes beside a tapped tuple or a root that has yet to pass the filter.
	Undecided *Undecided `json:"undecided,omitempty"`
}

// Tapped is a tuple as it was emitted.
type Tapped struct {
	Time      time.Time `json:"time"`
	Component string    `json:"component"`
	Task      int       `json:"task"`
	Stream    string    `json:"stream"`
	// Tuple is an object of its fields or, for a very large tuple, a string with the start of that.
	Tuple json.RawMessage `json:"tuple"`
}

// Sent says that a task emitted a tuple of a traced tree. The spout's has Root.
type Sent struct {
	Tree uint64    `json:"tree"`
	Time time.Time `json:"time"`
	From int       `json:"from"`
	To   []int     `json:"to"`
	Root *Tapped   `json:"root,omitempty"`
}

// The outcomes of a hop. The first three are not final.
const (
	HopQueued     = "queued"
	HopProcessing = "processing"
	HopHeld       = "held"
	HopAcked      = "acked"
	HopFailed     = "failed"
	HopRejected   = "rejected"
)

// Hop is one tuple of a traced tree at one task. It is told again at each change.
type Hop struct {
	Tree      uint64 `json:"tree"`
	ID        uint64 `json:"id"`
	Component string `json:"component"`
	Task      int    `json:"task"`
	// From is the task that sent it.
	From  int             `json:"from"`
	Tuple json.RawMessage `json:"tuple,omitempty"`
	// Began is when Process was called, or a child turned to it, by its node's clock.
	Began time.Time `json:"began,omitzero"`
	// Execute is the time in Process, and Settled the time from Began to the outcome.
	Execute time.Duration `json:"execute_ns"`
	Settled time.Duration `json:"settled_ns"`
	Outcome string        `json:"outcome"`
	Cause   string        `json:"cause,omitempty"`
}

// Open reports whether the hop has yet to end.
func (h *Hop) Open() bool {
	return h.Outcome == HopQueued || h.Outcome == HopProcessing || h.Outcome == HopHeld
}

// Stuck is a task's oldest input, if it has had that for a second or more, whether or not its tree is traced.
type Stuck struct {
	Component string        `json:"component"`
	Task      int           `json:"task"`
	For       time.Duration `json:"for_ns"`
	// State is HopProcessing or HopHeld. Held counts all that the task holds.
	State string `json:"state"`
	Held  int    `json:"held,omitempty"`
	// Tuple is absent if it cannot be told which one a call is stuck on.
	Tuple json.RawMessage `json:"tuple,omitempty"`
}

// Plan is a filter as far as a worker can apply it to one stream.
type Plan struct {
	Component string `json:"component"`
	Stream    string `json:"stream"`
	// Expr is the typed form of the filter, which leaves some tuples undecided. Fields are those that it reads.
	Expr   json.RawMessage `json:"expr"`
	Fields []string        `json:"fields"`
}

// Undecided has the encoded values of a Plan's Fields.
type Undecided struct {
	Values []byte `json:"values"`
}

// PlanOf returns nil for a stream that has none.
func (w *Watch) PlanOf(component, stream string) *Plan {
	if i := slices.IndexFunc(w.Plans, func(p Plan) bool { return p.Component == component && p.Stream == stream }); i >= 0 {
		return &w.Plans[i]
	}
	return nil
}

// Covers reports whether the watch is about a stream.
func (w *Watch) Covers(c *conf.Component, s *conf.Stream) bool {
	if w.Trace && (c.Kind != conf.Spout || c.Implicit(s.Name)) || cmp.Or(w.Component, c.ID) != c.ID || cmp.Or(w.Stream, s.Name) != s.Name {
		return false
	}
	return len(w.Plans) == 0 || w.PlanOf(c.ID, s.Name) != nil
}

// Check says why a watch could never show anything of a topology.
func (w *Watch) Check(t *conf.Topology) error {
	if !(w.Rate > 0 && w.Rate <= MaxWatchRate) {
		return fmt.Errorf("the rate is %v, but must be above 0 and at most %d a second", w.Rate, MaxWatchRate)
	}
	var ids, streams []string
	for i := range t.Components {
		c := &t.Components[i]
		ids = append(ids, c.ID)
		for _, s := range c.Streams {
			if w.Covers(c, &s) && (w.Trace || w.Component != "") {
				return nil
			} else if (&Watch{Trace: w.Trace, Component: w.Component}).Covers(c, &s) {
				streams = append(streams, s.Name)
			}
		}
	}
	switch c := t.Component(w.Component); {
	case c == nil && (w.Component != "" || !w.Trace):
		return fmt.Errorf("topology %q has no component %q; %s", t.Name, w.Component, conf.Suggest(w.Component, ids))
	case c != nil && w.Trace && c.Kind != conf.Spout:
		return fmt.Errorf("%q is a bolt, and a trace starts at a spout", c.ID)
	case w.Stream != "" && !slices.Contains(streams, w.Stream):
		return fmt.Errorf("there is no stream %q; %s", w.Stream, conf.Suggest(w.Stream, streams))
	}
	return errors.New("there is no stream to watch")
}
