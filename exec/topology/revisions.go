package topology

import (
	"encoding/binary"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/revise"
	"github.com/gale/gale/exec/tuple"
)

// Change says whether a tuple is a first row, or replaces or revokes an earlier one.
type Change = tuple.Change

// The kinds of Change.
const (
	Added    = tuple.Added
	Replaced = tuple.Replaced
	Revoked  = tuple.Revoked
)

// TakesRevisions has a bolt given every change of the results that it reads, and not only first rows. Out.Change says which each input is.
func (c *Component[I, O]) TakesRevisions() *Component[I, O] { return c.takes(conf.Takes, nil) }

// PassesRevisions says that Process has no state and holds nothing. For a revision it is called with the new row,
// and how its emits differ from those for the old row, which are stored, goes on as revisions.
func (c *Component[I, O]) PassesRevisions() *Component[I, O] {
	return c.takes(conf.Passes, NewArchive[passed]("__emitted"))
}

// UpsertsRevisions is TakesRevisions for a sink that has one row for each value of its Key. It is not given a change
// that would replace or delete what a later window, or another result, has written to that key since.
func (c *Component[I, O]) UpsertsRevisions() *Component[I, O] {
	return c.takes(conf.Upserts, NewValue[holder]("__holders").Expiring(holderLife))
}

// ReplacesRevisions is TakesRevisions for a sink that has a row for each result, and finds it by its old values.
// A tuple that is resent after a later revision of its result is then only given as far as it takes a row back.
func (c *Component[I, O]) ReplacesRevisions() *Component[I, O] {
	return c.takes(conf.Takes, NewArchive[int]("__revisions"))
}

func (c *Component[I, O]) takes(how conf.Taking, needs State) *Component[I, O] {
	c.node.description.Revisions.Takes, c.node.forRevisions = how, needs
	return c
}

// Revises says when a bolt's results, which it emits through Out.Publish or Out.EmitChange, change.
func (c *Component[I, O]) Revises(when conf.Revising) *Component[I, O] {
	c.node.description.Revisions.Gives = when
	return c
}

// keepForRevisions gives each bolt the state that it needs only if its input revises.
func (t *Topology) keepForRevisions() {
	var wired conf.Topology
	for _, n := range t.nodes {
		wired.Components = append(wired.Components, n.description)
	}
	revising := wired.Revising()
	for _, n := range t.nodes {
		if c := &n.description; n.forRevisions != nil && len(c.States) == 0 && c.CanRemember(revising) {
			d := n.forRevisions.declared()
			c.States, n.code.States = append(c.States, d.description), append(n.code.States, d.code)
		}
	}
}

// Change returns that of the input under way.
func (o *Out[O]) Change() Change {
	if o.revise == nil {
		return Change{}
	}
	return o.revise.Change
}

// InputRevises reports whether any of the bolt's inputs is a stream that can.
func (o *Out[O]) InputRevises() bool { return o.revise != nil && o.revise.Inputs != nil }

// Result names one of the present key's results.
type Result struct {
	// Start and End, in Unix nanoseconds, are the span of event time that it is of, or tuple.Timeless. Part tells it from others with that span.
	Start, End int64
	Part       int64
	// Supersedes says that it stands in place of other results, so that it is no first row.
	Supersedes bool
}

// Published is what has been emitted for a result. A bolt stores it until the result can no longer change. The zero value is nothing.
type Published string

// Identity returns that of a result's first row.
func (o *Out[O]) Identity(r Result) tuple.Identity {
	var room [96]byte
	name := binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(room[:0], r.Start), r.End), r.Part)
	return o.revise.Root.With(string(append(name, o.state.Key()...))).OfKey(o.state.Key())
}

// Publish calls emit, whose emits are the result as it is now. It sends only how they differ from what was published earlier, as revisions.
// A nil emit revokes the result. After an error nothing is sent. The bolt must have said that it Revises.
func (o *Out[O]) Publish(r Result, earlier Published, emit func() error) (_ Published, err error) {
	p := o.revise
	var later revise.Rows
	if emit != nil {
		if later, err = p.Capture(emit); err != nil {
			return earlier, err
		}
	}
	was, _ := p.Read(string(earlier))
	c := Change{ID: o.Identity(r), Start: r.Start, End: r.End}
	if r.Supersedes {
		c.Kind = Replaced
	}
	if earlier != "" || r.Supersedes {
		c.Revision = was.Revision + 1
	}
	o.encoded = p.Send(c, was, later).Append(o.encoded[:0])
	return Published(o.encoded), nil
}

// EmitChange is EmitRow for a bolt that works out its revisions itself. Previous, unless nil, is the row that a replacement takes back.
func (o *Out[O]) EmitChange(row *Row, c Change, previous *Row) {
	if previous != nil {
		encoded, _ := previous.Encoded() // it was sent before
		c.Previous = tuple.New(o.stream.Schema, 0, string(encoded))
	}
	o.revise.Mark(c, func() { o.EmitRow(row) })
}

// holderLife is how long a keyed sink remembers which result wrote a key last.
const holderLife = 90 * 24 * time.Hour
