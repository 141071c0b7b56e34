package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"golang.org/x/sync/singleflight"
)

// Protocol names one kind of traffic, with its version. Each has its own connection to a peer,
// so that none can use up another's flow-control window.
type Protocol string

// The protocols between nodes.
const (
	// Join is the only one open to a node that is not yet in the cluster.
	Join   Protocol = "gale-join/1"
	Raft   Protocol = "gale-raft/1"
	Gossip Protocol = "gale-gossip/1"
	// Calls carries small requests, and Bulk carries code and stored tuples.
	Calls Protocol = "gale-calls/1"
	Bulk  Protocol = "gale-bulk/1"
)

var protocols = []Protocol{Join, Raft, Gossip, Calls, Bulk}

const (
	keepAlive    = time.Second
	deadAfter    = 5 * time.Second
	maxStreams   = 256
	streamWindow = 2 << 20
	// datagramQueue is how many received datagrams may wait. More are dropped.
	datagramQueue = 1024
)

// dialConfig chooses how long a connection lasts, since the end that accepts it agrees to less than its own.
// Every pair of nodes gossips, so keep-alives there would grow with the square of their number; gossip finds the dead itself.
func dialConfig(r route) *quic.Config {
	config := quicConfig()
	switch {
	case r.protocol == Join || r.peer.ID == "":
		config.MaxIdleTimeout = deadAfter
	case r.protocol != Gossip:
		config.MaxIdleTimeout, config.KeepAlivePeriod = deadAfter, keepAlive
	}
	return config
}

func quicConfig() *quic.Config {
	return &quic.Config{
		InitialPacketSize:              1200, // fits every path that QUIC runs on; discovery raises it
		HandshakeIdleTimeout:           2 * time.Second,
		MaxIdleTimeout:                 2 * time.Minute,
		MaxIncomingStreams:             maxStreams,
		MaxIncomingUniStreams:          -1,
		MaxStreamReceiveWindow:         streamWindow,
		InitialConnectionReceiveWindow: 8 * streamWindow,
		MaxConnectionReceiveWindow:     32 * streamWindow,
		EnableDatagrams:                true,
	}
}

// Endpoint is a node's UDP port. Every connection is mutual TLS 1.3 between nodes of one cluster.
type Endpoint struct {
	node      string
	self      atomic.Pointer[certified]
	socket    *net.UDPConn
	quic      *quic.Transport
	listeners map[Protocol]*listener
	datagrams chan Datagram
	dials     singleflight.Group
	ctx       context.Context
	cancel    context.CancelFunc

	mu       sync.Mutex
	dialled  map[route]*quic.Conn
	everyone map[*quic.Conn]identity
}

type certified struct {
	keys        *Keyring
	cluster     string
	certificate tls.Certificate
}

// Datagram is one unreliable message of the Gossip protocol.
type Datagram struct {
	Data []byte
	From net.Addr
}

// Listen opens a node's endpoint. Until SetCluster it speaks only Join.
func Listen(bind string, token Token, node string) (*Endpoint, error) {
	keys, err := NewKeyring(token)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{
		node:      node,
		listeners: map[Protocol]*listener{}, datagrams: make(chan Datagram, datagramQueue),
		dialled: map[route]*quic.Conn{}, everyone: map[*quic.Conn]identity{},
	}
	if err := e.certify(keys, ""); err != nil {
		return nil, err
	}
	socket, err := net.ListenPacket("udp", bind)
	if err != nil {
		return nil, err
	}
	e.socket = socket.(*net.UDPConn)
	// The same key after a restart lets us tell peers at once that their connections are gone.
	resetKey := quic.StatelessResetKey(token.derive("reset " + node))
	e.quic = &quic.Transport{Conn: e.socket, StatelessResetKey: &resetKey}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	for _, p := range protocols {
		e.listeners[p] = newListener(e.ctx, e.socket.LocalAddr())
	}
	accepting, err := e.quic.Listen(&tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: e.serverTLS}, quicConfig())
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	go e.accept(accepting)
	return e, nil
}

// SetCluster makes the node a member of that cluster, and of no other.
func (e *Endpoint) SetCluster(cluster string) error { return e.certify(e.Keys(), cluster) }

// SetKeys changes whom the node trusts, and as whom it speaks. If a token is dropped, so is every connection,
// since any may rest on it. It must not be called at the same time as SetCluster.
func (e *Endpoint) SetKeys(keys *Keyring) error {
	was := e.self.Load()
	if err := e.certify(keys, was.cluster); err != nil {
		return err
	}
	if slices.ContainsFunc(was.keys.tokens, func(t Token) bool { return !slices.Contains(keys.tokens, t) }) {
		e.closeAll()
	}
	return nil
}

