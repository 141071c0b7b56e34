package transport

import (
	"context"
	"net"
	"sync"

	"github.com/quic-go/quic-go"
)

// stream is a QUIC stream as a net.Conn.
type stream struct {
	*quic.Stream
	conn    *quic.Conn
	writing sync.Mutex
}

func (s *stream) LocalAddr() net.Addr  { return s.conn.LocalAddr() }
func (s *stream) RemoteAddr() net.Addr { return s.conn.RemoteAddr() }

func (s *stream) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.Stream.Write(p)
}

// Close ends both halves, or the stream would count against the peer's limit for ever.
// QUIC forbids a graceful close during a write, so that case aborts the write.
func (s *stream) Close() error {
	s.CancelRead(0)
	if !s.writing.TryLock() {
		s.CancelWrite(0)
		return nil
	}
	defer s.writing.Unlock()
	_ = s.Stream.Close() // fails only when the peer has closed first
	return nil
}

// listener merges the streams of all connections of one protocol.
type listener struct {
	streams chan net.Conn
	addr    net.Addr
	ctx     context.Context
	cancel  context.CancelFunc
}

func newListener(ctx context.Context, addr net.Addr) *listener {
	ctx, cancel := context.WithCancel(ctx)
	return &listener{streams: make(chan net.Conn), addr: addr, ctx: ctx, cancel: cancel}
}

func (l *listener) serve(conn *quic.Conn) {
	for {
		accepted, err := conn.AcceptStream(conn.Context())
		if err != nil {
			return
		}
		s := &stream{Stream: accepted, conn: conn}
		select {
		case l.streams <- s:
		case <-l.ctx.Done():
			_ = s.Close()
		case <-conn.Context().Done():
			return
		}
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case s := <-l.streams:
		return s, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Addr() net.Addr { return l.addr }

func (l *listener) Close() error {
	l.cancel()
	return nil
}
