package figures

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/transport/peer"
	"github.com/gale/gale/transport/rpc"
)

const (
	// freshFor is how long merged pages are served again, however many ask.
	freshFor = 400 * time.Millisecond
	// unusedFor is how long a question is remembered after it was last asked.
	unusedFor = 5 * time.Minute
)

const pageCall = rpc.Method[question, page]("figures/page")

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

// answers holds each node's latest page, for when that node is lost. The book holds those with the totals.
type answers struct {
	used time.Time

	mu     sync.Mutex
	asked  time.Time
	byNode map[string]datedPage
	merged page
	silent []string
}

type datedPage struct {
	page
	At time.Time `json:"at"`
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

// ask returns the cluster's page, which the caller must not change, and the run's nodes that have not answered.
func (b *Board) ask(run fsm.Run, q question) (page, []string) {
	q.Origin, q.Run = run.Origin, run.ID
	b.mu.Lock()
	a := entry(&b.cached, q)
	a.used = time.Now()
	b.mu.Unlock()

	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.asked) < freshFor {
		return a.merged, a.silent
	}
	began := time.Now()
	byNode := b.gather(q)
	if q.Window == "" {
		byNode = b.Book.withCopies(q.Origin, b.Self, byNode)
	} else {
		byNode = latestPages(a.byNode, byNode)
		a.byNode = byNode
	}
	a.merged, a.silent, a.asked = page{}, nil, time.Now()
	for _, p := range byNode {
		a.merged.merge(p.page, a.asked.Sub(p.At))
	}
	for _, w := range run.Assignment.Workers {
		if byNode[w.Node].At.Before(began) && !slices.Contains(a.silent, w.Node) {
			a.silent = append(a.silent, w.Node)
		}
	}
	return a.merged, a.silent
}

func warningsOf(state *fsm.State, silent []string) (warnings []string) {
	for _, id := range silent {
		warnings = append(warnings, fmt.Sprintf("node %s at %s does not answer, so its figures are old or missing", id, cmp.Or(state.Nodes[id].Address, "an unknown address")))
	}
	return warnings
}

func latestPages(earlier, later map[string]datedPage) map[string]datedPage {
	all := map[string]datedPage{}
	maps.Copy(all, earlier)
	maps.Copy(all, later)
	return all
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
