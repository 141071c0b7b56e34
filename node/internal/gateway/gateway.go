// Package gateway takes a request from outside, on any node, to a worker that can answer it.
package gateway

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/transport/multiplex"
	"github.com/gale/gale/transport/peer"
)

const (
	firstPause = 2 * time.Millisecond
	// lookPeriod is the longest pause between tries, and how often a try checks that its worker is still wanted.
	lookPeriod = 100 * time.Millisecond
)

// Options is what a gateway needs of its node.
type Options struct {
	Self       string
	Workers    *control.WorkerClient
	Runs       func() map[string]fsm.Run
	ValidToken func(string) bool
	// Network and Alive are nil for a node that has no peers.
	Network *peer.Network
	Alive   func() []string
}

// Gateway is one node's.
type Gateway struct {
	Options
	turn atomic.Uint64
	// held is the cost of the requests that this node has open, in bytes.
	held  atomic.Int64
	calls multiplex.Server
	// Requests go to peers on two streams, so that large ones do not hold up the rest.
	small, large multiplex.Client
}

// New returns a gateway, which begins to answer its peers.
func New(options Options) *Gateway {
	g := &Gateway{Options: options}
	if g.Network != nil {
		g.small.Open = g.Network.Multiplex("gateway/forward", g.answerPeer)
		g.large.Open = g.small.Open
	}
	return g
}

func (g *Gateway) locate(t target) (site, error) {
	alive := []string{g.Self}
	if g.Alive != nil {
		alive = g.Alive()
	}
	return locate(g.Runs(), t, alive)
}

// serve tries the target's workers until one answers, for as long as the topology's message time-out.
func (g *Gateway) serve(ctx context.Context, t target, body []byte) ([]byte, error) {
	s, err := g.locate(t)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(s.timeout)
	turn, last := g.turn.Add(1), "no task of it is running"
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 2, MaxInterval: lookPeriod}
	for try := 0; ; try++ {
		if len(s.places) > 0 {
			answer, err := g.try(ctx, s.choose(g.Self, turn, try), body, deadline)
			if err == nil {
				return answer, nil
			}
			switch refusal := control.RefusalOf(err); {
			case refusal.Kind != control.Gone:
				return nil, &failure{int(refusal.Kind), refusal.Message}
			case time.Until(deadline) <= 0:
				last = "it was still being processed"
			default:
				last = refusal.Message
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(pauses.NextBackOff(), time.Until(deadline))):
		}
		if ctx.Err() != nil || time.Until(deadline) <= 0 {
			return nil, &failure{http.StatusGatewayTimeout, fmt.Sprintf("%s did not answer within %s: %s", t, s.timeout, last)}
		}
		if s, err = g.locate(t); err != nil {
			return nil, err
		}
	}
}

// try gives up at the deadline, and on a worker that is frozen or cut off as soon as the cluster does. A quick try costs one timer.
func (g *Gateway) try(ctx context.Context, p place, body []byte, deadline time.Time) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	untilNextLook := func() time.Duration { return min(lookPeriod, time.Until(deadline)) }
	watch := time.AfterFunc(untilNextLook(), func() {
		defer cancel()
		for ctx.Err() == nil && untilNextLook() > 0 && g.holds(p) {
			time.Sleep(untilNextLook())
		}
	})
	defer watch.Stop()
	if p.Node == g.Self {
		return g.Workers.Serve(ctx, p.Run, p.Worker, p.Component, body)
	}
	return g.forward(ctx, p, body)
}

// holds is true of a run that is draining too, since that still finishes what it has taken.
func (g *Gateway) holds(p place) bool {
	run := g.Runs()[p.Run]
	return run.Assignment.Worker(p.Worker) != nil && (p.Node == g.Self || slices.Contains(g.Alive(), p.Node))
}
