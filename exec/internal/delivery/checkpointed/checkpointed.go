// Package checkpointed delivers exactly once, in transactions: barriers cut the streams, all that changed between two
// commits together, and what is lost or spoiled is rolled back to the last commit.
package checkpointed

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/resend"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/tuple"
)

// linkGrace lets the orders come that explain why a peer has left, before the loss of its link is given as a cause.
const linkGrace = 50 * time.Millisecond

const never = dataflow.Never

// Delivery is a worker's.
type Delivery struct {
	// memory is that of the latest orders.
	memory     atomic.Int64
	cacheIsSet bool
	worker     *task.Worker
	notices    dataflow.Channel
	barriers   dataflow.MarkKind
	// attempt is nil until the first orders.
	attempt  atomic.Pointer[attempt]
	history  history
	trial    trial
	resender *resend.Resender
	commits  task.Histogram
	// partitioned means that tuples say which partition they are from, for a bolt with event time.
	partitioned bool
	// replanned means that no executor fits the next attempt. It needs the worker's Changing.
	replanned bool
}

// New must precede the worker's first assignment.
func New(w *task.Worker) *Delivery {
	d := &Delivery{cacheIsSet: w.Topology.Config[conf.KeyStateCache] != nil, worker: w, partitioned: slices.ContainsFunc(w.Topology.Components, func(c conf.Component) bool { return c.EventTime != nil })}
	d.resender = resend.New(w, &resent{delivery: d})
	w.Acker.OnlyRequests = true
	d.barriers = w.Flow.NewMarkKind(func(frame string) (dataflow.Mark, error) { return txn.ReadBarrier(&tuple.Reader{Rest: frame}) })
	d.notices = w.Flow.NewChannel(func(_ *dataflow.Peer, frame string) error {
		var n notice
		err := json.Unmarshal([]byte(frame), &n)
		if a := d.attempt.Load(); err == nil && a != nil && a.id == n.Attempt {
			a.take(n)
		}
		return err
	})
	w.Flow.Listen(dataflow.LinkListener{
		Up: func(*dataflow.Peer) { dataflow.Signal(d.attempt.Load().coordinator.wake) },
		Down: func(p *dataflow.Peer, _ uint64, cause error) {
			d.attempt.Load().rollBack(fmt.Sprintf("the link from worker %d to worker %d ended: %v", w.Flow.ID, p.ID, cause), linkGrace)
		},
	})
	return d
}

func (d *Delivery) Apply(orders control.Orders) (epoch uint64, taken bool) {
	w, a := d.worker, d.attempt.Load()
	if orders.Endpoints[w.Flow.ID] != w.Flow.Endpoint {
		return 0, false // the attempt may be one that an earlier start of this worker took part in
	}
	d.memory.Store(int64(orders.Memory))
	d.trial.follow(orders.Attempt, a)
	switch w.Active.Store(orders.Active); {
	case a == nil || a.id != orders.Attempt.ID:
		d.begin(orders)
	case a.run != orders.Attempt.Run:
		a.rollBack("the cluster was recovered", 0)
	case orders.Attempt.Open && d.replan(orders.Attempt):
		a.rollBack("waiting tuples must be put in order after a change of parallelism", 0)
	default:
		a.open(orders.Attempt)
	}
	if d.attempt.Load().terms.Load() != nil { // only an open attempt knows the form of keys
		d.resender.Order(orders.Resend)
	}
	return orders.Attempt.ID, true
}

// begin is a rollback too: executors are made anew, and go on from the last commit.
func (d *Delivery) begin(orders control.Orders) {
	w := d.worker
	if before := d.attempt.Load(); before != nil {
		before.retire(orders.Attempt.Base)
	}
	a, replanned := newAttempt(d, orders.Attempt), d.replan(orders.Attempt)
	d.replanned = false
	w.Flow.Reassign(orders.Assignment, dataflow.Change{
		Keeps: func(x *dataflow.Executor) bool {
			return !replanned && outlivesRollback(w.Flow.Layout.Component(x.Component))
		},
		Build: func(_ *dataflow.View, flow, before *dataflow.Executor) {
			if x := task.NewExecutor(w, flow, a.deliver); before != nil {
				x.Succeed(task.Of(before))
			}
		},
		Moved: func([]string) {
			a.place(w.Flow.View(), orders.Attempt.Base)
			a.open(orders.Attempt)
			d.attempt.Store(a) // not before the edges have moved, which would drop what a lasting spout replays into it
			w.Acker.FailAll(w.Functions(), failure.Cause{Reason: failure.Lost, Message: ErrRolledBack.Error()})
		},
	})
	d.resender.Wake()
}

// replan reports whether the order of an attempt's stored inputs needs other executors than the worker has.
func (d *Delivery) replan(terms control.Attempt) bool {
	d.replanned = d.sequencer().Replan(terms.Numbered) || d.replanned
	return d.replanned
}

func (d *Delivery) sequencer() (s task.Sequencer) {
	for i := 0; s == nil; i++ {
		s, _ = d.worker.Features[i].(task.Sequencer)
	}
	return s
}

// ErrRolledBack is the fate of a request whose transaction did not commit.
var ErrRolledBack = errors.New("its transaction was rolled back")

func outlivesRollback(c *conf.Component) bool { return c.Kind == conf.Spout && !c.Rewinds }

func (a *attempt) deliver(x *task.Executor) task.Delivery {
	if x.IsSpout() {
		s := &spouts{}
		s.init(x, a)
		for _, p := range s.parts {
			if p.Component.Rewinds {
				p.Extend(&uncommitted{Part: p})
			}
		}
		return s
	}
	return newBolts(x, a)
}

func (d *Delivery) Sweep() {
	for x := range d.worker.Executors {
		if x.Stuck() != 0 && x.Abandon() {
			x.Delivery.(*bolts).giveUp()
		}
	}
}

func (d *Delivery) AddTo(r *stats.Report) {
	d.resender.AddTo(r)
	d.history.addTo(r)
	r.AwaitsVerdict = d.trial.on.Load() && d.trial.commits.Load() > 0
}

func (d *Delivery) Measure(own *stats.Tally) { d.commits.AddTo(own, stats.CommitTime) }

// Run returns the run id of a task's transactions, or "" if it has none. Any goroutine may call it, and StartsFromEmpty.
func Run(t *task.Task) string {
	if p := Of(t); p != nil {
		return p.x.delivery.attempt.Load().run
	}
	return ""
}

// StartsFromEmpty reports whether a task runs in transactions, of which none had committed when this attempt began.
func StartsFromEmpty(t *task.Task) bool {
	p := Of(t)
	return p != nil && !p.x.delivery.attempt.Load().resumes
}

// Progress returns the number of the transaction under way, and of the last that is known to have committed. Both are 0 under the acker.
func Progress(t *task.Task) (current, committed uint64) {
	if p := Of(t); p != nil {
		return p.x.number, p.x.attempt.settled.Load()
	}
	return 0, 0
}
