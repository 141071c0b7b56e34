package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
)

// workerProtocol is what package link speaks.
const workerProtocol = "gale-link/2"

// WorkerAnswers reports whether a worker of that run, with credentials from that authority, is alive at an address.
// It breaks off the handshake once it has seen the certificate, so the worker's engine never notices.
func (e *Endpoint) WorkerAnswers(ctx context.Context, authority *Authority, run, address string) bool {
	remote, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return false
	}
	var answered atomic.Bool
	_, _ = e.quic.Dial(ctx, remote, &tls.Config{ // always fails
		MinVersion: tls.VersionTLS13, RootCAs: authority.roots, ServerName: run + runSuffix, NextProtos: []string{workerProtocol},
		VerifyConnection: func(tls.ConnectionState) error {
			answered.Store(true)
			return errors.New("only a probe")
		},
	}, quicConfig())
	return answered.Load()
}
