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
	// Stages lists the bolts that have carried those tags on so far. Its own is among them if they go on to another Buffer.
	Stages() []string
}

// Sequencer is the Feature that gives executors their Buffers.
type Sequencer interface {
	// Replan takes the Stages of the Buffers that had stored inputs. It reports whether executors that are made from now on do not fit those made before.
	Replan(stages []string) (changed bool)
	// TaskFor returns the index of the task that must take an input which was stored with these tags, if its order decides that.
	TaskFor(bolt string, tags []Tag) (index int, decided bool)
	// Sequence sorts a task's stored inputs, and may change their tags.
	Sequence(t *Task, inputs []*StoredInput)
}

// StoredInput is one that was stored with a commit.
type StoredInput struct {
	Input
	// Ordinal is never 0, and rises in the order in which one task stored its inputs.
	Ordinal uint64
	// Forwarded means that its bolt was then among the Stages.
	Forwarded bool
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
