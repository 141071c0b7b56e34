package transport

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
)

// refusalPause holds a shared dial that reached the wrong node, as when a wiped one has its old self's address.
// Otherwise every packet of gossip for the old id would cost both sides a handshake.
const refusalPause = time.Second

// Peer is a node to reach. With no ID, any node at the address will do.
type Peer struct{ ID, Address string }

type route struct {
	protocol Protocol
	peer     Peer
}

// Dial opens a stream to a peer, on a connection that it shares with others of the protocol.
func (e *Endpoint) Dial(ctx context.Context, protocol Protocol, peer Peer) (net.Conn, error) {
	conn, err := e.connect(ctx, route{protocol, peer})
	if err != nil {
		return nil, err
	}
	opened, err := conn.OpenStreamSync(ctx)
	if err != nil {
		return nil, err
	}
	return &stream{Stream: opened, conn: conn}, nil
}

// SendDatagram sends a datagram of the Gossip protocol. It may block for as long as a dead peer takes to time out.
func (e *Endpoint) SendDatagram(ctx context.Context, peer Peer, data []byte) error {
	conn, err := e.connect(ctx, route{Gossip, peer})
	if err != nil {
		return err
	}
	return conn.SendDatagram(data)
}

func (e *Endpoint) connect(ctx context.Context, r route) (*quic.Conn, error) {
	if conn := e.open(r); conn != nil {
		return conn, nil
	}
	// Callers share one dial, which outlives any of them.
	shared := e.dials.DoChan(fmt.Sprint(r), func() (any, error) { return e.handshake(r) })
	select {
	case result := <-shared:
		return result.Val.(*quic.Conn), result.Err
	case <-ctx.Done():
		return nil, fmt.Errorf("reach %s: %w", r.peer.Address, ctx.Err())
	}
}

func (e *Endpoint) open(r route) *quic.Conn {
	e.mu.Lock()
	defer e.mu.Unlock()
	if conn := e.dialled[r]; conn != nil && conn.Context().Err() == nil {
		return conn
	}
	delete(e.dialled, r)
	return nil
}

func (e *Endpoint) handshake(r route) (*quic.Conn, error) {
	if conn := e.open(r); conn != nil {
		return conn, nil
	}
	address, err := net.ResolveUDPAddr("udp", r.peer.Address)
	if err != nil {
		return nil, err
	}
	var refused atomic.Bool
	conn, err := e.quic.Dial(e.ctx, address, &tls.Config{
		MinVersion: tls.VersionTLS13, RootCAs: e.Keys().authority.roots, ServerName: nodeName,
		NextProtos:   []string{string(r.protocol)},
		Certificates: []tls.Certificate{e.self.Load().certificate},
		VerifyConnection: func(state tls.ConnectionState) error {
			err := e.admit(state, r.peer.ID)
			refused.Store(err != nil)
			return err
		},
	}, dialConfig(r))
	if refused.Load() {
		time.Sleep(refusalPause)
	}
	if IsWrongToken(err) {
		err = ErrWrongToken
	}
	if err != nil {
		return nil, fmt.Errorf("reach %s: %w", r.peer.Address, err)
	}
	e.track(conn)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.dialled[r] = conn
	return conn, nil
}
