package topology

import "github.com/gale/gale/exec/internal/column"

// KeepsLast says that a sink keeps only the last tuple for each value of its Key. A running total before it may then leave out the others.
func (c *Component[I, O]) KeepsLast() *Component[I, O] {
	c.node.code.KeepsLast = true
	return c
}

// Combined is for a built-in with managed state that can merge partial aggregates of its input, and emits one result for its Key from each.
// Each sender that gathers those gets a combiner for the fields of its stream.
func (c *Component[I, O]) Combined(newCombiner func(fields []string) column.Combiner) *Component[I, O] {
	c.node.code.Combiner = newCombiner
	return c
}

// Merged says, once Process can no longer fail, that the input was a partial aggregate of that many tuples. The bolt's figures count them all.
func (o *Out[O]) Merged(tuples int64) { o.task.Counts.Acked += uint64(tuples - 1) }
