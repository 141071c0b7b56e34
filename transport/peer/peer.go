// Package peer carries calls between nodes: those of package rpc, with one QUIC stream for each request.
//
// A call must be safe to repeat: one that finds its node restarted is made again, and the earlier process may have had it.
package peer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/gale/gale/transport"
	"github.com/gale/gale/transport/multiplex"
	"github.com/gale/gale/transport/rpc"
)

// maxMessage bounds a request, and an answer that is read whole. What may be larger is sent in pages, or as an rpc.Stream.
const maxMessage = 256 << 20

// Network serves one protocol's calls, and makes them.
type Network struct {
	mux    *http.ServeMux
	server *http.Server
	client *http.Client
}

// New starts to serve a protocol. Calls name their node by id. With no directory they name an address.
func New(endpoint transport.Network, protocol transport.Protocol, directory transport.Directory) *Network {
	dial := func(ctx context.Context, _, target string) (net.Conn, error) {
		if directory == nil {
			return endpoint.Dial(ctx, protocol, transport.Peer{Address: target})
		}
		node, _, _ := net.SplitHostPort(target)
		return directory.Dial(ctx, endpoint, protocol, node)
	}
	n := &Network{
		mux:    http.NewServeMux(),
		client: &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true, DisableCompression: true}},
	}
	n.server = &http.Server{Handler: n.mux, ReadHeaderTimeout: 10 * time.Second}
	go n.server.Serve(endpoint.Listener(protocol)) //nolint:errcheck // it ends only by Close
	return n
}

// Close stops serving.
func (n *Network) Close() error { return n.server.Close() }

// Multiplex answers, on this node, calls of bytes that share a stream. It returns how a client opens one to a node.
func (n *Network) Multiplex(name string, handler multiplex.Handler) multiplex.Opener {
	var calls multiplex.Server
	n.mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, _ *http.Request) { calls.Serve(w, maxMessage, handler) })
	return multiplex.At(n.client, "/"+name)
}

// HandleFunc makes it an rpc.Mux.
func (n *Network) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	n.mux.Handle(pattern, http.MaxBytesHandler(http.HandlerFunc(handler), maxMessage))
}

// MaxAnswer makes it an rpc.Bounded.
func (*Network) MaxAnswer() int64 { return maxMessage }

// Post makes it an rpc.Caller, whose targets are nodes.
func (n *Network) Post(ctx context.Context, node, name string, request []byte) (io.ReadCloser, error) {
	for { // the old connection may still be handed out for a moment after its streams have failed
		body, err := rpc.Post(ctx, n.client, "http://"+node+"/"+name, request)
		if _, answered := errors.AsType[rpc.Error](err); answered {
			return nil, fmt.Errorf("node %s: %w", node, err)
		} else if !transport.IsRestart(err) {
			return body, err
		}
	}
}
