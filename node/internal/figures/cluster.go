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
	// freshFor is how long merged snapshots are served again, however many ask.
	freshFor = 400 * time.Millisecond
	// unusedFor is how long a query is remembered after it was last asked.
	unusedFor = 5 * time.Minute
)

const pageCall = rpc.Method[query, snapshot]("figures/page")

// Options is what a Cluster needs of its node.
type Options struct {
	Self  string
	Store *Store
	// StateBytes returns the sizes of this node's shards of a store.
	StateBytes func(store string) [conf.Shards]int64
	// Concealer returns a function that takes a run's secrets out of text.
	Concealer func(run string) func(string) string
	// Network and Peers, which lists the other live nodes, are nil for a node that has none.
	Network *peer.Network
	Peers   func() []string
}

// Cluster shows the whole cluster's figures on one node. It asks the nodes' stores, and never a worker.
type Cluster struct {
	Options
	mu     sync.Mutex
	cached map[query]*answers
}

// answers holds each node's latest snapshot, for when that node is lost. The store holds those with the totals.
type answers struct {
	used time.Time

	mu     sync.Mutex
	asked  time.Time
	byNode map[string]datedSnapshot
	merged snapshot
	silent []string
}

type datedSnapshot struct {
	snapshot
	At time.Time `json:"at"`
}

// NewCluster returns a Cluster, which begins to answer its peers.
func NewCluster(options Options) *Cluster {
	cl := &Cluster{Options: options}
	if cl.Network != nil {
		pageCall.Handle(cl.Network, func(_ context.Context, q query) (snapshot, error) { return cl.own(q), nil })
		cl.serveTotals()
	}
	return cl
}

func (cl *Cluster) own(q query) snapshot {
	p := cl.Store.answer(q, time.Now())
	if q.Store != "" {
		p.StateBytes = cl.StateBytes(q.Store)
	}
	return p
}

// ask returns the cluster's snapshot, which the caller must not change, and the run's nodes that have not answered.
func (cl *Cluster) ask(run fsm.Run, q query) (snapshot, []string) {
	q.Origin, q.Run = run.Origin, run.ID
	cl.mu.Lock()
	a := entry(&cl.cached, q)
	a.used = time.Now()
	cl.mu.Unlock()

	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.asked) < freshFor {
		return a.merged, a.silent
	}
	began := time.Now()
	byNode := cl.gather(q)
	if q.Window == "" {
		byNode = cl.Store.withCopies(q.Origin, cl.Self, byNode)
	} else {
		byNode = latestSnapshots(a.byNode, byNode)
		a.byNode = byNode
	}
	a.merged, a.silent, a.asked = snapshot{}, nil, time.Now()
	for _, p := range byNode {
		a.merged.merge(p.snapshot, a.asked.Sub(p.At))
	}
	if q.Window == "" {
		a.merged.resolveLags(run)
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

func latestSnapshots(earlier, later map[string]datedSnapshot) map[string]datedSnapshot {
	all := map[string]datedSnapshot{}
	maps.Copy(all, earlier)
	maps.Copy(all, later)
	return all
}

// gather belongs to no one request, since others wait for it too.
func (cl *Cluster) gather(q query) map[string]datedSnapshot {
	ctx, cancel := context.WithTimeout(context.Background(), answerLimit)
	defer cancel()
	snapshots := map[string]datedSnapshot{cl.Self: {cl.own(q), time.Now()}}
	if cl.Network == nil {
		return snapshots
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range cl.Peers() {
		asking.Go(func() {
			if p, err := pageCall.Call(ctx, cl.Network, node, q); err == nil {
				mu.Lock()
				defer mu.Unlock()
				snapshots[node] = datedSnapshot{p, time.Now()}
			}
		})
	}
	asking.Wait()
	return snapshots
}

func (cl *Cluster) askForTopology(state *fsm.State, run fsm.Run) (snapshot, []string) {
	return cl.ask(run, totalsOf(state, run))
}

func totalsOf(state *fsm.State, run fsm.Run) query {
	q := query{Origin: run.Origin, Run: run.ID}
	if run.Topology.Transactional() {
		q.Store = state.Kept[run.Topology.Name].Store
	}
	return q
}

// Refresh copies the other nodes' totals and forgets the runs that have ended. Call it now and then, with a current state.
func (cl *Cluster) Refresh(state *fsm.State) {
	cl.Store.Prune(state) // first, or a run could begin meanwhile and be counted twice
	if cl.Network != nil {
		cl.copyTotals(state)
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	maps.DeleteFunc(cl.cached, func(q query, a *answers) bool {
		return state.Runs[q.Run].ID == "" || q.Window != "" && time.Since(a.used) > unusedFor
	})
}
