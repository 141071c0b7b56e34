package engine

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/transport/link"
)

// A frame starts with its kind. A pair is the ids of the sending and the receiving executor.
const (
	frameBatch   = iota // data: a pair, a batch
	frameEnd            // data: a pair
	frameBarrier        // data: a pair, a barrier
	frameCredit         // control: a pair, the receiver's cost
	frameAcks           // control: an acker.Message
	frameLoss           // control: a cause, spouts' ids
	frameNotice         // control: a notice, as JSON
	frameNote           // control: an acker.Note
	frameLetter         // control: a letter, as JSON
)

var errBadFrame = errors.New("a frame does not fit the topology")

func appendPair(frame []byte, kind byte, from, to int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(append(frame, kind), uint64(from)), uint64(to))
}

// sessions joins the engine to its mesh. The view cannot change between a session's Up and its Down.
type sessions struct{ *Engine }

func (e sessions) Up(s *link.Session) (control, data link.Receiver) {
	v := e.view.Load()
	v.attach(s.Peer, s)
	e.greetCycles(v.peers[s.Peer])
	e.remindSubscribers()
	signal(e.changed)
	r := &sessionReader{engine: e.Engine, view: v, session: s, attempt: e.attempt.Load()}
	if r.attempt != nil {
		signal(r.attempt.coordinator.wake)
	}
	return r.control, r.data
}

func (e sessions) Down(s *link.Session, cause error) {
	v := e.view.Load()
	v.attach(s.Peer, nil)
	for _, c := range e.cycles {
		c.setCrowded(s.Peer, false)
	}
	signal(e.changed)
	if e.ctx.Err() != nil {
		return
	}
	var components []string
	for _, x := range v.assignment.Worker(s.Peer).Executors {
		components = append(components, x.Component)
	}
	message := fmt.Sprintf("the link from worker %d to worker %d ended: %v", e.Worker, s.Peer, cause)
	if a := e.attempt.Load(); a != nil {
		a.rollBack(message, linkGrace)
		return
	}
	if r := e.Report(); r.Active && !r.Ended {
		e.Log.Warn(message)
	}
	e.failUpstream(components, acker.Cause{Reason: acker.Lost, Message: message}, s)
}

func (v *view) attach(worker int, s *link.Session) {
	v.peers[worker].attach(s)
	for _, x := range v.executors {
		for id, edge := range x.edges {
			if v.workerOf[id] == worker {
				edge.attach(s)
			}
		}
	}
}

type sessionReader struct {
	engine  *Engine
	view    *view
	attempt *attempt
	session *link.Session
	// acks belongs to the control stream's goroutine.
	acks acker.Message
}

func (s *sessionReader) data(frame string) error {
	r := tuple.Reader{Rest: frame}
	kind, from, to := r.Uvarint(), r.Uvarint(), s.view.executors[int(r.Uvarint())]
	layout := s.engine.layout
	if to == nil || from >= uint64(len(layout.executorOf)) || kind > frameBarrier {
		return errBadFrame
	}
	d := delivery{from: int(from), session: s.session, back: layout.Back(layout.executorOf[from].Component, to.component.ID)}
	switch kind {
	case frameBarrier:
		var err error
		if d.barrier, err = txn.ReadBarrier(&r); err != nil {
			return err
		}
		d.batch = received.Get().(*tuple.Batch)
	case frameBatch:
		d.batch = received.Get().(*tuple.Batch)
		if err := d.batch.Parse(r.Rest); err != nil {
			return err
		}
		for _, run := range d.batch.Runs {
			if !to.Has(int(run.To)) || int(run.Input) >= len(to.component.Inputs) {
				return errBadFrame
			}
		}
	}
	to.receive(d)
	return nil
}

func (s *sessionReader) control(frame string) error {
	r := tuple.Reader{Rest: frame}
	switch r.Uvarint() {
	case frameCredit:
		from, to, cost := s.view.executors[int(r.Uvarint())], int(r.Uvarint()), r.Uvarint()
		if from == nil || from.edges[to] == nil {
			return errBadFrame
		}
		from.edges[to].finished(nil, s.session, route.Cost(cost))
	case frameAcks:
		if err := s.acks.Parse(r.Rest); err != nil {
			return err
		}
		s.engine.acker.apply(&s.acks)
	case frameNote:
		s.engine.acker.apply(&acker.Message{Notes: []acker.Note{acker.ReadNote(&r)}})
	case frameLetter:
		var l letter
		if err := json.Unmarshal([]byte(r.Rest), &l); err != nil {
			return errBadFrame
		}
		s.engine.deliver(l, s.session.Peer)
	case frameNotice:
		var n notice
		if err := json.Unmarshal([]byte(r.Rest), &n); err != nil || s.attempt == nil {
			return errBadFrame
		}
		s.attempt.take(n)
	case frameLoss:
		var cause acker.Cause
		if err := cause.Read(&r); err != nil {
			return err
		}
		var spouts []string
		for r.Rest != "" {
			spouts = append(spouts, r.Text())
		}
		s.engine.acker.failAll(spouts, cause)
	default:
		return errBadFrame
	}
	return r.Err()
}
