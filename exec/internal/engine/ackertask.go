package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/tuple"
)

// ackerTask is the worker's task of the system bolt __acker. It holds the trees of the worker's own spouts.
// It runs in its senders' goroutines, taking one lock for each batch of acks, so acks never queue.
type ackerTask struct {
	mu      sync.Mutex
	ledgers map[uint64]*spoutLedger
	desks   map[uint64]*desk
	counts  conf.Counts
}

type spoutLedger struct {
	*acker.Ledger
	component string
	wake      chan<- struct{}
}

// anySpout is the component of a ledger whose trees may pass through any bolt.
const anySpout = ""

func (l *spoutLedger) notify() {
	if l != nil && l.Finished() {
		signal(l.wake)
	}
}

func (a *ackerTask) register(source uint64, component string, wake chan<- struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ledgers == nil {
		a.ledgers = map[uint64]*spoutLedger{}
	}
	a.ledgers[source] = &spoutLedger{Ledger: acker.NewLedger(), component: component, wake: wake}
}

func (a *ackerTask) retire(source uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.ledgers, source)
	delete(a.desks, source)
}

func (a *ackerTask) open(source uint64, openings []acker.Opening, now time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if l := a.ledgers[source]; l != nil {
		l.Open(openings, now)
		l.notify()
	}
}

func (a *ackerTask) apply(m *acker.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.desks) > 0 {
		a.applyToRequests(m)
	}
	var source uint64
	var l *spoutLedger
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

func (a *ackerTask) failAll(spouts []string, cause acker.Cause) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, d := range a.desks {
		if slices.Contains(spouts, d.task.component.ID) {
			d.failAll(cause)
		}
	}
	for _, l := range a.ledgers {
		if l.component == anySpout || slices.Contains(spouts, l.component) {
			l.FailAll(cause)
			l.notify()
		}
	}
}

func (a *ackerTask) sweep(cause acker.Cause) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, l := range a.ledgers {
		l.Sweep(backstopSweeps, cause)
		l.notify()
	}
}

func (a *ackerTask) finished(source uint64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.ledgers[source].Finished()
}

func (a *ackerTask) collect(source uint64, spent acker.Outcomes) acker.Outcomes {
	a.mu.Lock()
	defer a.mu.Unlock()
	outcomes := a.ledgers[source].Collect(spent)
	a.counts.Acked += uint64(len(outcomes.Acked))
	a.counts.Failed += uint64(len(outcomes.Failed))
	a.counts.Emitted = a.counts.Acked + a.counts.Failed
	return outcomes
}

func (a *ackerTask) figures() conf.Counts {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.counts
}

// postScratch is one goroutine's memory for post.
type postScratch struct {
	byWorker map[int]*acker.Message
	frame    []byte
}

// post sends each part of a message to the acker of its spout's worker, and empties the message.
func (e *Engine) post(m *acker.Message, scratch *postScratch) {
	if m.Empty() {
		return
	}
	defer m.Reset()
	if e.transactional { // other roots name partitions, not trees
		if len(e.layout.functions) == 0 {
			return
		}
		m.KeepRequests()
	}
	v := e.view.Load()
	if len(v.peers) == 0 {
		e.acker.apply(m)
		return
	}
	var source uint64
	var part *acker.Message
	partFor := func(root tuple.Root) *acker.Message {
		if root.Source != source {
			source, part = root.Source, scratch.part(v, root)
		}
		return part
	}
	for _, note := range m.Notes {
		partFor(note.Root).Note(note)
	}
	for _, ack := range m.Acks {
		partFor(ack.Root).Ack(ack.Root, ack.XOR)
	}
	for _, f := range m.Failures {
		partFor(f.Root).Fail(f.Root, f.Cause)
	}
	for worker, part := range scratch.byWorker {
		if p := v.peers[worker]; p != nil && !part.Empty() {
			scratch.frame = p.sendAcks(part, scratch.frame)
		} else if worker == e.Worker && !part.Empty() {
			e.acker.apply(part)
		}
		part.Reset()
	}
}

func (s *postScratch) part(v *view, root tuple.Root) *acker.Message {
	worker := 0
	if task := tuple.SourceTask(root.Source); task < len(v.workerOf) {
		worker = v.workerOf[task]
	}
	if s.byWorker == nil {
		s.byWorker = map[int]*acker.Message{}
	}
	if s.byWorker[worker] == nil {
		s.byWorker[worker] = &acker.Message{}
	}
	return s.byWorker[worker]
}
