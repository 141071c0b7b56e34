package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/gale/gale/conf"
)

// protocol is the ALPN name. Its number is the version of the handshake and of all that the frames hold.
const protocol = "gale-link/2"

// streamWindow lets a stream fill a link of 20 ms and several Gbit/s. Credit, not this, bounds memory.
const streamWindow = 16 << 20

func quicConfig() *quic.Config {
	return &quic.Config{
		InitialPacketSize:              1200, // fits every path that QUIC runs on; discovery raises it
		HandshakeIdleTimeout:           2 * time.Second,
		MaxIdleTimeout:                 5 * time.Second,
		KeepAlivePeriod:                time.Second,
		InitialStreamReceiveWindow:     streamWindow,
		MaxStreamReceiveWindow:         streamWindow,
		InitialConnectionReceiveWindow: 2 * streamWindow,
		MaxConnectionReceiveWindow:     2 * streamWindow,
		MaxIncomingStreams:             2,
		MaxIncomingUniStreams:          -1,
	}
}

// ListenQUIC serves on a socket, which it then owns. Peers reach it at advertiseHost and the socket's port.
// Both ends of every connection must hold a certificate from the same CA for the same run of the topology.
func ListenQUIC(socket *net.UDPConn, advertiseHost string, credentials conf.Credentials) (Network, error) {
	config, err := mutualTLS(credentials)
	if err != nil {
		return nil, fmt.Errorf("the worker's credentials: %w", err)
	}
	transport := &quic.Transport{Conn: offload(socket)}
	listener, err := transport.Listen(config, quicConfig())
	if err != nil {
		return nil, err
	}
	address := net.JoinHostPort(advertiseHost, strconv.Itoa(socket.LocalAddr().(*net.UDPAddr).Port))
	return &quicNetwork{address: address, tls: config, transport: transport, listener: listener}, nil
}

func mutualTLS(c conf.Credentials) (*tls.Config, error) {
	ca, err := x509.ParseCertificate(c.CA)
	if err != nil {
		return nil, err
	}
	key, err := x509.ParsePKCS8PrivateKey(c.Key)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca)
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		NextProtos:   []string{protocol},
		Certificates: []tls.Certificate{{Certificate: [][]byte{c.Certificate}, PrivateKey: key}},
		ServerName:   c.Name,
		RootCAs:      roots,
		ClientCAs:    roots,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		// The chain alone would admit a worker of any topology in the cluster.
		VerifyConnection: func(state tls.ConnectionState) error { return state.PeerCertificates[0].VerifyHostname(c.Name) },
	}, nil
}

type quicNetwork struct {
	address   string
	tls       *tls.Config
	transport *quic.Transport
	listener  *quic.Listener
}

func (n *quicNetwork) Address() string { return n.address }

func (n *quicNetwork) Dial(ctx context.Context, address string) (Conn, error) {
	remote, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil, err
	}
	conn, err := n.transport.Dial(ctx, remote, n.tls, quicConfig())
	if err != nil {
		return nil, err
	}
	return quicConn{conn: conn, dialled: true}, nil
}

func (n *quicNetwork) Accept(ctx context.Context) (Conn, error) {
	conn, err := n.listener.Accept(ctx)
	if err != nil {
		return nil, err
	}
	return quicConn{conn: conn}, nil
}

func (n *quicNetwork) Close() error {
	return errors.Join(n.transport.Close(), n.transport.Conn.Close())
}

type quicConn struct {
	conn    *quic.Conn
	dialled bool
}

func (c quicConn) Streams(ctx context.Context) (control, data io.ReadWriter, err error) {
	if control, err = c.stream(ctx); err == nil {
		data, err = c.stream(ctx)
	}
	return control, data, err
}

// stream opens or accepts the next stream. A peer sees a stream only after its first byte, so one is sent.
func (c quicConn) stream(ctx context.Context) (io.ReadWriter, error) {
	if c.dialled {
		stream, err := c.conn.OpenStreamSync(ctx)
		if err == nil {
			_, err = stream.Write([]byte{0})
		}
		return stream, err
	}
	stream, err := c.conn.AcceptStream(ctx)
	if err == nil {
		_, err = io.ReadFull(stream, make([]byte, 1))
	}
	return stream, err
}

func (c quicConn) Close() { _ = c.conn.CloseWithError(0, "") } // it cannot fail
