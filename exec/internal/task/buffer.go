package task

import "github.com/gale/gale/exec/internal/dataflow"

// Buffer stands between an executor's inbox and its tasks.
type Buffer interface {
	Keeper
	// These report whether they took what they were shown.
	Take(b *dataflow.Batch) bool
	Mark(sender int, m dataflow.Mark) bool
	// Keep is Take, but gives the tasks nothing yet. It returns the last of what it has kept, or nil.
	Keep(b *dataflow.Batch) *Buffered
	// Release gives the tasks all that it has.
	Release()
	Empty() bool
	All(yield func(*Buffered) bool)
	// Stored returns the tags by which an input finds its place again, if it is stored with a commit.
	Stored(tags []Tag) []Tag
}

// Buffered is some runs of a batch that wait in a Buffer.
type Buffered struct {
	Batch    *dataflow.Batch
	Runs     []dataflow.Run
	FirstRow int
}

// Group is that many rows from Row on. Its runs have their tags.
type Group struct {
	Runs       []dataflow.Run
	Row, Count int
}

// Groups yields its rows, in groups with the same tags.
func (b *Buffered) Groups(yield func(Group) bool) {
	first, row := 0, b.FirstRow
	for i, run := range b.Runs {
		if run.Count == 0 {
			continue
		}
		if !yield(Group{b.Runs[first : i+1], row, int(run.Count)}) {
			return
		}
		first, row = i+1, row+int(run.Count)
	}
}
