package figures

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
	"github.com/gale/gale/transport/peer"
)

func TestARefreshCopiesJustWhatEachPeerHasCounted(t *testing.T) {
	token, addresses, clusters := transport.NewToken(), map[string]string{}, map[string]*Cluster{}
	state, peers := &fsm.State{Runs: map[string]fsm.Run{}}, []string{"b", "c"}
	for i, node := range []string{"a", "b", "c"} {
		endpoint, err := transport.Listen("127.0.0.1:0", token, node)
		if err == nil {
			err = endpoint.SetCluster("test")
		}
		if err != nil {
			t.Fatal(err)
		}
		defer endpoint.Close()
		addresses[node] = endpoint.Addr().String()
		network := peer.New(endpoint, transport.Calls, func(node string) (string, bool) { return addresses[node], true })
		defer network.Close()
		clusters[node] = NewCluster(Options{Self: node, Store: NewStore(), Network: network, Peers: func() []string { return peers }})

		run := fsm.Run{ID: "on " + node, Origin: "on " + node}
		state.Runs[run.ID] = run
		var tally stats.Tally
		tally.Count(stats.Emitted, float64(10+i))
		report := stats.Report{Measures: []stats.Measure{{}, {Task: 1, Component: "s", Tally: tally}}}
		clusters[node].Store.Record(run, node, &report, nil, time.Now())
	}
	a := clusters["a"]
	a.Refresh(state)
	peers = nil
	for i, node := range []string{"b", "c"} {
		run := state.Runs["on "+node]
		if from := slices.Sorted(maps.Keys(a.Store.topologies[run.Origin].Copies)); !slices.Equal(from, []string{node}) {
			t.Errorf("the run %s has copies from %v", run.ID, from)
		}
		if merged, _ := a.askForTopology(state, run); merged.Components["s"].in(api.AllTime).Sums[stats.Emitted] != float64(11+i) {
			t.Errorf("without its node, the run %s has %+v", run.ID, merged)
		}
	}
}
