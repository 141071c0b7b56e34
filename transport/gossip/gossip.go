// Package gossip carries hashicorp/memberlist over a node's QUIC endpoint: packets as datagrams, the rest as streams.
package gossip

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/gale/gale/transport"
)

const (
	// MaxPacket fits in a datagram of a new connection.
	MaxPacket = 1100
	// sendQueue is how many packets may wait for one peer. More are dropped.
	sendQueue = 64
	// senderIdle is how long a peer's sender outlives its last packet.
	senderIdle = time.Minute
)

// Transport is a memberlist.NodeAwareTransport whose member names are node ids. It can serve one list after another.
type Transport struct {
	endpoint  transport.Network
	advertise atomic.Pointer[netip.AddrPort]
	packets   chan *memberlist.Packet
	streams   chan net.Conn
	ctx       context.Context
	cancel    context.CancelFunc

	mu     sync.Mutex
	queues map[transport.Peer]chan []byte
}

var _ memberlist.NodeAwareTransport = (*Transport)(nil)

// New starts to serve gossip on the endpoint.
func New(endpoint transport.Network) *Transport {
	t := &Transport{
		endpoint: endpoint,
		packets:  make(chan *memberlist.Packet), streams: make(chan net.Conn), queues: map[transport.Peer]chan []byte{},
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	go t.receivePackets()
	go t.acceptStreams()
	return t
}

func (t *Transport) receivePackets() {
	for {
		select {
		case d := <-t.endpoint.Datagrams():
			select {
			case t.packets <- &memberlist.Packet{Buf: d.Data, From: d.From, Timestamp: time.Now()}:
			case <-t.ctx.Done():
			}
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *Transport) acceptStreams() {
	for {
		conn, err := t.endpoint.Listener(transport.Gossip).Accept()
		if err != nil {
			return
		}
		select {
		case t.streams <- conn:
		case <-t.ctx.Done():
			conn.Close()
		}
	}
}

// WriteToAddress never blocks or fails: memberlist abandons a probe that it could not send,
// and would then never suspect a dead node.
func (t *Transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	peer := transport.Peer{ID: to.Name, Address: to.Addr}
	t.mu.Lock()
	defer t.mu.Unlock()
	queue := t.queues[peer]
	if queue == nil {
		queue = make(chan []byte, sendQueue)
		t.queues[peer] = queue
		go t.send(peer, queue)
	}
	select {
	case queue <- slices.Clone(packet):
	default:
	}
	return time.Now(), nil
}

func (t *Transport) send(peer transport.Peer, queue chan []byte) {
	for {
		select {
		case packet := <-queue:
			if t.endpoint.SendDatagram(t.ctx, peer, packet) != nil {
				for len(queue) > 0 { // stale by now, and each would wait for another dial
					<-queue
				}
			}
		case <-time.After(senderIdle):
			t.mu.Lock()
			delete(t.queues, peer)
			t.mu.Unlock()
			return
		case <-t.ctx.Done():
			return
		}
	}
}

// DialAddressTimeout opens a stream.
func (t *Transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	return t.endpoint.Dial(ctx, transport.Gossip, transport.Peer{ID: to.Name, Address: to.Addr})
}

func (t *Transport) WriteTo(packet []byte, address string) (time.Time, error) {
	return t.WriteToAddress(packet, memberlist.Address{Addr: address})
}

func (t *Transport) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	return t.DialAddressTimeout(memberlist.Address{Addr: address}, timeout)
}

// Advertise sets the address that the next list gives as its own.
func (t *Transport) Advertise(address netip.AddrPort) { t.advertise.Store(&address) }

func (t *Transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	address := t.advertise.Load()
	return address.Addr().AsSlice(), int(address.Port()), nil
}

func (t *Transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *Transport) StreamCh() <-chan net.Conn           { return t.streams }

// Shutdown is called by a list that stops. It does nothing, since another list may follow.
func (t *Transport) Shutdown() error { return nil }

// Close stops gossip and leaves the endpoint open.
func (t *Transport) Close() error {
	t.cancel()
	return t.endpoint.Listener(transport.Gossip).Close()
}
