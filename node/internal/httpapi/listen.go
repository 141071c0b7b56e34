package httpapi

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"time"
)

const (
	// tlsHandshake is the first byte of every TLS connection, and of no HTTP request.
	tlsHandshake = 0x16
	// firstByteLimit is how long a connection may say nothing.
	firstByteLimit = 10 * time.Second
	acceptPause    = 100 * time.Millisecond
)

// Listen opens one TCP port for both HTTPS and plain HTTP. Handler decides who may use the latter.
func Listen(bind string, config *tls.Config) (net.Listener, error) {
	inner, err := net.Listen("tcp", bind)
	if err != nil {
		return nil, err
	}
	l := &listener{Listener: inner, config: config, sorted: make(chan net.Conn)}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	go l.run()
	return l, nil
}

type listener struct {
	net.Listener
	config *tls.Config
	sorted chan net.Conn
	ctx    context.Context
	cancel context.CancelFunc
}

func (l *listener) run() {
	for l.ctx.Err() == nil {
		if conn, err := l.Listener.Accept(); err == nil {
			go l.sort(conn)
		} else {
			time.Sleep(acceptPause) // out of file descriptors, or closed
		}
	}
}

func (l *listener) sort(conn net.Conn) {
	reader := bufio.NewReader(conn)
	_ = conn.SetReadDeadline(time.Now().Add(firstByteLimit)) // on a closed connection the read fails anyway
	first, err := reader.Peek(1)
	if err != nil || conn.SetReadDeadline(time.Time{}) != nil {
		conn.Close()
		return
	}
	conn = peeked{Conn: conn, reader: reader}
	if first[0] == tlsHandshake {
		conn = tls.Server(conn, l.config)
	}
	select {
	case l.sorted <- conn:
	case <-l.ctx.Done():
		conn.Close()
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.sorted:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.cancel()
	return l.Listener.Close()
}

type peeked struct {
	net.Conn
	reader *bufio.Reader
}

func (p peeked) Read(b []byte) (int, error) { return p.reader.Read(b) }