func (e *Endpoint) certify(keys *Keyring, cluster string) error {
	certificate, err := keys.authority.nodeCertificate(identity{node: e.node, cluster: cluster})
	if err == nil {
		e.self.Store(&certified{keys: keys, cluster: cluster, certificate: certificate})
	}
	return err
}

// Keys returns the tokens that the node holds now.
func (e *Endpoint) Keys() *Keyring { return e.self.Load().keys }

// Node returns this node's id.
func (e *Endpoint) Node() string { return e.node }

// Addr returns the address that the endpoint is bound to.
func (e *Endpoint) Addr() net.Addr { return e.socket.LocalAddr() }

// Listener yields the streams that peers open for a protocol. Closing it leaves the endpoint open.
func (e *Endpoint) Listener(p Protocol) net.Listener { return e.listeners[p] }

// Datagrams yields the datagrams that peers send.
func (e *Endpoint) Datagrams() <-chan Datagram { return e.datagrams }

func (e *Endpoint) serverTLS(*tls.ClientHelloInfo) (*tls.Config, error) {
	self := e.self.Load()
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: self.keys.authority.roots,
		SessionTicketsDisabled: true,
		Certificates:           []tls.Certificate{self.certificate},
		VerifyConnection:       func(state tls.ConnectionState) error { return e.admit(state, "") },
	}
	for _, p := range protocols {
		config.NextProtos = append(config.NextProtos, string(p))
	}
	return config, nil
}

// admit checks that the other side is a node of this cluster and, if one is meant, that node.
func (e *Endpoint) admit(state tls.ConnectionState, meant string) error {
	peer, err := nodeIdentity(state)
	cluster := e.self.Load().cluster
	switch {
	case err != nil:
		return err
	case meant != "" && peer.node != meant:
		return fmt.Errorf("node %s answers where node %s was expected", peer.node, meant)
	case Protocol(state.NegotiatedProtocol) != Join && (cluster == "" || peer.cluster != cluster):
		return fmt.Errorf("node %s is not in this node's cluster", peer.node)
	}
	return nil
}

func (e *Endpoint) accept(accepting *quic.Listener) {
	for {
		conn, err := accepting.Accept(e.ctx)
		if err != nil {
			return
		}
		e.track(conn)
		protocol := Protocol(conn.ConnectionState().TLS.NegotiatedProtocol)
		go e.listeners[protocol].serve(conn)
		if protocol == Gossip {
			go e.receive(conn)
		}
	}
}

func (e *Endpoint) receive(conn *quic.Conn) {
	for {
		data, err := conn.ReceiveDatagram(e.ctx)
		if err != nil {
			return
		}
		select {
		case e.datagrams <- Datagram{Data: data, From: conn.RemoteAddr()}:
		default:
		}
	}
}

func (e *Endpoint) track(conn *quic.Conn) {
	peer, _ := nodeIdentity(conn.ConnectionState().TLS) // admit has checked it
	e.mu.Lock()
	defer e.mu.Unlock()
	e.everyone[conn] = peer
	context.AfterFunc(conn.Context(), func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.everyone, conn)
	})
}

// DropIfSilent closes all connections with a node, so that calls to it fail before the idle time-out, unless
// a packet comes from it within a keep-alive period. New handshakes would only add to the load that made it seem dead.
func (e *Endpoint) DropIfSilent(node string) {
	received := map[*quic.Conn]uint64{}
	for _, conn := range e.connsWhere(func(peer identity) bool { return peer.node == node }) {
		received[conn] = conn.ConnectionStats().PacketsReceived
	}
	time.Sleep(keepAlive)
	for conn, before := range received {
		if conn.ConnectionStats().PacketsReceived != before {
			return
		}
	}
	for conn := range received {
		_ = conn.CloseWithError(0, "") // never fails
	}
}

func (e *Endpoint) connsWhere(match func(identity) bool) (conns []*quic.Conn) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for conn, peer := range e.everyone {
		if match(peer) {
			conns = append(conns, conn)
		}
	}
	return conns
}

func (e *Endpoint) closeAll() {
	for _, conn := range e.connsWhere(func(identity) bool { return true }) {
		_ = conn.CloseWithError(0, "") // never fails
	}
}

// Close says goodbye to every peer and frees the port.
func (e *Endpoint) Close() error {
	e.cancel()
	e.closeAll()
	return errors.Join(e.quic.Close(), e.socket.Close())
}

// IsRestart reports whether a call failed because its connection led to an earlier process of the peer.
func IsRestart(err error) bool { return errors.As(err, new(*quic.StatelessResetError)) }
