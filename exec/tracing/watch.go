// Package tracing has the requests for taps and traces, and the events that workers answer with.
package tracing

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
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
	Stream string      `json:"stream,omitempty"`
	Where  []Condition `json:"where,omitempty"`
	// Rate is the most tuples or trees a second, over all workers.
	Rate float64 `json:"rate"`
}

// Event is one thing that a watched worker tells. At most one field is set: with none it only says that the watch is on.
type Event struct {
	Tapped *Tapped `json:"tapped,omitempty"`
	// Skipped counts tuples that a tap did not look at or had no room for, and a trace's events that were dropped.
	Skipped uint64 `json:"skipped,omitempty"`
	Hop     *Hop   `json:"hop,omitempty"`
	Sent    *Sent  `json:"sent,omitempty"`
	Stuck   *Stuck `json:"stuck,omitempty"`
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

// Condition is a test of one field, such as status>=500.
type Condition struct {
	Field    string `json:"field"`
	Operator string `json:"operator"`
	Value    string `json:"value"`
}

// ParseCondition reads FIELD, an operator and a value. The operator ~ means "contains".
func ParseCondition(text string) (Condition, error) {
	if at := strings.IndexAny(text, "=!<>~"); at > 0 {
		for _, operator := range []string{"==", "!=", "<=", ">=", "!~", "=", "<", ">", "~"} {
			if value, ok := strings.CutPrefix(text[at:], operator); ok {
				return Condition{strings.TrimSpace(text[:at]), operator, strings.TrimSpace(value)}, nil
			}
		}
	}
	return Condition{}, fmt.Errorf("the filter %q must be a field, one of = != < <= > >= ~ !~, and a value, as in status>=500", text)
}

// Holds tests a field's value, given as text. If both sides are numbers, they are compared as such.
func (c Condition) Holds(value string) bool {
	if c.Operator == "~" || c.Operator == "!~" {
		return strings.Contains(value, c.Value) == (c.Operator == "~")
	}
	switch order := compareValues(value, c.Value); c.Operator {
	case "!=":
		return order != 0
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	default:
		return order == 0
	}
}

func compareValues(a, b string) int {
	if b == "" || !strings.Contains("+-.0123456789", b[:1]) {
		return strings.Compare(a, b)
	}
	if x, err := strconv.ParseInt(a, 10, 64); err == nil { // ids are often too long for a float
		if y, err := strconv.ParseInt(b, 10, 64); err == nil {
			return cmp.Compare(x, y)
		}
	}
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	if errA != nil || errB != nil {
		return strings.Compare(a, b)
	}
	return cmp.Compare(x, y)
}

// Covers reports whether the watch is about a stream. A stream that lacks a field of the filter cannot pass it.
func (w *Watch) Covers(c *conf.Component, s *conf.Stream) bool {
	if w.Trace && (c.Kind != conf.Spout || c.Implicit(s.Name)) || cmp.Or(w.Component, c.ID) != c.ID || cmp.Or(w.Stream, s.Name) != s.Name {
		return false
	}
	return !slices.ContainsFunc(w.Where, func(where Condition) bool { return !slices.Contains(s.Fields, where.Field) })
}

// Check says why a watch could never show anything of a topology.
func (w *Watch) Check(t *conf.Topology) error {
	if !(w.Rate > 0 && w.Rate <= MaxWatchRate) {
		return fmt.Errorf("the rate is %v, but must be above 0 and at most %d a second", w.Rate, MaxWatchRate)
	}
	var ids, streams, fields []string
	for i := range t.Components {
		c := &t.Components[i]
		ids = append(ids, c.ID)
		for _, s := range c.Streams {
			if w.Covers(c, &s) && (w.Trace || w.Component != "") {
				return nil
			} else if (&Watch{Trace: w.Trace, Component: w.Component}).Covers(c, &s) {
				if streams = append(streams, s.Name); cmp.Or(w.Stream, s.Name) == s.Name {
					fields = append(fields, s.Fields...)
				}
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
	for _, where := range w.Where {
		if !slices.Contains(fields, where.Field) {
			return fmt.Errorf("no stream has a field %q; %s", where.Field, conf.Suggest(where.Field, fields))
		}
	}
	return fmt.Errorf("no one stream has all the fields of the filter")
}
