package daemon

import (
	"context"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/transport/peer"
	"github.com/gale/gale/transport/rpc"
)

// A lease on tuples to resend lasts as long as its call, so a caller that dies leaves none behind.
const resendCall = rpc.Method[resendLease, struct{}]("resend")

type resendLease struct {
	Run    string           `json:"run"`
	Tuples []rejects.Record `json:"tuples"`
}

// serveResendLeases takes leases for this node's workers, and returns how to open one on any node.
func (p *parts) serveResendLeases(network *peer.Network) func(ctx context.Context, node, run string, tuples []rejects.Record) {
	resendCall.Handle(network, func(ctx context.Context, lease resendLease) (struct{}, error) {
		p.supervisor.LeaseResend(ctx, lease.Run, lease.Tuples)
		return struct{}{}, nil
	})
	return func(ctx context.Context, node, run string, tuples []rejects.Record) {
		if node == p.self {
			p.supervisor.LeaseResend(ctx, run, tuples)
			return
		}
		_, _ = resendCall.Call(ctx, network, node, resendLease{run, tuples}) // it can only end by being cut, and the caller opens another
	}
}
