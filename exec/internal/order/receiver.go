package order

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
)

// receiver takes an executor's marks. That of a merge also keeps rows until their turn.
type receiver struct {
	exec    *task.Executor
	plan    *plan
	absence func() *absence
	senders map[origin][]int
	// marks has the latest of each sender.
	marks map[int]mark
	// forwards means that rows keep their numbers, because the bolt is a stage.
	merges, forwards bool
	kept             []*numbered
	// gathered and rows are the memory of the last batch, which is used again.
	gathered dataflow.Batch
	rows     []int32
}

// numbered is neighbouring rows of a batch that have one number and the same places.
type numbered struct {
	task.Tag
	places places
	task.Buffered
}

// bound returns the number below which all of an origin has come.
func (r *receiver) bound(from origin) (number uint64) {
	number = math.MaxUint64
	if from == restored && !r.plan.transactional || r.absence().suspends(from) { // only transactions store inputs
		return number
	}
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
	holdBack := func(tags []task.Tag) bool {
		for _, tag := range tags {
			if number, known := m[tag.Source]; known && tag.Sequence < number {
				m[tag.Source] = tag.Sequence
			}
		}
		return true
	}
	r.Kept(holdBack)
	for _, t := range r.exec.Tasks {
		t.Unfinished(holdBack)
	}
}

func (r *receiver) Mark(sender int, m dataflow.Mark) bool {
	numbers, ours := m.(mark)
	if ours {
		r.marks[sender] = numbers
		r.release(r.due())
	}
	return ours
}

// Take copies a batch, so that its credit goes back: the number that is awaited may be behind it on the same edge.
func (r *receiver) Take(b *dataflow.Batch) bool {
	if r.Keep(b) == nil {
		return false
	}
	r.release(r.due())
	return true
}

func (r *receiver) Keep(b *dataflow.Batch) *task.Buffered {
	if !r.merges || !slices.ContainsFunc(b.Runs, func(run dataflow.Run) bool { return r.senders[run.Source] != nil }) {
		return nil
	}
	b = b.Clone()
	var last *numbered
	var spare []numbered
	next, first, row := numbered{}, 0, 0
	for i, run := range b.Runs {
		if level, isPlace := placeOf(run.Tag); isPlace {
			next.places[level] = run.Sequence
		} else if r.senders[run.Source] != nil {
			next.Tag = run.Tag
		}
		if run.Count == 0 {
			continue
		}
		switch {
		case i < b.FirstRun:
		case last != nil && last.Tag == next.Tag && last.places == next.places:
			last.Runs = last.Runs[:len(last.Runs)+i+1-first]
		default:
			next.Buffered = task.Buffered{Batch: b, Runs: b.Runs[first : i+1], FirstRow: row}
			if len(spare) == 0 {
				spare = make([]numbered, min(i+1, len(b.Runs)-i, 256))
			}
			last, spare = &spare[0], spare[1:]
			*last = next
			r.kept = append(r.kept, last)
		}
		next, first, row = numbered{}, i+1, row+int(run.Count)
	}
	if last == nil {
		return nil
	}
	return &last.Buffered
}

// due returns the test of whose turn has come. It is true at once of what has no number, or has come by another path after its number's marks.
func (r *receiver) due() func(*numbered) bool {
	bounds := mark{0: 1}
	for from := range r.senders {
		if from == restored || r.bound(restored) == math.MaxUint64 {
			bounds[from] = r.bound(from)
		}
	}
	source, bound := origin(0), bounds[0]
	return func(n *numbered) bool {
		if n.Source != source {
			source, bound = n.Source, bounds[n.Source]
		}
		// Rows that one task sends in order need not wait for the rest of their number.
		return n.Sequence < bound || n.Sequence == bound && n.places == places{}
	}
}

// release leaves rows among those kept until they have been processed, so that no mark passes them meanwhile.
func (r *receiver) release(due func(*numbered) bool) {
	// Those that wait move to the end, in order, which leaves room for those that are ready.
	var ready []*numbered
	for i, n := range slices.Backward(r.kept) {
		if due(n) {
			ready = append(ready, n)
		} else if len(ready) > 0 {
			r.kept[i+len(ready)] = n
		}
	}
	slices.Reverse(ready)
	slices.SortStableFunc(ready, func(a, b *numbered) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Sequence, b.Sequence), slices.Compare(a.places[:], b.places[:]))
	})
	for left := copy(r.kept, ready); left > 0; {
		b, count := r.gather(r.kept[:left])
		r.exec.Process(b)
		clear(r.kept[:count])
		r.kept, left = r.kept[count:], left-count
	}
}

// gather returns a batch of the first so many. Their rows get new ids, which take the place of the old in their trees.
func (r *receiver) gather(ready []*numbered) (b *dataflow.Batch, count int) {
	b, rows := &dataflow.Batch{Rows: r.gathered.Rows, Runs: r.gathered.Runs[:0], Seed: rand.Uint64() | 1}, r.rows
	if b.Rows != nil {
		b.Rows.Truncate(0)
	}
	if b.Rows == nil || !b.Rows.Take(ready[0].Batch.Rows, nil) {
		b.Rows = ready[0].Batch.Rows.Empty()
	}
	defer func() { r.gathered, r.rows = *b, rows }()
	for _, n := range ready {
		at := b.Rows.Len()
		rows = rows[:0]
		for _, run := range n.Runs {
			for range run.Count {
				rows = append(rows, int32(n.FirstRow+len(rows)))
			}
		}
		if at >= dataflow.MaxBatchTuples || !b.Rows.Take(n.Batch.Rows, rows) {
			break
		}
		b.Bytes, count = b.Bytes+n.Batch.Bytes*len(rows)/n.Batch.Rows.Len(), count+1
		for group := range n.Groups {
			if ids := n.Batch.IDs(group.Row, group.Row+group.Count) ^ b.IDs(at, at+group.Count); r.exec.Shared.Tracking {
				for _, run := range group.Runs {
					r.exec.Acks.Ack(run.Tag, ids)
				}
			}
			b.Runs, at = r.appendRuns(b.Runs, group.Runs), at+group.Count
		}
	}
	return b, count
}

// appendRuns leaves out the tags of order, unless they go on to another merge.
func (r *receiver) appendRuns(runs, group []dataflow.Run) []dataflow.Run {
	first, last := len(runs), group[len(group)-1]
	for _, run := range group {
		if _, isPlace := placeOf(run.Tag); r.forwards || !isPlace && r.senders[run.Source] == nil {
			runs = append(runs, dataflow.Run{Tag: run.Tag, Route: last.Route})
		}
	}
	if len(runs) == first {
		runs = append(runs, dataflow.Run{Route: last.Route})
	}
	if i := first - 1; len(runs) == first+1 && i >= 0 && runs[i].Tag == runs[first].Tag && runs[i].Route == last.Route && (i == 0 || runs[i-1].Count > 0) {
		runs = runs[:first]
	}
	runs[len(runs)-1].Count += last.Count
	return runs
}

func (r *receiver) Release()    { r.release(func(*numbered) bool { return true }) }
func (r *receiver) Empty() bool { return len(r.kept) == 0 }

func (r *receiver) All(yield func(*task.Buffered) bool) {
	for _, n := range r.kept {
		if !yield(&n.Buffered) {
			return
		}
	}
}

func (r *receiver) Kept(yield func([]task.Tag) bool) {
	var tag [1]task.Tag
	for _, n := range r.kept {
		for _, run := range n.Runs {
			if tag[0] = run.Tag; !yield(tag[:]) {
				return
			}
		}
	}
}
