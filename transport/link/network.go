// Package link joins the workers of one topology, each to every other, over QUIC or in memory.
// It carries frames and knows nothing of tuples. Senders bound what they queue here by credit.
package link

import (
	"context"
	"io"
)

// Network is one worker's way to its peers.
type Network interface {
	// Address is what peers dial.
	Address() string
	Dial(ctx context.Context, address string) (Conn, error)
	Accept(ctx context.Context) (Conn, error)
	Close() error
}

// Conn is a connection between two workers that have proved who they are.
type Conn interface {
	// Streams returns two ordered streams, neither of which waits for the other. It is called once.
	Streams(ctx context.Context) (control, data io.ReadWriter, err error)
	// Close ends both streams, at both ends.
	Close()
}
