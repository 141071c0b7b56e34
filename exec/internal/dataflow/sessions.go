package dataflow

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/transport/link"
)

// A frame starts with its kind. The kernel's own go on with a pair: the ids of the sending and the receiving executor.
const (
	frameBatch   = iota // data: a batch
	frameEnd            // data
	frameMark           // data: its kind, and a mark
	frameCredit         // control: the receiver's cost
	firstChannel        // control: whatever the channel carries
)

var errBadFrame = errors.New("a frame does not fit the topology")

func appendPair(frame []byte, kind byte, from, to int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(append(frame, kind), uint64(from)), uint64(to))
}

// received holds batches for frames to be parsed into.
var received = sync.Pool{New: func() any { return &Batch{Rows: &Encoded{}} }}

func recycle(b *Batch) {
	if b != nil && b.FirstRun == 0 {
		b.reset()
		received.Put(b)
	}
}

// sessions joins a worker to its mesh.
type sessions struct{ *Worker }

func (w sessions) Up(s *link.Session) (control, data link.Receiver) {
	r := &sessionReader{worker: w.Worker, view: w.View(), session: s}
	r.view.attach(s.Peer, s)
	for _, l := range w.listeners {
		if l.Up != nil {
			l.Up(r.view.Peers[s.Peer])
		}
	}
	w.NoteChange()
	return r.control, r.data
}

func (w sessions) Down(s *link.Session, cause error) {
	v := w.View()
	v.attach(s.Peer, nil)
	w.NoteChange()
	for _, l := range w.listeners {
		if l.Down != nil && w.ctx.Err() == nil {
			l.Down(v.Peers[s.Peer], s.Boot, cause)
		}
	}
}

func (v *View) attach(worker int, s *link.Session) {
	v.Peers[worker].attach(s)
	for _, x := range v.Executors {
		for id, edge := range x.edges {
			if v.workerOf[id] == worker {
				edge.attach(s)
			}
		}
	}
}

type sessionReader struct {
	worker  *Worker
	view    *View
	session *link.Session
}

func (s *sessionReader) data(frame string) (err error) {
	r, layout := tuple.Reader{Rest: frame}, s.worker.Layout
	kind, from, to := r.Uvarint(), r.Uvarint(), s.view.Executors[int(r.Uvarint())]
	if to == nil || from >= uint64(len(layout.executorOf)) || kind > frameMark {
		return errBadFrame
	}
	e := envelope{from: int(from), session: s.session}
	switch kind {
	case frameMark:
		markKind := r.Uvarint()
		if markKind >= uint64(len(s.worker.markReaders)) {
			return errBadFrame
		}
		e.mark, err = s.worker.markReaders[markKind](r.Rest)
	case frameBatch:
		e.batch = received.Get().(*Batch)
		err = e.batch.parse(r.Rest)
		e.batch.Feedback = layout.Back(layout.executorOf[from].Component, to.Component)
		inputs := len(layout.Component(to.Component).Inputs)
		for _, run := range e.batch.Runs {
			if !to.Has(int(run.To)) || int(run.Input) >= inputs {
				return errBadFrame
			}
		}
	}
	if err == nil {
		to.receive(e)
	}
	return err
}

func (s *sessionReader) control(frame string) error {
	r := tuple.Reader{Rest: frame}
	kind := r.Uvarint()
	if kind >= firstChannel && kind-firstChannel < uint64(len(s.worker.channels)) {
		return s.worker.channels[kind-firstChannel](s.view.Peers[s.session.Peer], r.Rest)
	}
	from, to, cost := s.view.Executors[int(r.Uvarint())], int(r.Uvarint()), r.Uvarint()
	if kind != frameCredit || from == nil || from.edges[to] == nil {
		return errBadFrame
	}
	from.edges[to].finished(nil, s.session, Cost(cost))
	return r.Err()
}
