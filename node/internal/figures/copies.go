package figures

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/transport/rpc"
)

const (
	// countedCall lists the origins of the topologies that a node has counted anything of.
	countedCall = rpc.Method[struct{}, []string]("figures/counted")
	pagesCall   = rpc.Method[[]query, []snapshot]("figures/pages")

	copyLimit = 5 * time.Second
	// maxCopying is how many peers are asked at once.
	maxCopying = 8
)

func (cl *Cluster) serveTotals() {
	countedCall.Handle(cl.Network, func(context.Context, struct{}) ([]string, error) { return cl.Store.counted(), nil })
	pagesCall.Handle(cl.Network, func(_ context.Context, queries []query) (pages []snapshot, _ error) {
		for _, q := range queries {
			pages = append(pages, cl.own(q))
		}
		return pages, nil
	})
}

// copyTotals asks each peer only for the topologies that it has counted, in two calls however many there are.
func (cl *Cluster) copyTotals(state *fsm.State) {
	byOrigin := map[string]query{}
	for _, run := range state.Runs {
		if run.Replaces == "" {
			byOrigin[run.Origin] = totalsOf(state, run)
		}
	}
	if len(byOrigin) == 0 {
		return
	}
	var copying errgroup.Group
	copying.SetLimit(maxCopying)
	for _, node := range cl.Peers() {
		copying.Go(func() error { return cl.copyFrom(node, byOrigin) })
	}
	_ = copying.Wait() // a node that does not answer keeps its last copies
}

func (cl *Cluster) copyFrom(node string, byOrigin map[string]query) error {
	ctx, cancel := context.WithTimeout(context.Background(), copyLimit)
	defer cancel()
	origins, err := countedCall.Call(ctx, cl.Network, node, struct{}{})
	var queries []query
	for _, origin := range origins {
		if q, running := byOrigin[origin]; running {
			queries = append(queries, q)
		}
	}
	if len(queries) == 0 {
		return err
	}
	pages, err := pagesCall.Call(ctx, cl.Network, node, queries)
	for i := range min(len(pages), len(queries)) {
		cl.Store.withCopies(queries[i].Origin, cl.Self, map[string]datedSnapshot{node: {pages[i], time.Now()}})
	}
	return err
}
