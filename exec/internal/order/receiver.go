package order

import (
	"cmp"
	"math"
	"slices"

	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
)

// receiver takes an executor's marks. That of a merge also keeps batches until their turn.
type receiver struct {
	exec    *task.Executor
	senders map[origin][]int
	// marks has the latest of each sender.
	marks  map[int]mark
	merges bool
	kept   []numbered
}

// numbered is the part of a batch that has one number.
type numbered struct {
	task.Tag
	batch *dataflow.Batch
}

func newReceiver(x *task.Executor, senders map[origin][]int, merges bool) *receiver {
	return &receiver{exec: x, senders: senders, marks: map[int]mark{}, merges: merges}
}

// bound returns the number below which all of an origin has come.
func (r *receiver) bound(from origin) (number uint64) {
	number = math.MaxUint64
	for _, sender := range r.senders[from] {
		number = min(number, r.marks[sender][from])
	}
	return number
}

// addFinished adds how far a stage has come. A tuple that it holds, or will try again, holds back all after it.
func (r *receiver) addFinished(m mark) {
	for from := range r.senders {
		m[from] = r.bound(from)
	}
	for _, t := range r.exec.Tasks {
		for tags := range t.Unfinished {
			for _, tag := range tags {
				if number, known := m[tag.Source]; known && tag.Sequence < number {
					m[tag.Source] = tag.Sequence
				}
			}
		}
	}
}

func (r *receiver) Mark(sender int, m dataflow.Mark) bool {
	numbers, ours := m.(mark)
	if ours {
		r.marks[sender] = numbers
		r.release(r.due)
	}
	return ours
}

// Take copies a batch, so that its credit goes back: the number that is awaited may be behind it on the same edge.
func (r *receiver) Take(b *dataflow.Batch) bool {
	if !r.merges || !slices.ContainsFunc(b.Runs, func(run dataflow.Run) bool { return r.senders[run.Source] != nil }) {
		return false
	}
	b = b.Clone()
	var number task.Tag
	first, bytes := b.FirstRun, b.Bytes
	for i := first; i < len(b.Runs); i++ {
		if r.senders[b.Runs[i].Source] != nil {
			number = b.Runs[i].Tag
		}
		if b.Runs[i].Count == 0 {
			continue
		}
		if last := len(r.kept) - 1; first > b.FirstRun && r.kept[last].Tag == number {
			r.kept[last].batch.Runs = b.Runs[:i+1]
		} else {
			r.kept, bytes = append(r.kept, numbered{number, &dataflow.Batch{Rows: b.Rows, Runs: b.Runs[:i+1], FirstRun: first, Seed: b.Seed, Bytes: bytes}}), 0
		}
		first, number = i+1, task.Tag{}
	}
	r.release(r.due)
	return true
}

// due is true at once of what has no number, or has come by another path after its number's marks.
func (r *receiver) due(n numbered) bool { return n.Sequence < r.bound(n.Source) }

func (r *receiver) release(due func(numbered) bool) {
	var ready []numbered
	r.kept = slices.DeleteFunc(r.kept, func(n numbered) bool {
		isDue := due(n)
		if isDue {
			ready = append(ready, n)
		}
		return isDue
	})
	slices.SortStableFunc(ready, func(a, b numbered) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Sequence, b.Sequence))
	})
	for _, n := range ready {
		r.exec.Process(n.batch)
	}
}

func (r *receiver) Release()    { r.release(func(numbered) bool { return true }) }
func (r *receiver) Empty() bool { return len(r.kept) == 0 }

func (r *receiver) Kept(yield func([]task.Tag) bool) {
	for _, n := range r.kept {
		for _, run := range n.batch.Runs[n.batch.FirstRun:] {
			if !yield([]task.Tag{run.Tag}) {
				return
			}
		}
	}
}
