package transport

import (
	"context"
	"fmt"
	"net"
)

// Network is how a node reaches the others. An Endpoint is the real one; a simulation brings its own.
type Network interface {
	Node() string
	Listener(Protocol) net.Listener
	Dial(context.Context, Protocol, Peer) (net.Conn, error)
	Datagrams() <-chan Datagram
	SendDatagram(ctx context.Context, peer Peer, data []byte) error
	DropIfSilent(node string)
}

// Directory finds a node's current address.
type Directory func(node string) (address string, known bool)

// Dial opens a stream to a node whose address the directory knows.
func (d Directory) Dial(ctx context.Context, network Network, protocol Protocol, node string) (net.Conn, error) {
	address, known := d(node)
	if !known {
		return nil, fmt.Errorf("the address of node %s is not known yet", node)
	}
	return network.Dial(ctx, protocol, Peer{ID: node, Address: address})
}
