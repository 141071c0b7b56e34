// Package stormapi serves the Thrift APIs of Storm's Nimbus and DRPC server on a client's machine, and turns their calls into gale's.
// They have no authentication, so they are served only on loopback, and only to this user's processes.
package stormapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/gale/gale/node/api"
)

// maxFrame bounds one call, in bytes. A topology with all its serialized components is one.
const maxFrame = 64 << 20

// Cluster is what the calls act on. An api.Client has all of it but SubmitJar.
type Cluster interface {
	SubmitJar(context.Context, Submission) error
	List(context.Context) ([]api.Status, error)
	Nodes(context.Context) ([]api.Node, error)
	Component(ctx context.Context, name, component string, view api.View) (api.ComponentDetail, error)
	Activate(ctx context.Context, name string) (api.Switched, error)
	Deactivate(ctx context.Context, name string) (api.Switched, error)
	Rebalance(ctx context.Context, name string, options api.RebalanceOptions) (api.Swapped, error)
	Kill(ctx context.Context, name string, options api.KillOptions) (api.Killed, error)
	Call(ctx context.Context, function, args string) (string, error)
}

// Submission is a topology as Storm's client submits it.
type Submission struct {
	Name string
	// Jar is a path that lasts until SubmitJar returns. Config is JSON, and Topology a StormTopology in Thrift's binary form.
	Jar, Config string
	Topology    []byte
	Inactive    bool
}

// Server serves both APIs on each of its listeners.
type Server struct {
	Cluster Cluster
	// Warn is told of each connection that is turned away, and of work that fails after its call was answered.
	Warn func(error)
	// Lasts means that the server outlives its clients, so that work may go on after an answer.
	Lasts bool
	// Calls counts those so far.
	Calls     atomic.Int64
	uploads   uploads
	lingering sync.WaitGroup
}

// Listen refuses an address that other machines could reach.
func Listen(address string) (*net.TCPListener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	} else if !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("%s is not on loopback; Storm's APIs have no authentication, so run `gale nimbus` on each machine that needs them", address)
	}
	return net.ListenTCP("tcp", resolved)
}

// Serve closes the listener when ctx ends, and returns once its connections have too.
func (s *Server) Serve(ctx context.Context, listener *net.TCPListener) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })() // Accept then says so
	var connections sync.WaitGroup
	defer connections.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		connections.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })() // its reads then say so
			local, remote := conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort()
			if err := checkUser(local, remote); err != nil {
				s.Warn(fmt.Errorf("refused a connection from %s: %w", remote, err))
			} else {
				s.converse(ctx, conn, local)
			}
		})
	}
}

var errOtherUser = errors.New("it is from another user's process")

// connection is one client's. Address is the server's own, as that client has reached it.
type connection struct {
	Cluster
	address netip.AddrPort
	uploads *uploads
	server  *Server
}

func (s *Server) converse(ctx context.Context, conn net.Conn, address netip.AddrPort) {
	c := &connection{Cluster: s.Cluster, address: address, uploads: &s.uploads, server: s}
	framed := thrift.NewTFramedTransportConf(thrift.NewStreamTransportRW(conn), &thrift.TConfiguration{MaxFrameSize: maxFrame, MaxMessageSize: maxFrame})
	out := thrift.NewTBinaryProtocolConf(framed, nil)
	for {
		first, err := framed.ReadByte()
		if err != nil {
			return
		}
		frame := append(make([]byte, 0, 1+framed.RemainingBytes()), first)
		if _, err := io.ReadFull(framed, frame[1:cap(frame)]); err != nil {
			return
		}
		s.Calls.Add(1)
		if errors.Join(c.answer(ctx, newReader(ctx, frame[:cap(frame)]), out), out.Flush(ctx)) != nil {
			return
		}
	}
}

// thrown is an exception that a method declares, with its id among the fields of the method's result.
type thrown struct {
	id int16
	record
}

func (t thrown) Error() string { return field[string](t.record, 1) }

func throw(id int16, err error) error { return thrown{id, record{1: err.Error()}} }

func (c *connection) answer(ctx context.Context, in reader, out thrift.TProtocol) error {
	name, _, sequence, err := in.ReadMessageBegin(ctx)
	if err != nil {
		return err
	}
	arguments, err := in.record()
	if err != nil {
		return err
	}
	method, code := methods[name], int32(thrift.INTERNAL_ERROR)
	var value any
	if method == nil {
		code, err = thrift.UNKNOWN_METHOD, fmt.Errorf("gale does not serve Storm's %s", name)
	} else {
		value, err = method(c, ctx, arguments)
	}
	result := record{}
	if t, declared := errors.AsType[thrown](err); declared {
		result[t.id] = t.record
	} else if err != nil {
		return errors.Join(out.WriteMessageBegin(ctx, name, thrift.EXCEPTION, sequence), thrift.NewTApplicationException(code, err.Error()).Write(ctx, out))
	} else if value != nil {
		result[0] = value
	}
	return errors.Join(out.WriteMessageBegin(ctx, name, thrift.REPLY, sequence), write(ctx, out, result))
}

// Close follows the end of each Serve. It removes the jars that were uploaded and never submitted.
func (s *Server) Close() error {
	s.lingering.Wait()
	return s.uploads.removeAll()
}
