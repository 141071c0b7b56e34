// Package peer carries calls between nodes: HTTP, with one QUIC stream for each request.
//
// A call must be safe to repeat: one that finds its node restarted is made again, and the earlier process may have had it.
package peer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/gale/gale/transport"
	"github.com/gale/gale/transport/message"
	"github.com/gale/gale/transport/multiplex"
)

// maxMessage bounds a request. An answer has no bound, since it may be all that a node stores of something.
const maxMessage = 256 << 20

// Network serves one protocol's calls, and makes them.
type Network struct {
	mux    *http.ServeMux
	server *http.Server
	client *http.Client
}

// New starts to serve a protocol. Calls name their node by id. With no directory they name an address.
func New(endpoint *transport.Endpoint, protocol transport.Protocol, directory transport.Directory) *Network {
	dial := func(ctx context.Context, _, target string) (net.Conn, error) {
		if directory == nil {
			return endpoint.Dial(ctx, protocol, transport.Peer{Address: target})
		}
		node, _, _ := net.SplitHostPort(target)
		return endpoint.DialNode(ctx, protocol, directory, node)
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

// Error is one that a caller can tell from others by its code, on this node or another.
type Error struct {
	Code string
	Err  error
}

func (e Error) Error() string { return e.Err.Error() }
func (e Error) Unwrap() error { return e.Err }

const codeHeader = "Gale-Error-Code"

// Method is the name and the types of one call.
type Method[In, Out any] string

// Handle answers the call on this node. An error reaches the caller as text, with its code if it is an Error.
func (m Method[In, Out]) Handle(n *Network, answer func(context.Context, In) (Out, error)) {
	Download[In](m).Handle(n, func(ctx context.Context, in In) (io.ReadCloser, error) {
		out, err := answer(ctx, in)
		if err != nil {
			return nil, err
		}
		encoded := new(bytes.Buffer)
		return io.NopCloser(encoded), message.Write(encoded, out)
	})
}

// Call makes the call on a node.
func (m Method[In, Out]) Call(ctx context.Context, n *Network, node string, in In) (out Out, err error) {
	body, err := Download[In](m).Open(ctx, n, node, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	if err := message.Read(body, &out); err != nil {
		return out, fmt.Errorf("read the answer of node %s: %w", node, err)
	}
	return out, nil
}

// Download is a call whose answer is a stream of bytes.
type Download[In any] string

// Handle answers the call on this node.
func (d Download[In]) Handle(n *Network, open func(context.Context, In) (io.ReadCloser, error)) {
	n.mux.HandleFunc("POST /"+string(d), func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := message.Read(http.MaxBytesReader(w, r.Body, maxMessage), &in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		body, err := open(r.Context(), in)
		if coded, ok := errors.AsType[Error](err); ok {
			w.Header().Set(codeHeader, coded.Code)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		defer body.Close()
		if _, err := io.Copy(flushing{w}, body); err != nil {
			panic(http.ErrAbortHandler) // so that the caller cannot take a part for the whole
		}
	})
}

// flushing sends each part of an answer as it comes, since the next may be long in coming.
type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(part []byte) (int, error) {
	n, err := f.w.Write(part)
	return n, errors.Join(err, http.NewResponseController(f.w).Flush())
}

// Open makes the call on a node.
func (d Download[In]) Open(ctx context.Context, n *Network, node string, in In) (io.ReadCloser, error) {
	var encoded bytes.Buffer
	if err := message.Write(&encoded, in); err != nil {
		return nil, err
	}
	for { // the old connection may still be handed out for a moment after its streams have failed
		if body, err := d.post(ctx, n, node, encoded.Bytes()); !transport.IsRestart(err) {
			return body, err
		}
	}
}

func (d Download[In]) post(ctx context.Context, n *Network, node string, encoded []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+node+"/"+string(d), bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	response, err := n.client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // the URL means nothing to a reader
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	err = fmt.Errorf("node %s: %s", node, bytes.TrimSpace(reason))
	if code := response.Header.Get(codeHeader); code != "" {
		return nil, Error{code, err}
	}
	return nil, err
}
