// Package trees is a worker's task of the system bolt __acker. It keeps one XOR for each tuple tree of the worker's spouts,
// and carries acks to the worker of theirs. It runs in its callers' goroutines, under one lock for each batch of acks, so acks never queue.
package trees

import (
	"math"
	"slices"
	"sync"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/tuple"
)

// ackFrame bounds the acks or failures in one frame.
const ackFrame = 4096

// AnySpout is the component of a ledger whose trees may pass through any bolt.
const AnySpout = ""

// Acker may be used by any goroutine.
type Acker struct {
	// OnlyRequests drops what is posted about other tags, which are then no trees.
	OnlyRequests bool
	// Requests, if set before the first assignment, keeps the trees of requests.
	Requests Requests

	flow        *dataflow.Worker
	acks, notes dataflow.Channel
	losses      *dataflow.Messages[loss]

	mu      sync.Mutex
	ledgers map[uint64]*ledger
	counts  stats.Counts
}

// Requests is told of all that the acker is.
type Requests interface {
	Apply(*acker.Message)
	FailAll(spouts []string, cause failure.Cause)
}

type ledger struct {
	*acker.Ledger
	component string
	wake      func()
}

// loss tells an acker to fail the open trees of some spouts.
type loss struct {
	Spouts []string      `json:"spouts"`
	Cause  failure.Cause `json:"cause"`
	// Boot, unless 0, is the only start of the worker that it concerns.
	Boot uint64 `json:"boot,omitempty"`
}

// New adds the acker's channels to a worker.
func New(flow *dataflow.Worker) *Acker {
	a := &Acker{flow: flow, ledgers: map[uint64]*ledger{}}
	parsed := sync.Pool{New: func() any { return new(acker.Message) }}
	a.acks = flow.NewChannel(func(_ *dataflow.Peer, frame string) error {
		m := parsed.Get().(*acker.Message)
		defer parsed.Put(m)
		err := m.Parse(frame)
		if err == nil {
			a.apply(m)
		}
		return err
	})
	a.notes = flow.NewChannel(func(_ *dataflow.Peer, frame string) error {
		r := tuple.Reader{Rest: frame}
		a.apply(&acker.Message{Notes: []acker.Note{acker.ReadNote(&r)}})
		return r.Err()
	})
	a.losses = dataflow.NewMessages(flow, func(_, _ int, l loss) {
		if l.Boot == 0 || l.Boot == flow.Endpoint.Boot {
			a.FailAll(l.Spouts, l.Cause)
		}
	})
	return a
}

func (l *ledger) notify() {
	if l != nil && l.Finished() {
		l.wake()
	}
}

// Register starts a ledger. Wake is called when it has outcomes to collect.
func (a *Acker) Register(source uint64, component string, wake func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ledgers[source] = &ledger{Ledger: acker.NewLedger(), component: component, wake: wake}
}

// Retire drops a ledger with its trees.
func (a *Acker) Retire(source uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.ledgers, source)
}

// Open starts a source's next trees. It must precede the sending of their tuples, so that no ack comes first.
func (a *Acker) Open(source uint64, openings []acker.Opening) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if l := a.ledgers[source]; l != nil {
		l.Open(openings, a.flow.Now())
		l.notify()
	}
}

func (a *Acker) apply(m *acker.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.Requests != nil {
		a.Requests.Apply(m)
	}
	var source uint64
	var l *ledger
	for _, ack := range m.Acks {
		if ack.Source != source {
			l.notify()
			source, l = ack.Source, a.ledgers[ack.Unmarked()]
		}
		if l != nil {
			l.Ack(ack.Sequence, ack.XOR)
		}
	}
	l.notify()
	for _, f := range m.Failures {
		if l := a.ledgers[f.Unmarked()]; l != nil {
			l.Fail(f.Sequence, f.Cause)
			l.notify()
		}
	}
}

// FailAll fails the open trees of some spouts in this worker.
func (a *Acker) FailAll(spouts []string, cause failure.Cause) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.Requests != nil {
		a.Requests.FailAll(spouts, cause)
	}
	for _, l := range a.ledgers {
		if l.component == AnySpout || slices.Contains(spouts, l.component) {
			l.FailAll(cause)
			l.notify()
		}
	}
}

