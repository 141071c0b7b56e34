package topology

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/revise"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// revised stands between a stream that revises and a bolt, which sees tuples without their changes.
type revised[O any] struct {
	part *revise.Part
	node *node
	// union, if the bolt has several inputs, tells this one's identities from those of the others.
	union string
	// route is the key by which a bolt that passes revisions on is grouped. The halves of a revision that changes it go through
	// two tasks, and may overtake each other. So they are given different identities.
	route   *tuple.Key
	process func(Tuple, *Out[O]) error
}

// revisedProcessor returns nil for an input that does not revise.
func revisedProcessor[I, O any](n *node, input int, bolt Bolt[I, O], out *Out[O]) func(*task.Cursor) error {
	if !out.InputRevises() || out.revise.Inputs[input] == "" {
		return nil
	}
	schema := out.task.Inputs[input]
	r := &revised[O]{part: out.revise, node: n, process: decoding(schema, bolt)}
	if len(out.task.Inputs) > 1 {
		r.union = strconv.Itoa(input)
	}
	if in, takes := &out.task.Component.Inputs[input], n.description.Taking(); in.Grouping == conf.Fields &&
		!slices.Contains(in.Fields, conf.IdentityField) && takes == conf.Passes {
		r.route = tuple.NewKey(in.Fields, schema.Fields)
	}
	take := map[conf.Taking]func(Tuple, *Out[O]) error{
		"": r.takeFirst, conf.Takes: r.process, conf.Upserts: r.upsert, conf.Passes: r.pass,
	}[n.description.Taking()]
	if latest, ok := n.forRevisions.(*Archive[int]); ok && slices.ContainsFunc(n.code.States, func(s task.State) bool { return s.Name == latest.Name() }) {
		take = r.replace
	}
	return processor(schema, boltFunc[Tuple, O](func(in Tuple, out *Out[O]) error {
		c := &r.part.Change
		if in, *c = in.CutChange(); r.union != "" && c.ID != (tuple.Identity{}) {
			c.ID = c.ID.With(r.union)
		}
		if r.route != nil && c.ID != (tuple.Identity{}) {
			c.ID = c.ID.With(r.route.Of(in.Encoded()))
		}
		defer func() { *c = Change{} }()
		return take(in, out)
	}), out)
}

func decoding[I, O any](schema *tuple.Schema, bolt Bolt[I, O]) func(Tuple, *Out[O]) error {
	if dynamic, ok := any(bolt).(Bolt[Tuple, O]); ok {
		return dynamic.Process
	}
	decoder, err := tuple.NewDecoder[I](schema.Component, schema.Fields)
	if err != nil {
		panic(err) // Describe has checked it
	}
	decoded := new(I)
	return func(in Tuple, out *Out[O]) error {
		if err := decoder.Decode(in.Encoded(), decoded); err != nil {
			return Reject(err)
		}
		return bolt.Process(*decoded, out)
	}
}

const takesNone = "this bolt does not take revisions; a Go bolt says that it does with TakesRevisions or PassesRevisions, a script with `revisions: true`, and a file bolt with `changes: true`"

func (r *revised[O]) takeFirst(in Tuple, out *Out[O]) error {
	switch c := &r.part.Change; c.Kind {
	case Replaced:
		return Reject(fmt.Errorf("it is revision %d of an earlier row, and %s", max(c.Revision, 1), takesNone))
	case Revoked:
		return Reject(errors.New("it revokes an earlier row, and " + takesNone))
	}
	r.part.Change = Change{}
	return r.process(in, out)
}

// recompute works out what was emitted for the old row by processing that again.
func (r *revised[O]) recompute(out *Out[O]) (earlier revise.Rows, _ error) {
	if c := &r.part.Change; c.Retracts() {
		rows, err := r.part.Capture(func() error { return r.process(c.Previous, out) })
		if err == nil || task.Is[*task.RejectError](err) {
			earlier = rows.Clone()
		} else if task.Is[*task.UnavailableError](err) {
			return earlier, err
		}
	}
	return earlier, nil
}

