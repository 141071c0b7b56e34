package state

import (
	"bytes"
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
	// misses counts the keys that have been fetched since list was last called.
	misses int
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

// list reads at least listedAtOnce stored bytes, which takes some milliseconds. It reads listedForMiss more for each key
// that has had to be fetched, which takes about as long as that did. So a busy task soon has its cache back, and a quiet one is not held up.
const listedAtOnce, listedForMiss = 512 << 10, 512

// list goes on through the keys that were stored when the table was opened. Keep is offered the entries of each, which may be only its first.
// It reports whether the cache has the key.
func (c *coverage) list(keep func(key string, entries control.Entries, whole bool) bool) {
	queries, size := c.unlisted, min(c.scope.readLimit(), listedAtOnce+listedForMiss*c.misses)
	c.misses = 0
	answers := c.scope.readAbout(queries, size)
	if answers == nil {
		return
	}
	var unlisted []control.Query
	for i, answer := range answers {
		var cell []byte
		for rest := answer.Entries; len(rest) > 0; {
			var entries control.Entries
			cell, entries, rest = firstCell(rest)
			if key, _ := control.SplitCell(cell); !keep(view.String(key), entries, len(rest) > 0 || !answer.Cut) {
				c.lose(view.String(key))
			}
		}
		if _, end, _, _ := queries[i].Spans.First(); answer.Cut {
			unlisted = append(unlisted, control.Query{Shard: queries[i].Shard, Spans: control.Entries{}.With(control.After(cell), end)})
		}
	}
	if c.lacking != nil {
		c.unlisted, c.partial = unlisted, len(unlisted) > 0 || c.lacking.bytes > 0
	}
}

// firstCell splits off the entries of the first key.
func firstCell(all control.Entries) (cell []byte, entries, rest control.Entries) {
	stored, _, rest, _ := all.First()
	cell = cellOf(stored)
	for next, _, after, ok := rest.First(); ok && bytes.HasPrefix(next, cell); next, _, after, ok = rest.First() {
		rest = after
	}
	return cell, all[:len(all)-len(rest)], rest
}

// cellOf returns the part of a stored key that all of its key's entries share.
func cellOf(stored []byte) []byte {
	_, sub := control.SplitCell(stored)
	return slices.Clip(stored[:len(stored)-len(sub)])
}
