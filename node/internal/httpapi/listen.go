package httpapi

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/gale/gale/transport"
)

const (
	// tlsHandshake is the first byte of every TLS connection, and of no HTTP request.
	tlsHandshake = 0x16
	// firstByteLimit is how long a connection may say nothing.
	firstByteLimit = 10 * time.Second
	acceptPause    = 100 * time.Millisecond
)

// Serve opens one TCP port for both HTTPS and plain HTTP. Guard decides who may use the latter. The logger may be nil.
func Serve(bind, advertise string, keys func() *transport.Keyring, handler http.Handler, logger *slog.Logger) (*http.Server, error) {
	inner, err := net.Listen("tcp", bind)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(advertise) // it is an address that has been checked
	l := &listener{Listener: inner, config: following(keys, host), sorted: make(chan net.Conn)}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	go l.run()
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(cmp.Or(logger, slog.New(slog.DiscardHandler)).Handler(), slog.LevelDebug),
	}
	go server.Serve(l) //nolint:errcheck // it ends only by Close
	return server, nil
}

// following returns TLS settings that take a new certificate whenever the keys change.
func following(keys func() *transport.Keyring, host string) *tls.Config {
	var mu sync.Mutex
	var issuer *transport.Keyring
	var config *tls.Config
	var err error
	return &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		mu.Lock()
		defer mu.Unlock()
		if current := keys(); current != issuer {
			issuer = current
			config, err = issuer.Authority().APIServer(cmp.Or(host, "localhost"))
		}
		return config, err
	}}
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
