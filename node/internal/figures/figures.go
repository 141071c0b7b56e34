// Package figures gathers what the supervisors know of their workers. None of it passes through Raft.
package figures

import (
	"context"
	"sync"
	"time"

	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/transport/peer"
	"github.com/gale/gale/transport/rpc"
)

// answerLimit is how long a node has to answer before it is left out.
const answerLimit = time.Second

const figuresCall = rpc.Method[struct{}, stats.NodeFigures]("figures")

// Gatherer asks every live node for its figures.
type Gatherer struct {
	self    string
	own     func() stats.NodeFigures
	network *peer.Network
	peers   func() []string
}

// New starts to serve this node's own figures. Peers lists the other live nodes.
func New(self string, own func() stats.NodeFigures, network *peer.Network, peers func() []string) *Gatherer {
	figuresCall.Handle(network, func(context.Context, struct{}) (stats.NodeFigures, error) { return own(), nil })
	return &Gatherer{self: self, own: own, network: network, peers: peers}
}

// Gather returns the figures of the nodes that answer.
func (g *Gatherer) Gather(ctx context.Context) stats.Figures {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	all := stats.Figures{g.self: g.own()}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range g.peers() {
		asking.Go(func() {
			if figures, err := figuresCall.Call(ctx, g.network, node, struct{}{}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				all[node] = figures
			}
		})
	}
	asking.Wait()
	return all
}
