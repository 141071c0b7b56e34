package engine

import (
	"slices"
	"sync"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/transport/link"
)

// ackFrame bounds the acks or failures in one frame.
const ackFrame = 4096

// peer is another worker's acker, as seen from here. What is owed to it waits while there is no session:
// tuples can still reach this worker by way of a third. The peer's open trees bound how much that is.
type peer struct {
	mu      sync.Mutex
	session *link.Session
	owed    acker.Message
	losses  []loss
	letters [][]byte
}

// loss tells an acker to fail the open trees of some spouts.
type loss struct {
	spouts []string
	cause  acker.Cause
	// boot, unless 0, is the only start of the peer that it concerns.
	boot uint64
}

func (l loss) frame() []byte {
	frame := l.cause.Append([]byte{frameLoss})
	for _, spout := range l.spouts {
		frame = tuple.AppendText(frame, spout)
	}
	return frame
}

func (p *peer) linked() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.session != nil
}

func (p *peer) attach(session *link.Session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.session = session; session == nil {
		return
	}
	for _, l := range p.losses {
		if l.boot == 0 || l.boot == session.Boot {
			session.Control.Send(l.frame(), "")
		}
	}
	p.write(&p.owed, nil)
	for _, frame := range p.letters {
		session.Control.Send(frame, "")
	}
	p.owed, p.losses, p.letters = acker.Message{}, nil, nil
}

func (p *peer) sendAcks(m *acker.Message, frame []byte) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.session != nil {
		return p.write(m, frame)
	}
	for _, ack := range m.Acks {
		if ack.XOR != 0 {
			p.owed.Ack(ack.Root, ack.XOR)
		}
	}
	p.owed.Failures, p.owed.Notes = append(p.owed.Failures, m.Failures...), append(p.owed.Notes, m.Notes...)
	return frame
}

func (p *peer) write(m *acker.Message, frame []byte) []byte {
	for _, note := range m.Notes {
		frame = note.AppendHeader(append(frame[:0], frameNote))
		p.session.Control.Send(frame, note.Reply)
	}
	for acks := range slices.Chunk(m.Acks, ackFrame) {
		frame = (&acker.Message{Acks: acks}).Append(append(frame[:0], frameAcks))
		p.session.Control.Send(frame, "")
	}
	for failures := range slices.Chunk(m.Failures, ackFrame) {
		frame = (&acker.Message{Failures: failures}).Append(append(frame[:0], frameAcks))
		p.session.Control.Send(frame, "")
	}
	return frame
}

// sendNotice drops what it cannot send: a link that has not come up has no transactions yet, and one that ends rolls back.
func (p *peer) sendNotice(a *attempt, frame []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.session != nil && !a.over() {
		p.session.Control.Send(frame, "")
	}
}

func (p *peer) sendLoss(l loss) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.session != nil {
		p.session.Control.Send(l.frame(), "")
		return
	}
	p.losses = slices.DeleteFunc(p.losses, func(old loss) bool { return old.boot == l.boot && slices.Equal(old.spouts, l.spouts) })
	p.losses = append(p.losses, l)
}

// failUpstream fails, in every worker, the open trees of the spouts that feed some components.
// The session, if any, is the one whose end is the cause.
func (e *Engine) failUpstream(components []string, cause acker.Cause, ended *link.Session) {
	e.failSpouts(e.layout.SpoutsFeeding(components...), cause, ended)
}

func (e *Engine) failSpouts(spouts []string, cause acker.Cause, ended *link.Session) {
	if len(spouts) == 0 {
		return
	}
	e.acker.failAll(spouts, cause)
	for id, p := range e.view.Load().peers {
		l := loss{spouts: spouts, cause: cause}
		if ended != nil && ended.Peer == id {
			l.boot = ended.Boot
		}
		p.sendLoss(l)
	}
}
