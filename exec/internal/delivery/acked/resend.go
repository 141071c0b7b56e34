package acked

import (
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/resend"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/trees"
	"github.com/gale/gale/exec/tuple"
)

// resentTrees makes each resent tuple the root of a tree, whose id is its sequence.
type resentTrees struct {
	worker       *task.Worker
	wake         func()
	source, next uint64
	open         map[uint64]*resend.Tuple

	mu sync.Mutex
	// queued has the batches that wait in an inbox, by the context of the executor that they were given to.
	queued map[*dataflow.Batch]<-chan struct{}
}

func (*resentTrees) MatchesKeys(string) bool { return false }

func (r *resentTrees) Collect(done func(*resend.Tuple), again func(*resend.Tuple, time.Duration)) {
	w := r.worker
	if w.Task(tuple.SourceTask(r.source)) == nil { // acks find their worker by the source's task
		w.Acker.Retire(r.source)
		for _, t := range r.open {
			again(t, 0)
		}
		r.source, r.next = tuple.NewSource(w.Flow.View().Assignment.Worker(w.Flow.ID).Executors[0].First, rand.Uint64()), 0
		r.open = map[uint64]*resend.Tuple{}
		w.Acker.Register(r.source, trees.AnySpout, r.wake)
	}
	outcomes := w.Acker.Collect(r.source, acker.Outcomes{})
	for _, id := range outcomes.Acked {
		done(r.open[id])
		delete(r.open, id)
	}
	for _, failed := range outcomes.Failed {
		t := r.open[failed.ID]
		delete(r.open, failed.ID)
		again(t, w.Flow.Now()+t.Note(failed.Cause, w.Settings.Timeout, true))
	}
}

func (r *resentTrees) Send(t *resend.Tuple, to *task.Task) {
	b := t.Batch(task.Tag{Source: r.source | uint64(t.Mark(to.Settings.MaxAttempts)), Sequence: r.next})
	r.worker.Acker.Open(r.source, []acker.Opening{{ID: r.next, XOR: b.IDs(0, 1)}})
	r.open[r.next], r.next = t, r.next+1
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queued == nil {
		r.queued = map[*dataflow.Batch]<-chan struct{}{}
	}
	r.queued[b] = to.Exec.Context().Done()
	to.Exec.Inject(b, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.queued, b)
	})
}

// vouch says that trees in an inbox are still on their way.
func (r *resentTrees) vouch(m *acker.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.queued, func(b *dataflow.Batch, stopped <-chan struct{}) bool {
		select {
		case <-stopped:
			return true
		default:
			vouch(m, b)
			return false
		}
	})
}
