package link

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"sync"
	"unsafe"
)

// MaxFrame bounds one frame. It is above the largest tuple with the most roots that one can have.
const MaxFrame = 64 << 20

// keptBuffer is the largest send buffer that is kept for reuse.
const keptBuffer = 1 << 20

// Session is one connection to a peer. Frames on each of its two streams arrive in order or the session ends.
type Session struct {
	// Peer is the worker at the other end, and Boot the start of it.
	Peer int
	Boot uint64
	// Control is for frames that must never wait behind Data.
	Control, Data Outbox

	conn  Conn
	once  sync.Once
	cause error
	ended chan struct{}
}

func newSession(conn Conn, peer hello, control, data io.ReadWriter) *Session {
	s := &Session{Peer: int(peer.From), Boot: peer.Boot, conn: conn, ended: make(chan struct{})}
	s.Control.stream, s.Control.wake = control, make(chan struct{}, 1)
	s.Data.stream, s.Data.wake = data, make(chan struct{}, 1)
	return s
}

// end closes the session. The first cause stands.
func (s *Session) end(cause error) {
	s.once.Do(func() {
		s.cause = cause
		close(s.ended)
		s.conn.Close()
	})
}

// run carries frames until the session ends, and returns the cause after the receivers' last calls.
func (s *Session) run(control, data Receiver) error {
	var pumps sync.WaitGroup
	pumps.Go(func() { s.end(s.Control.write(s.ended)) })
	pumps.Go(func() { s.end(s.Data.write(s.ended)) })
	pumps.Go(func() { s.end(read(s.Control.stream, control)) })
	s.end(read(s.Data.stream, data))
	pumps.Wait()
	return s.cause
}

// Receiver takes one stream's frames, on one goroutine. It may keep them, and must not block.
// An error ends the session.
type Receiver func(frame string) error

func read(stream io.Reader, receive Receiver) error {
	buffered := bufio.NewReader(stream)
	for {
		size, err := binary.ReadUvarint(buffered)
		if err != nil {
			return err
		}
		if size > MaxFrame {
			return fmt.Errorf("a frame of %d bytes is past the limit of %d", size, MaxFrame)
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(buffered, frame); err != nil {
			return err
		}
		if err := receive(unsafe.String(unsafe.SliceData(frame), len(frame))); err != nil { // never written again
			return err
		}
	}
}

// Outbox queues frames for one stream. Frames that gather during one write leave together in the next.
type Outbox struct {
	stream io.ReadWriter
	wake   chan struct{}
	mu     sync.Mutex
	queued []byte
}

// Send queues a copy of head and body as one frame. It never blocks.
func (o *Outbox) Send(head []byte, body string) {
	o.mu.Lock()
	o.queued = binary.AppendUvarint(o.queued, uint64(len(head)+len(body)))
	o.queued = append(append(o.queued, head...), body...)
	o.mu.Unlock()
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *Outbox) write(ended <-chan struct{}) error {
	var writing []byte
	for {
		select {
		case <-o.wake:
		case <-ended:
			return nil
		}
		if cap(writing) > keptBuffer && len(writing) < cap(writing)/8 {
			writing = nil
		}
		o.mu.Lock()
		writing, o.queued = o.queued, writing[:0]
		o.mu.Unlock()
		if len(writing) == 0 {
			continue
		}
		if _, err := o.stream.Write(writing); err != nil {
			return err
		}
	}
}
