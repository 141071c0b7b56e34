package members

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/transport"
	"github.com/gale/gale/transport/peer"
	"github.com/gale/gale/transport/rpc"
)

const (
	greetInterval = 200 * time.Millisecond
	greetLimit    = 3 * time.Second
	// complainInterval is how often a waiting node says what it waits for.
	complainInterval = 10 * time.Second
)

const greetCall = rpc.Method[struct{}, greeting]("greet")

// greeting is what a node tells any holder of the token.
type greeting struct {
	Node string `json:"node"`
	// Cluster is empty until it has founded or joined one.
	Cluster string `json:"cluster,omitempty"`
	// Decided means that it has heard from its whole --join list, and so knows whether it is a Founder: on that list.
	Decided bool `json:"decided,omitempty"`
	Founder bool `json:"founder,omitempty"`
}

// Greeter tells newcomers which cluster this node is in, and asks others the same.
type Greeter struct {
	network *peer.Network
	mu      sync.Mutex
	own     greeting
}

// NewGreeter starts to answer. Cluster is empty if the node has none yet.
func NewGreeter(endpoint *transport.Endpoint, cluster string) *Greeter {
	g := &Greeter{network: peer.New(endpoint, transport.Join, nil), own: greeting{Node: endpoint.Node(), Cluster: cluster}}
	greetCall.Handle(g.network, func(context.Context, struct{}) (greeting, error) {
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.own, nil
	})
	return g
}

// Close stops answering.
func (g *Greeter) Close() error { return g.network.Close() }

// SetCluster announces the node's cluster. Call it once the node has stored the id.
func (g *Greeter) SetCluster(cluster string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.own.Cluster = cluster
}

// FindCluster waits until it knows which cluster a node with no state belongs in.
// It returns that cluster's id, or "" when this node is to found one.
func (g *Greeter) FindCluster(ctx context.Context, seeds []string, logger *slog.Logger) (string, error) {
	if len(seeds) == 0 {
		return "", nil
	}
	var complained time.Time
	for {
		answers, failures := g.greet(ctx, seeds)
		if errors.Is(failures, transport.ErrWrongToken) && !slices.ContainsFunc(answers, func(a greeting) bool { return a.Cluster != "" }) {
			return "", fmt.Errorf("cannot join: %w\nSet GALE_TOKEN to what `gale token` prints on that node", failures)
		}
		g.mu.Lock()
		self := g.own.Node
		if failures == nil {
			g.own.Decided = true
			g.own.Founder = slices.ContainsFunc(answers, func(a greeting) bool { return a.Node == self })
		}
		g.mu.Unlock()
		if cluster, settled := choose(self, answers, failures == nil); settled {
			return cluster, nil
		}
		if failures != nil && ctx.Err() == nil && time.Since(complained) > complainInterval {
			logger.Warn("waiting for the nodes of --join; they must be up, and their UDP ports open", "error", failures)
			complained = time.Now()
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(greetInterval):
		}
	}
}

// choose joins any cluster that exists. Failing that, once the whole list has answered,
// the founder with the lowest id founds one alone and the others then join it: there can never be two.
func choose(self string, answers []greeting, complete bool) (cluster string, settled bool) {
	lowest := ""
	for _, a := range answers {
		if a.Cluster != "" {
			return a.Cluster, true
		}
		complete = complete && a.Decided
		if a.Founder && (lowest == "" || a.Node < lowest) {
			lowest = a.Node
		}
	}
	return "", complete && lowest == self
}

func (g *Greeter) greet(ctx context.Context, seeds []string) ([]greeting, error) {
	ctx, cancel := context.WithTimeout(ctx, greetLimit)
	defer cancel()
	answers, errs := make([]greeting, len(seeds)), make([]error, len(seeds))
	var asking sync.WaitGroup
	for i, seed := range seeds {
		asking.Go(func() {
			if answers[i], errs[i] = greetCall.Call(ctx, g.network, seed, struct{}{}); answers[i].Cluster != "" {
				cancel() // one member is enough
			}
		})
	}
	asking.Wait()
	return answers, errors.Join(errs...)
}
