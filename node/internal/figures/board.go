package figures

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/transport/peer"
)

const (
	// freshFor is how long merged pages are served again, however many ask.
	freshFor = 400 * time.Millisecond
	// unusedFor is how long a question is remembered after it was last asked.
	unusedFor = 5 * time.Minute
)

const pageCall = peer.Method[question, page]("figures/page")

// Options is what a board needs of its node.
type Options struct {
	Self string
	Book *Book
	// StateBytes returns the sizes of this node's shards of a store.
	StateBytes func(store string) [conf.Shards]int64
	// Network and Peers, which lists the other live nodes, are nil for a node that has none.
	Network *peer.Network
	Peers   func() []string
}

// Board shows the whole cluster's figures on one node. It asks the nodes' books, and never a worker.
type Board struct {
	Options
	mu     sync.Mutex
	cached map[question]*answers
}

// answers holds each node's latest page, so that what a lost node had counted stays in the totals.
type answers struct {
	used time.Time

	mu       sync.Mutex
	asked    time.Time
	byNode   map[string]datedPage
	merged   page
	warnings []string
}

type datedPage struct {
	page
	at time.Time
}

// NewBoard returns a board, which begins to answer its peers.
func NewBoard(options Options) *Board {
	b := &Board{Options: options}
	if b.Network != nil {
		pageCall.Handle(b.Network, func(_ context.Context, q question) (page, error) { return b.own(q), nil })
	}
	return b
}

func (b *Board) own(q question) page {
	p := b.Book.answer(q, time.Now())
	if q.Store != "" {
		p.StateBytes = b.StateBytes(q.Store)
	}
	return p
}

// ask returns the cluster's page, which the caller must not change.
func (b *Board) ask(run fsm.Run, q question) (page, []string) {
	q.Origin, q.Run = run.Origin, run.ID
	b.mu.Lock()
	a := entry(&b.cached, q)
	if a.used = time.Now(); a.byNode == nil {
		a.byNode = b.inherited(q)
	}
	b.mu.Unlock()

	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.asked) < freshFor {
		return a.merged, a.warnings
	}
	byNode := maps.Clone(a.byNode)
	began := time.Now()
	maps.Copy(byNode, b.gather(q))
	a.merged, a.warnings, a.asked = page{}, nil, time.Now()
	for _, p := range byNode {
		a.merged.merge(p.page, a.asked.Sub(p.at))
	}
	for _, w := range run.Assignment.Workers {
		if warning := fmt.Sprintf("node %s does not answer, so its figures are old or missing", w.Node); byNode[w.Node].at.Before(began) && !slices.Contains(a.warnings, warning) {
			a.warnings = append(a.warnings, warning)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	a.byNode = byNode
	return a.merged, a.warnings
}

// inherited carries a lost node's totals over a swap or a rebalance. It needs mu.
func (b *Board) inherited(q question) map[string]datedPage {
	pages := map[string]datedPage{}
	for earlier, a := range b.cached {
		if earlier.Origin != q.Origin || earlier.Window != "" || q.Window != "" {
			continue
		}
		for node, p := range a.byNode {
			if p.at.After(pages[node].at) {
				pages[node] = p
			}
		}
	}
	return pages
}

// gather belongs to no one request, since others wait for it too.
func (b *Board) gather(q question) map[string]datedPage {
	ctx, cancel := context.WithTimeout(context.Background(), answerLimit)
	defer cancel()
	pages := map[string]datedPage{b.Self: {b.own(q), time.Now()}}
	if b.Network == nil {
		return pages
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range b.Peers() {
		asking.Go(func() {
			if p, err := pageCall.Call(ctx, b.Network, node, q); err == nil {
				mu.Lock()
				defer mu.Unlock()
				pages[node] = datedPage{p, time.Now()}
			}
		})
	}
	asking.Wait()
	return pages
}

func (b *Board) askForTopology(state *fsm.State, run fsm.Run) (page, []string) {
	if run.Topology.Transactional() {
		return b.ask(run, question{Store: state.Kept[run.Topology.Name].Store})
	}
	return b.ask(run, question{})
}

// Keep is for now and then, with a current state. It takes copies of the other nodes' totals, and forgets what has ended.
func (b *Board) Keep(state *fsm.State) {
	b.Book.Prune(state) // first, or a run could begin meanwhile and be counted twice
	for _, run := range state.Runs {
		if run.Replaces == "" {
			b.askForTopology(state, run)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.cached, func(q question, a *answers) bool {
		return state.Runs[q.Run].ID == "" || q.Window != "" && time.Since(a.used) > unusedFor
	})
}
