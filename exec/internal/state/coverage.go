package state

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/view"
)

// coverage is a table's share of its scope's cache, and which stored keys it lacks.
type coverage struct {
	scope *Scope
	bytes int
	// partial means that it may lack any.
	partial bool
	// lacking has them all but those in the spans unlisted, so a key that is new needs no read. It is nil if they are too many.
	lacking  *filter
	unlisted []control.Query
}

func (c *coverage) grow(bytes int) { c.bytes, c.scope.cached = c.bytes+bytes, c.scope.cached+bytes }
func (c *coverage) cached() int    { return c.bytes }
func (c *coverage) cold() bool     { return c.partial }

// readIfSmall reads all that the task has in a slot, unless that is too much. So no restart waits for a large state.
func (c *coverage) readIfSmall(s *Scope, slot conf.Slot) []control.Answer {
	*c = coverage{scope: s, lacking: new(filter)}
	queries := s.ownQueries(s.ownRange(slot.ID))
	answers := s.readAbout(queries, s.readLimit())
	if c.partial = slices.ContainsFunc(answers, func(a control.Answer) bool { return a.Cut }); c.partial {
		c.unlisted = queries
		return nil
	}
	return answers
}

func (c *coverage) mayLack(key string) bool {
	return c.partial && (c.lacking == nil || len(c.unlisted) > 0 || c.lacking.has(imprintOf(key).hash))
}

// lose notes that something stored for a key is not in the cache.
func (c *coverage) lose(key string) {
	if c.partial = true; c.lacking == nil {
		return
	}
	before := c.lacking.bytes
	if c.lacking.add(imprintOf(key).hash, c.scope.Budget/8) {
		c.grow(c.lacking.bytes - before)
	} else {
		c.lacking, c.unlisted = nil, nil
		c.grow(-before)
	}
}

// listedAtOnce is about how many stored bytes list reads, which takes some milliseconds.
const listedAtOnce = 512 << 10

// list goes on through the keys that were stored when the table was opened.
func (c *coverage) list() {
	queries := c.unlisted
	answers := c.scope.readAbout(queries, min(c.scope.readLimit(), listedAtOnce))
	if answers == nil {
		return
	}
	c.unlisted = nil
	for i, answer := range answers {
		for stored := range answer.Entries.All() {
			key, _ := control.SplitCell(stored)
			c.lose(view.String(key))
		}
		if _, end, _, _ := queries[i].Spans.First(); answer.Cut && c.lacking != nil {
			rest := control.Entries{}.With(control.After(cellOf(lastKey(answer.Entries))), end)
			c.unlisted = append(c.unlisted, control.Query{Shard: queries[i].Shard, Spans: rest})
		}
	}
}

// cellOf returns the part of a stored key that all of its key's entries share.
func cellOf(stored []byte) []byte {
	_, sub := control.SplitCell(stored)
	return slices.Clip(stored[:len(stored)-len(sub)])
}
