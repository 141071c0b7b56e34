package scale

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/transport"
)

const (
	latency = 250 * time.Microsecond
	// These are the times after which QUIC gives up a handshake, a connection, and one to a node that gossip has given up.
	handshakeLimit, idleLimit, dropAfter = 2 * time.Second, 5 * time.Second, time.Second
)

// network joins nodes in memory. One that is cut off sends and hears nothing, and no peer is told.
type network struct {
	byAddress map[string]*port

	mu    sync.Mutex
	conns map[*conn]bool
}

// port is a transport.Network.
type port struct {
	network   *network
	id        string
	address   *net.UDPAddr
	listeners map[transport.Protocol]*listener
	datagrams chan transport.Datagram
	cut       atomic.Bool
	// sent counts its writes and datagrams.
	sent atomic.Int64
}

// plug must not be called once any node runs.
func (n *network) plug(id string, address netip.AddrPort) *port {
	p := &port{
		network: n, id: id, address: net.UDPAddrFromAddrPort(address),
		listeners: map[transport.Protocol]*listener{}, datagrams: make(chan transport.Datagram, 1024),
	}
	for _, protocol := range []transport.Protocol{transport.Raft, transport.Gossip, transport.Calls} {
		p.listeners[protocol] = &listener{address: p.address, conns: make(chan net.Conn), closed: make(chan struct{})}
	}
	n.byAddress[address.String()] = p
	return p
}

func (n *network) closeWhere(match func(*conn) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		if match(c) {
			c.Conn.Close()
			delete(n.conns, c)
		}
	}
}

func (p *port) cutOff() {
	p.cut.Store(true)
	time.AfterFunc(idleLimit, func() { p.network.closeWhere(func(c *conn) bool { return c.from == p || c.to == p }) })
}

func (p *port) reaches(other *port) bool { return other != nil && !p.cut.Load() && !other.cut.Load() }

func (p *port) Node() string                                      { return p.id }
func (p *port) Listener(protocol transport.Protocol) net.Listener { return p.listeners[protocol] }
func (p *port) Datagrams() <-chan transport.Datagram              { return p.datagrams }

func (p *port) DropIfSilent(node string) {
	time.Sleep(dropAfter)
	p.network.closeWhere(func(c *conn) bool { return c.from == p && c.to.id == node && !p.reaches(c.to) })
}

func (p *port) SendDatagram(_ context.Context, peer transport.Peer, data []byte) error {
	p.sent.Add(1)
	time.Sleep(latency)
	if to := p.network.byAddress[peer.Address]; p.reaches(to) {
		select {
		case to.datagrams <- transport.Datagram{Data: data, From: p.address}:
		default:
		}
	}
	return nil
}

func (p *port) Dial(ctx context.Context, protocol transport.Protocol, peer transport.Peer) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	to := p.network.byAddress[peer.Address]
	if !p.reaches(to) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	near, far := net.Pipe()
	ours, theirs := &conn{near, p, to}, &conn{far, to, p}
	p.network.mu.Lock()
	p.network.conns[ours], p.network.conns[theirs] = true, true
	p.network.mu.Unlock()
	select {
	case to.listeners[protocol].conns <- theirs:
		return ours, nil
	case <-ctx.Done():
		return nil, errors.Join(ctx.Err(), ours.Close(), theirs.Close())
	}
}

type conn struct {
	net.Conn
	from, to *port
}

func (c *conn) LocalAddr() net.Addr  { return c.from.address }
func (c *conn) RemoteAddr() net.Addr { return c.to.address }

func (c *conn) Write(data []byte) (int, error) {
	c.from.sent.Add(1)
	time.Sleep(latency)
	if !c.from.reaches(c.to) {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func (c *conn) Close() error {
	if c.from.cut.Load() { // the other end must not hear of it
		time.AfterFunc(idleLimit, func() { c.Conn.Close() })
		return c.SetDeadline(time.Now())
	}
	c.from.network.mu.Lock()
	defer c.from.network.mu.Unlock()
	delete(c.from.network.conns, c)
	return c.Conn.Close()
}

type listener struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func (l *listener) Addr() net.Addr { return l.address }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}
