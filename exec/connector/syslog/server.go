package syslog

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/gale/gale/exec/connector/internal/feed"
)

const (
	// maxConnections are read at once on each address. Further ones wait to be accepted.
	maxConnections = 1024
	handshakeTime  = 10 * time.Second
	// lingerTime is how long sockets are still read once the spout is told to stop, so that what has been sent is not lost.
	lingerTime = 250 * time.Millisecond
)

// server reads some addresses into a queue.
type server struct {
	*queue
	log *slog.Logger
	// ending is done when it is told to stop.
	ending  context.Context
	end     context.CancelFunc
	running sync.WaitGroup
}

func listen(addresses []address, config *tls.Config, q *queue, log *slog.Logger) (*server, error) {
	s := &server{queue: q, log: log}
	s.ending, s.end = context.WithCancel(context.Background())
	for _, a := range addresses {
		socket, err := a.listen()
		if err != nil {
			s.stop()
			return nil, err
		}
		switch a.scheme {
		case "udp":
			s.running.Go(func() { s.readDatagrams(socket.(*net.UDPConn)) })
		case "tcp":
			s.running.Go(func() { s.accept(socket.(*net.TCPListener), nil) })
		default:
			s.running.Go(func() { s.accept(socket.(*net.TCPListener), config) })
		}
	}
	return s, nil
}

func (a address) listen() (io.Closer, error) {
	if a.scheme == "udp" {
		return net.ListenPacket("udp", a.hostPort)
	}
	return net.Listen("tcp", a.hostPort)
}

// stop returns once all that could still be read is in the queue.
func (s *server) stop() {
	s.end()
	s.close()
	s.running.Wait()
}

func (s *server) readDatagrams(conn *net.UDPConn) {
	defer conn.Close()
	_ = conn.SetReadBuffer(4 << 20) // the system may allow less
	defer context.AfterFunc(s.ending, func() { _ = conn.SetReadDeadline(time.Now().Add(lingerTime)) })()
	for buffer := make([]byte, 64<<10); ; {
		n, from, err := conn.ReadFromUDPAddrPort(buffer)
		if line := trimEnd(buffer[:n]); len(line) > 0 {
			s.put(message{Record: Record{string(line), from.Addr().Unmap().String()}}, true)
		} else if err != nil && s.ending.Err() != nil {
			return
		}
	}
}

func (s *server) accept(listener *net.TCPListener, config *tls.Config) {
	defer listener.Close()
	places := make(chan struct{}, maxConnections)
	// A connection that waits to be accepted may have sent its messages already.
	defer context.AfterFunc(s.ending, func() { _ = listener.SetDeadline(time.Now().Add(lingerTime / 10)) })()
	for {
		places <- struct{}{}
		conn, err := listener.AcceptTCP()
		if err == nil {
			s.running.Go(func() { s.serve(conn, config); <-places })
			continue
		} else if s.ending.Err() != nil {
			return
		}
		<-places
		s.log.Warn("cannot accept a connection", "cause", err)
		feed.Pause(s.ending, time.Second)
	}
}

func (s *server) serve(socket *net.TCPConn, config *tls.Config) {
	defer socket.Close()
	peer := socket.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().String()
	var conn net.Conn = socket
	if config != nil {
		secured := tls.Server(socket, config)
		ctx, cancel := context.WithTimeout(s.ending, handshakeTime)
		defer cancel()
		if err := secured.HandshakeContext(ctx); err != nil {
			if !errors.Is(err, io.EOF) { // a health check only connects
				s.log.Warn("a sender has failed TLS", "peer", peer, "cause", err)
			}
			return
		}
		conn = secured
	}
	// Syslog daemons look for the end of the stream before they write, and then connect anew.
	defer context.AfterFunc(s.ending, func() { _, _ = socket.CloseWrite(), socket.SetReadDeadline(time.Now().Add(lingerTime)) })()
	for f := (frames{in: bufio.NewReaderSize(conn, 16<<10)}); ; {
		line, flaw, err := f.next()
		if len(line) > 0 && !s.put(message{Record{string(line), peer}, flaw}, false) || err != nil {
			return
		}
	}
}
