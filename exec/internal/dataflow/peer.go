package dataflow

import (
	"encoding/json"
	"sync"

	"github.com/gale/gale/transport/link"
)

// Peer is another worker, as seen from here. Any goroutine may use it.
type Peer struct {
	ID int

	mu      sync.Mutex
	session *link.Session
	// held has the frames that wait for a session, in order.
	held [][]byte
}

// Linked reports whether there is a session.
func (p *Peer) Linked() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.session != nil
}

func (p *Peer) attach(session *link.Session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.session = session; session != nil {
		for _, frame := range p.held {
			session.Control.Send(frame, "")
		}
		p.held = nil
	}
}

// Send sends a frame that starts with its Channel, ahead of any batches. With no session it holds the frame, if fewer than that many wait.
func (p *Peer) Send(frame []byte, holdUpTo int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.session != nil {
		p.session.Control.Send(frame, "")
	} else if len(p.held) < holdUpTo {
		p.held = append(p.held, append([]byte(nil), frame...))
	}
}

// Channel is the first byte of one kind of frame between workers.
type Channel = byte

// NewChannel adds a kind of frame, whose error ends its session. Every worker must add the same ones in the same order, before its first assignment.
func (w *Worker) NewChannel(receive func(from *Peer, frame string) error) Channel {
	w.channels = append(w.channels, receive)
	return firstChannel + byte(len(w.channels)-1)
}

// LinkListener is told of sessions with peers. The view cannot change between a session's start and its end.
type LinkListener struct {
	// Either may be nil. Boot tells the peer's starts apart.
	Up   func(p *Peer)
	Down func(p *Peer, boot uint64, cause error)
}

// Listen adds a listener, before the first assignment.
func (w *Worker) Listen(l LinkListener) { w.listeners = append(w.listeners, l) }

// heldMessages bounds the messages that wait for a link.
const heldMessages = 64 << 10

// Messages carries values to a task or a worker, outside the streams: they need no edge and no credit.
// Those from one sender keep their order, but may be lost with a link or a move, as rows are. Any goroutine may use it.
type Messages[T any] struct {
	worker  *Worker
	channel Channel
	receive func(task, fromWorker int, value T)
}

type addressed[T any] struct {
	To    int `json:"to,omitempty"`
	Value T   `json:"value"`
}

// NewMessages adds a channel for values that JSON can carry. Receive runs on the sender's or a link's goroutine, with task 0 for the worker itself.
func NewMessages[T any](w *Worker, receive func(task, fromWorker int, value T)) *Messages[T] {
	return &Messages[T]{worker: w, receive: receive, channel: w.NewChannel(func(from *Peer, frame string) error {
		var m addressed[T]
		if err := json.Unmarshal([]byte(frame), &m); err != nil {
			return errBadFrame
		}
		receive(m.To, from.ID, m.Value)
		return nil
	})}
}

// Send sends a value to a task, wherever that is.
func (m *Messages[T]) Send(task int, value T) {
	v := m.worker.View()
	if p := v.Peers[v.WorkerOf(task)]; p != nil {
		m.worker.NoteActivity()
		p.Send(m.frame(task, value), heldMessages)
	} else {
		m.receive(task, m.worker.ID, value)
	}
}

// Tell sends a value to another worker.
func (m *Messages[T]) Tell(p *Peer, value T) { p.Send(m.frame(0, value), heldMessages) }

// TellAll sends a value to every other worker.
func (m *Messages[T]) TellAll(value T) {
	for _, p := range m.worker.View().Peers {
		m.Tell(p, value)
	}
}

func (m *Messages[T]) frame(task int, value T) []byte {
	encoded, _ := json.Marshal(addressed[T]{task, value}) // plain data always encodes
	return append([]byte{m.channel}, encoded...)
}
