// Package raftnet carries hashicorp/raft over a node's QUIC endpoint.
// A server's Raft address is its node id, so nodes can move without a change of configuration.
package raftnet

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/gale/gale/transport"
)

// Transport is a raft.Transport. It embeds the concrete type, which keeps pre-vote on.
type Transport struct {
	*raft.NetworkTransport
	*Followers
}

// New starts to serve Raft on the endpoint.
func New(endpoint transport.Network, directory transport.Directory, followers *Followers, logger hclog.Logger) Transport {
	return Transport{raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:  &streams{Listener: endpoint.Listener(transport.Raft), endpoint: endpoint, directory: directory},
		Logger:  logger,
		MaxPool: 3,
		// With pipelining, a failed write on a follower stops replication to it for good.
		MaxRPCsInFlight:         1,
		Timeout:                 5 * time.Second,
		MsgpackUseNewTimeFormat: true,
	}), followers}
}

// AppendEntries notes how long the follower takes, and paces the exchanges with one that has no vote.
func (t Transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	return t.exchange(string(id), request, response, func() error { return t.NetworkTransport.AppendEntries(id, target, request, response) })
}

// SetHeartbeatHandler declines the fast path: off Raft's main loop, a heartbeat can race with a change of term.
func (Transport) SetHeartbeatHandler(func(raft.RPC)) {}

type streams struct {
	net.Listener
	endpoint  transport.Network
	directory transport.Directory
}

func (s *streams) Addr() net.Addr { return nodeAddr(s.endpoint.Node()) }

func (s *streams) Dial(node raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return s.directory.Dial(ctx, s.endpoint, transport.Raft, string(node))
}

type nodeAddr string

func (nodeAddr) Network() string  { return "gale" }
func (a nodeAddr) String() string { return string(a) }
