package task

import (
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/dataflow"
)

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

// runsPaused is how many runs are taken one by one after a span has been left in its first.
const runsPaused = 32

// enterSpan starts at the next run.
func (c *Cursor) enterSpan() {
	s, runs := &c.span, c.Batch.Runs
	if c.Batch.Uniform {
		s.endRun, s.endRow = len(runs), c.Batch.Rows.Len()
	} else if s.endRun <= c.nextRun {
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
	b, starts, latest := c.Batch, c.span.starts, c.At
	if c.between {
		latest--
	}
	index, row := c.span.endRun, c.span.endRow
	if latest-c.unacked < row-latest {
		for index, row = c.nextRun, c.unacked; row+int(b.Runs[index].Count) <= latest; index++ {
			row += int(b.Runs[index].Count)
		}
	}
	for row > latest {
		index--
		row -= int(b.Runs[index].Count)
	}
	passed, seed := b.Runs[c.nextRun:index], b.Seed
	if !c.runner.Exec.Shared.Tracking {
		seed = 0
	}
	if emitted := c.out.AddRuns(passed, starts, c.unacked, seed); emitted < len(passed) && seed != 0 {
		c.ackChildless(passed)
	}
	if len(passed) == 0 && !c.between {
		c.span.pause = runsPaused
	}
	c.task.Counts.Acked += uint64(row - c.unacked)
	c.span.open, c.unacked, c.end, c.nextRun, c.Tags[0].Sequence = false, row, row+int(b.Runs[index].Count), index+1, b.Runs[index].Sequence
	c.out.Resume(int(starts[row]))
}

// ackChildless acks the runs for which nothing was emitted. The ids of the others go with those of their children.
func (c *Cursor) ackChildless(runs []dataflow.Run) {
	b, starts, row, acks := c.Batch, c.span.starts, c.unacked, c.runner.settled.Acks
	mark := b.Boundary(row)
	for i := range runs {
		next := row + int(runs[i].Count)
		nextMark := b.Boundary(next)
		if starts[next] == starts[row] {
			acks = append(acks, acker.Ack{Root: runs[i].Tag, XOR: mark ^ nextMark})
		}
		row, mark = next, nextMark
	}
	c.runner.settled.Acks = acks
}
