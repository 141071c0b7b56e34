package task

import "github.com/gale/gale/exec/internal/acker"

// A span is neighbouring runs that differ only in their one tag's sequence, as those of a spout's trees do. The cursor goes through
// it as through one run, and only afterwards gives each emit its input's tag and acks the inputs. That is much faster than run by run.
type span struct {
	// open means that the cursor is in one, and that its Tags are out of date.
	open bool
	// The last that was found ends before these.
	endRun, endRow int
	// starts has, for each row, how many the output had staged when it began.
	starts []int32
	// pause counts the runs to take one by one, because the bolt keeps needing its input's tags.
	pause int
}

// enterSpan starts at the next run.
func (c *Cursor) enterSpan() {
	s, runs := &c.span, c.Batch.Runs
	if s.endRun <= c.nextRun {
		run, row, source, route := c.nextRun, c.At, runs[c.nextRun].Source, c.Route
		for ; run < len(runs) && runs[run].Source == source && runs[run].Route == route && runs[run].Count > 0; run++ {
			row += int(runs[run].Count)
		}
		s.endRun, s.endRow = run, row
	}
	s.open, c.end = true, s.endRow
	c.out.Defer(c.runner.leaveSpan)
}

// CurrentTags returns those of the row under way.
func (c *Cursor) CurrentTags() []Tag {
	if c.span.open {
		c.closeSpan()
	}
	return c.Tags
}

// closeSpan leaves the cursor in the run of the latest row, as if it had come there run by run.
func (c *Cursor) closeSpan() {
	b, out, starts, settled := c.Batch, c.out, c.span.starts, &c.runner.settled
	latest, row, index := c.At, c.unacked, c.nextRun
	if c.between {
		latest--
	}
	tracked, mark := b.Seed != 0 && out.Sent != nil, b.Boundary(row)
	for run := &b.Runs[index]; row+int(run.Count) <= latest; run = &b.Runs[index] {
		next, ids := row+int(run.Count), uint64(0)
		if tracked {
			ids, mark = mark, b.Boundary(next)
			ids ^= mark
		}
		if emitted := starts[next] - starts[row]; emitted > 0 {
			out.AddRun(&run.Tag, int(emitted), ids)
		} else if tracked {
			settled.Acks = append(settled.Acks, acker.Ack{Root: run.Tag, XOR: ids})
		}
		row, index = next, index+1
	}
	if index == c.nextRun && !c.between {
		c.span.pause = 32
	}
	c.task.Counts.Acked += uint64(row - c.unacked)
	c.span.open, c.unacked, c.end, c.nextRun, c.Tags[0].Sequence = false, row, row+int(b.Runs[index].Count), index+1, b.Runs[index].Sequence
	out.Resume(int(starts[row]))
}