// send takes the earlier rows back even if the new one is rejected, since they are no longer true.
func (r *revised[O]) send(in Tuple, earlier revise.Rows, out *Out[O]) (later revise.Rows, err error) {
	c := r.part.Change
	if c.Kind != Revoked {
		if later, err = r.part.Capture(func() error { return r.process(in, out) }); err != nil && !task.Is[*task.RejectError](err) {
			return later, err
		}
	}
	if c.Resent = false; c.Retracts() { // what had no earlier row here is a first row from here on
		c.Kind, c.Previous = Added, Tuple{}
	}
	return r.part.Send(c, earlier, later), err
}

// passed is what was emitted for the latest change of a row.
type passed struct {
	Revision int    `gale:"r"`
	Rows     string `gale:"o"`
}

// pass recomputes only output that has been forgotten.
func (r *revised[O]) pass(in Tuple, out *Out[O]) (err error) {
	emitted, c := r.node.forRevisions.(*Archive[passed]), r.part.Change
	k, kept := SortKey("").WithText(string(c.ID[:])), c.ID != (tuple.Identity{}) && c.End > emitted.Horizon(out)
	var stored passed
	var found bool
	if kept && (c.Revision > 0 || c.Resent) {
		if stored, found = emitted.Get(out, c.End, k); c.Resent && stored.Revision > c.Revision {
			return nil
		}
	}
	earlier, fits := r.part.Read(stored.Rows)
	if !found || !fits {
		if earlier, err = r.recompute(out); err != nil {
			return err
		}
	}
	later, err := r.send(in, earlier, out)
	if !kept || err != nil && !task.Is[*task.RejectError](err) {
		return err
	}
	switch now := (passed{c.Revision, string(later.Append(nil))}); {
	case c.Kind == Revoked && c.End == tuple.Timeless:
		emitted.Delete(out, c.End, k)
	case !found:
		_ = emitted.Add(out, c.End, k, now) // output that is too large to keep is worked out again
	case emitted.Set(out, c.End, k, now) != nil:
		emitted.Delete(out, c.End, k)
	}
	return err
}

// replace remembers the number of each result's latest revision. Most results have none, and cost nothing.
func (r *revised[O]) replace(in Tuple, out *Out[O]) error {
	latest, c := r.node.forRevisions.(*Archive[int]), &r.part.Change
	if c.ID == (tuple.Identity{}) || c.End <= latest.Horizon(out) {
		return r.process(in, out)
	}
	switch k := SortKey("").WithText(string(c.ID[:])); {
	case c.Resent:
		if revision, _ := latest.Get(out, c.End, k); revision > c.Revision {
			if !c.Retracts() {
				return nil
			}
			in, c.Kind = c.Previous, Revoked
		}
	case c.Revision > 0:
		if err := latest.Set(out, c.End, k, c.Revision); err != nil {
			return err
		}
	case c.End == tuple.Timeless: // a result that comes back counts from 0 again
		latest.Delete(out, c.End, k)
	}
	return r.process(in, out)
}

// holder is the result that wrote a sink's key last.
type holder struct {
	ID       tuple.Identity `gale:"i"`
	End      int64          `gale:"e"`
	Revision int            `gale:"r"`
	Revoked  bool           `gale:"x"`
}

// yields reports whether a change may have the key.
func (h *holder) yields(c *Change) bool {
	switch {
	case c.ID == h.ID:
		return c.Revision >= h.Revision || h.Revoked // a result that comes back counts from 0 again
	case c.Kind == Revoked:
		return false
	}
	return h.Revoked || c.End >= h.End
}

func (r *revised[O]) upsert(in Tuple, out *Out[O]) error {
	holders, c := r.node.forRevisions.(*Value[holder]), &r.part.Change
	if c.ID == (tuple.Identity{}) || c.Revision == 0 && !c.Resent && keyNamesWindow(in, r.node.description.Key, c) {
		return r.process(in, out)
	}
	if h, held := holders.Get(out); held && !h.yields(c) {
		return nil
	}
	err := r.process(in, out)
	if err == nil {
		holders.Set(out, holder{c.ID, c.End, c.Revision, c.Kind == Revoked})
	}
	return err
}

// keyNamesWindow reports whether a key has a bound of its row's window. No other window then writes it, so most rows need no holder.
func keyNamesWindow(in Tuple, key []string, c *Change) bool {
	for _, field := range key {
		if at, ok := in.Field(field).Time(); ok && (at.UnixNano() == c.Start || at.UnixNano() == c.End) {
			return true
		}
	}
	return false
}
