package daemon

import (
	"context"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/transport/peer"
	"github.com/gale/gale/transport/rpc"
)

// An offer of tuples to resend lasts as long as its call, so a caller that dies leaves none behind.
const offerCall = rpc.Method[offer, struct{}]("resend")

type offer struct {
	Run    string          `json:"run"`
	Tuples []rejects.Record `json:"tuples"`
}

// serveOffers takes offers for this node's workers, and returns how to make one to any node.
func (p *parts) serveOffers(network *peer.Network) func(ctx context.Context, node, run string, tuples []rejects.Record) {
	offerCall.Handle(network, func(ctx context.Context, o offer) (struct{}, error) {
		p.supervisor.Offer(ctx, o.Run, o.Tuples)
		return struct{}{}, nil
	})
	return func(ctx context.Context, node, run string, tuples []rejects.Record) {
		if node == p.self {
			p.supervisor.Offer(ctx, run, tuples)
			return
		}
		_, _ = offerCall.Call(ctx, network, node, offer{run, tuples}) // it can only end by being cut, and the caller offers again
	}
}
