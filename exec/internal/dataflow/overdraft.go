package dataflow

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// overdraftBatch is how many rows make a full batch beyond the window.
const overdraftBatch = 256

// overdraft lets an edge send beyond its credit, while the weight that it has in flight is below a limit.
type overdraft struct {
	weight, limit int64
	// filled means that the window has had no room at some time since the last Outflows.
	filled bool
}

// Outflow is how one of an executor's edges stands.
type Outflow struct {
	To conf.Executor
	// Steers means that all its rows could go to another executor, and Full that its window has no room.
	// Filled means that it has had none at some time since the last look.
	Steers, Full, Filled bool
	// Finished rises with each row that the receiver has finished.
	Finished int64
}

// Outflows yields each edge that credit bounds. Any goroutine may call it.
func (x *Executor) Outflows(yield func(Outflow) bool) {
	for _, e := range x.edges {
		e.mu.Lock()
		o := Outflow{To: e.to, Steers: e.steers, Full: e.full(), Filled: e.overdraft.filled || e.full(), Finished: int64(e.total) - int64(e.rows)}
		e.overdraft.filled = false
		e.mu.Unlock()
		if !e.feedback && !yield(o) {
			return
		}
	}
}

// Overdraw lets the executor send to another beyond its credit, until it has its share of that weight in flight. 0 ends that.
// Any goroutine may call it.
func (x *Executor) Overdraw(to int, weight int64) {
	e := x.edges[to]
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.overdraft.limit = weight / int64(e.senders); weight > 0 {
		Signal(e.wake)
	}
}

func (e *edge) full() bool { return e.rows >= e.window || e.bytes >= e.bounds.Bytes }

// credit returns how many rows the next batch may have, as far as the receiver is concerned.
func (e *edge) credit() int {
	if !e.full() {
		return BatchSize(e.window)
	}
	e.overdraft.filled = true
	if e.overdraft.weight < e.overdraft.limit {
		return overdraftBatch
	}
	return 0
}

// compact leaves a batch with no more memory than its weight says. Its rows could otherwise keep much larger strings alive.
func (b *Batch) compact() {
	r, rows := tuple.Reader{Rest: string(b.Rows.AppendAll(nil))}, &Encoded{Items: make([]string, b.Rows.Len())}
	b.Rows, b.Runs, b.Bytes = rows, slices.Clone(b.Runs), len(r.Rest)
	for i := range rows.Items {
		rows.Items[i] = r.Text()
	}
}

// Waiting counts, by task, the rows in the inbox and in the batch under way. Any goroutine may call it.
func (in *inbox) Waiting() map[int]int {
	in.mu.Lock()
	defer in.mu.Unlock()
	rows := map[int]int{}
	count := func(b *Batch) {
		if b != nil && b.Uniform {
			rows[int(b.Runs[0].To)] += b.Rows.Len()
			return
		}
		for i := 0; b != nil && i < len(b.Runs); i++ {
			rows[int(b.Runs[i].To)] += int(b.Runs[i].Count)
		}
	}
	count(in.current.batch)
	for i := range in.forward.count {
		count(in.forward.ring[(in.forward.head+i)%len(in.forward.ring)].batch)
	}
	return rows
}