// FailEverywhere is FailAll in every worker. If the cause is the end of a link, peer and boot say whose, since a later start of that worker lost nothing.
func (a *Acker) FailEverywhere(spouts []string, cause failure.Cause, peer int, boot uint64) {
	if len(spouts) == 0 {
		return
	}
	a.FailAll(spouts, cause)
	for id, p := range a.flow.View().Peers {
		l := loss{Spouts: spouts, Cause: cause}
		if id == peer {
			l.Boot = boot
		}
		a.losses.Tell(p, l)
	}
}

// Sweep fails the trees of which nothing has been heard for that many sweeps.
func (a *Acker) Sweep(patience uint32, cause failure.Cause) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, l := range a.ledgers {
		l.Sweep(patience, cause)
		l.notify()
	}
}

// Finished reports whether Collect would return any outcome.
func (a *Acker) Finished(source uint64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.ledgers[source].Finished()
}

// Collect returns a source's outcomes, in the memory of earlier ones.
func (a *Acker) Collect(source uint64, spent acker.Outcomes) acker.Outcomes {
	a.mu.Lock()
	defer a.mu.Unlock()
	outcomes := a.ledgers[source].Collect(spent)
	a.counts.Acked += uint64(len(outcomes.Acked))
	a.counts.Failed += uint64(len(outcomes.Failed))
	a.counts.Emitted = a.counts.Acked + a.counts.Failed
	return outcomes
}

// Counts returns the acker's figures.
func (a *Acker) Counts() stats.Counts {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.counts
}

// Outbox is one goroutine's message to the ackers.
type Outbox struct {
	acker.Message
	byWorker map[int]*acker.Message
	frame    []byte
}

// Post sends each part of a message to the acker of its spout's worker, and empties it.
func (a *Acker) Post(o *Outbox) {
	if o.Empty() {
		return
	}
	defer o.Reset()
	if a.OnlyRequests {
		o.KeepRequests()
	}
	v := a.flow.View()
	if len(v.Peers) == 0 {
		a.apply(&o.Message)
		return
	}
	o.split(v)
	for worker, part := range o.byWorker {
		if p := v.Peers[worker]; p != nil && !part.Empty() {
			a.send(p, part, o)
		} else if worker == a.flow.ID && !part.Empty() {
			a.apply(part)
		}
		part.Reset()
	}
}

func (o *Outbox) split(v *dataflow.View) {
	if o.byWorker == nil {
		o.byWorker = map[int]*acker.Message{}
	}
	var source uint64
	var part *acker.Message
	partFor := func(root tuple.Root) *acker.Message {
		if part == nil || root.Source != source {
			worker := v.WorkerOf(tuple.SourceTask(root.Source))
			if o.byWorker[worker] == nil {
				o.byWorker[worker] = &acker.Message{}
			}
			source, part = root.Source, o.byWorker[worker]
		}
		return part
	}
	for _, note := range o.Notes {
		partFor(note.Root).Note(note)
	}
	for _, ack := range o.Acks {
		partFor(ack.Root).Ack(ack.Root, ack.XOR)
	}
	for _, f := range o.Failures {
		partFor(f.Root).Fail(f.Root, f.Cause)
	}
}

// send holds all that is owed while there is no link, since tuples can still come by way of a third worker.
// The peer's open trees bound how much that is, once what only vouches for them is left out.
func (a *Acker) send(p *dataflow.Peer, m *acker.Message, o *Outbox) {
	if !p.Linked() {
		m.Acks = slices.DeleteFunc(m.Acks, func(ack acker.Ack) bool { return ack.XOR == 0 })
	}
	for _, note := range m.Notes {
		p.Send(append(note.AppendHeader([]byte{a.notes}), note.Reply...), math.MaxInt)
	}
	for acks := range slices.Chunk(m.Acks, ackFrame) {
		o.frame = (&acker.Message{Acks: acks}).Append(append(o.frame[:0], a.acks))
		p.Send(o.frame, math.MaxInt)
	}
	for failures := range slices.Chunk(m.Failures, ackFrame) {
		o.frame = (&acker.Message{Failures: failures}).Append(append(o.frame[:0], a.acks))
		p.Send(o.frame, math.MaxInt)
	}
}
