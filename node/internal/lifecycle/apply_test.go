package lifecycle

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

func sampleVersion(edits ...func(*api.Version)) api.Version {
	v := api.Version{
		Programs: map[string]string{"linux/amd64": "a", "linux/arm64": "b"}, Archive: "c", Source: &conf.Source{File: "t.yaml", Values: map[string]string{"pw": "hunter2"}},
		Topology: conf.Topology{Name: "t", Config: conf.Config{conf.KeyWorkers: json.Number("2"), "password": "hunter2"}, Components: []conf.Component{
			{ID: "in", Kind: conf.Spout, Parallelism: 1, LocalPaths: []conf.LocalPath{{Path: "f"}}},
			{ID: "count", Kind: conf.Bolt, Parallelism: 2, Inputs: []conf.Input{{From: "in"}}, States: []conf.State{{Name: "n", Kind: conf.ValueState}}},
		}},
	}
	for _, edit := range edits {
		edit(&v)
	}
	return v
}

// sampleRunning is the sample once it has been pinned, and rebalanced to 3 workers and 5 executors.
func sampleRunning(t *testing.T) deployment {
	d := deployment{Version: sampleVersion(), declared: declaredBy(sampleVersion().Topology)}
	d.Topology.Components[0].On.Node = "home"
	var err error
	if d.Topology, err = rebalanced(d.Topology, api.RebalanceOptions{Workers: 3, Executors: map[string]int{"count": 5}}); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestWhatCountsAsAChange(t *testing.T) {
	running := sampleRunning(t).asDeclared()
	for want, edit := range map[string]func(*api.Version){
		"": func(v *api.Version) {
			slices.Reverse(v.Topology.Components)
			delete(v.Programs, "linux/arm64")
		},
		"The program changes.":                         func(v *api.Version) { v.Programs["darwin/arm64"] = "d" },
		"The program's arguments change.":              func(v *api.Version) { v.Args = []string{"hunter3"} },
		"The uploaded files change.":                   func(v *api.Version) { v.Archive = "d" },
		"The value of ${pw} changes.":                  func(v *api.Version) { v.Source.Values["pw"] = "hunter3" },
		"Config password changes.":                     func(v *api.Version) { v.Topology.Config["password"] = json.Number("1234") },
		"Config topology.workers changes from 2 to 3.": func(v *api.Version) { v.Topology.Config[conf.KeyWorkers] = json.Number("3") },
		`In "count", parallelism changes from 2 to 5.`: func(v *api.Version) { v.Topology.Components[1].Parallelism = 5 },
		`In "count", the declaration changes.`:         func(v *api.Version) { v.Topology.Components[1].Stateless = true },
		`The bolt "count" is removed.`:                 func(v *api.Version) { v.Topology.Components = v.Topology.Components[:1] },
	} {
		next, got := sampleVersion(edit), ""
		if !alreadyRuns(running, next) {
			got = strings.Join(changes(contents{Version: running}, contents{Version: next}), " ")
		}
		if got != want || want != "" && hashOf(running, "key") == hashOf(next, "key") {
			t.Errorf("got %q, want %q and another hash", got, want)
		}
	}
	if hashOf(running, "key") != hashOf(sampleVersion(), "key") || hashOf(running, "key") == hashOf(running, "other") {
		t.Error("the hash must depend on the key, and not on a rebalance")
	}
}

func TestAnOlderGalesPinIsNoChange(t *testing.T) {
	v := sampleVersion(func(v *api.Version) { v.Topology.Components[0].On.Node = "home" })
	stored := unsealed(fsm.Secrets{Topology: v.Topology, Source: v.Source}, fsm.Code{Programs: v.Programs, Archive: v.Archive}, "home", fsm.Stamp{})
	if !alreadyRuns(stored.asDeclared(), sampleVersion()) {
		t.Errorf("it opens as %+v", stored.asDeclared())
	}
}

func TestWhatWasSetByHandIsKeptUnlessItsOwnValueChanges(t *testing.T) {
	for _, c := range []struct {
		edit                 func(*api.Version)
		workers, parallelism int
		note                 string
	}{
		{func(*api.Version) {}, 3, 5, "set to 5 by hand, which is kept"},
		{func(v *api.Version) { v.Topology.Components[1].Parallelism = 4 }, 3, 4, "own value changes from 2 to 4"},
		{func(v *api.Version) { v.Topology.Config[conf.KeyWorkers] = 1 }, 1, 5, "own value changes from 2 to 1"},
		{func(v *api.Version) { v.Topology.Config[conf.KeyMaxParallelism] = 4 }, 3, 2, conf.KeyMaxParallelism},
	} {
		got, notes := keepByHand(sampleRunning(t), sampleVersion(c.edit).Topology)
		if got.Settings().Workers != c.workers || got.Component("count").Parallelism != c.parallelism || len(notes) != 2 || !strings.Contains(strings.Join(notes, " "), c.note) {
			t.Errorf("for %q got %+v and %q", c.note, got, notes)
		}
	}
}

func TestWhatBecomesOfStateAndMemory(t *testing.T) {
	old, renamed := sampleVersion().Topology, sampleVersion().Topology
	renamed.Components[0].ID, renamed.Components[1].ID = "in2", "sum"
	kept := fsm.Kept{Ledger: conf.Ledger{Shards: map[int]conf.Shard{0: {}}}.For(&old), Positions: map[string]conf.Positions{"in": {"p": nil}}}
	for want, next := range map[string]*conf.Topology{
		`The state of "count" is kept. The positions of "in" are kept.`:                                             &old,
		`The state of "count" is dropped. The state of "sum" starts from empty. The positions of "in" are dropped.`: &renamed,
	} {
		if got := strings.Join(stateNotes(kept, &old, next), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if lost, stays := memoryFates(kept.Ledger, &old, &old); !slices.Equal(lost, []string{"in"}) || !slices.Equal(stays, []string{"count"}) {
		t.Errorf("%q lose their memory, and %q keep their state", lost, stays)
	}
}
