// Package figures gathers what the supervisors know of their workers. None of it passes through Raft.
package figures

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/transport/peer"
	"github.com/gale/gale/transport/rpc"
)

// answerLimit is how long a node has to answer before it is left out.
const answerLimit = time.Second

const figuresCall = rpc.Method[selection, stats.NodeFigures]("figures")

// selection names the runs whose workers are wanted. With none, all are.
type selection struct {
	Runs []string `json:"runs,omitempty"`
}

func (s selection) of(figures stats.NodeFigures) stats.NodeFigures {
	if len(s.Runs) > 0 {
		figures.Workers = slices.DeleteFunc(figures.Workers, func(w stats.WorkerFigures) bool { return !slices.Contains(s.Runs, w.Run) })
	}
	return figures
}

// Gatherer asks every live node for its figures.
type Gatherer struct {
	self    string
	own     func() stats.NodeFigures
	network *peer.Network
	peers   func() []string
}

// New starts to serve this node's own figures. Peers lists the other live nodes.
func New(self string, own func() stats.NodeFigures, network *peer.Network, peers func() []string) *Gatherer {
	figuresCall.Handle(network, func(_ context.Context, s selection) (stats.NodeFigures, error) { return s.of(own()), nil })
	return &Gatherer{self: self, own: own, network: network, peers: peers}
}

// Gather returns the figures of the nodes that answer.
func (g *Gatherer) Gather(ctx context.Context) stats.Figures {
	wanted := map[string]selection{g.self: {}}
	for _, node := range g.peers() {
		wanted[node] = selection{}
	}
	return g.gather(ctx, wanted)
}

// GatherOf is Gather for some runs. It asks only the nodes that they are placed on, so its cost does not grow with the cluster.
func (g *Gatherer) GatherOf(ctx context.Context, runs ...fsm.Run) stats.Figures {
	return g.GatherFrom(ctx, runs, func(string) bool { return true })
}

// GatherFrom is GatherOf, for those of the nodes that pass a test.
func (g *Gatherer) GatherFrom(ctx context.Context, runs []fsm.Run, asks func(node string) bool) stats.Figures {
	wanted, peers := map[string]selection{}, g.peers()
	for _, run := range runs {
		for _, node := range run.Assignment.Nodes() {
			if asks(node) && (node == g.self || slices.Contains(peers, node)) && !slices.Contains(wanted[node].Runs, run.ID) {
				wanted[node] = selection{append(wanted[node].Runs, run.ID)}
			}
		}
	}
	return g.gather(ctx, wanted)
}

func (g *Gatherer) gather(ctx context.Context, wanted map[string]selection) stats.Figures {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	all := stats.Figures{}
	if s, own := wanted[g.self]; own {
		all[g.self] = s.of(g.own())
		delete(wanted, g.self)
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for node, s := range wanted {
		asking.Go(func() {
			if figures, err := figuresCall.Call(ctx, g.network, node, s); err == nil {
				mu.Lock()
				defer mu.Unlock()
				all[node] = figures
			}
		})
	}
	asking.Wait()
	return all
}
