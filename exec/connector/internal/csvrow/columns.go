package csvrow

import (
	"fmt"
	"iter"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/tuple"
)

// InputFields returns each field that any input of a bolt has.
func InputFields(t *conf.Topology, bolt string) (all []string) {
	for _, in := range t.Component(bolt).Inputs {
		for _, field := range t.Component(in.From).Stream(in.Stream).Fields {
			if !slices.Contains(all, field) {
				all = append(all, field)
			}
		}
	}
	return all
}

// ChangeFields returns some fields followed by the two that tell of a revision.
func ChangeFields(fields []string) ([]string, error) {
	added := []string{tuple.RevisionKey, tuple.RevokedKey}
	for _, field := range added {
		if slices.Contains(fields, field) {
			return nil, fmt.Errorf("changes adds the column %s, and the input has a field of that name; rename it with a map", field)
		}
	}
	return slices.Concat(fields, added), nil
}

// Changes gives tuples the fields that ChangeFields adds.
type Changes struct {
	schema tuple.Schema
	row    tuple.Row
	buf    []byte
}

// Rows yields what to write for a change, each good until the next. A replacement first revokes its earlier row, so the present rows
// are those added less those revoked, in any order. Revisions could not say that, since a result that comes back counts from 0 again.
func (c *Changes) Rows(in tuple.Tuple, change tuple.Change) iter.Seq[tuple.Tuple] {
	return func(yield func(tuple.Tuple) bool) {
		if change.Kind != tuple.Replaced || !change.Retracts() || yield(c.mark(change.Previous, max(change.Revision-1, 0), true)) {
			yield(c.mark(in, change.Revision, change.Kind == tuple.Revoked))
		}
	}
}

func (c *Changes) mark(in tuple.Tuple, revision int, revoked bool) tuple.Tuple {
	if fields := c.schema.Fields; fields == nil || !slices.Equal(fields[:len(fields)-2], in.Fields()) {
		c.schema.Fields = slices.Concat(in.Fields(), []string{tuple.RevisionKey, tuple.RevokedKey})
	}
	added, _ := c.row.Reset().Int(int64(revision)).Bool(revoked).Encoded() // plain values cannot fail
	c.buf = append(append(c.buf[:0], in.Encoded()...), added...)
	return tuple.New(&c.schema, 0, view.String(c.buf))
}
