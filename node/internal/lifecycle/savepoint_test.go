package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

func TestOnlyAutomaticSavepointsExpire(t *testing.T) {
	now := time.Now()
	state := &fsm.State{Runs: map[string]fsm.Run{"next": {Rewind: &fsm.Rewind{Savepoint: "in use"}}}, Savepoints: []fsm.Savepoint{
		{ID: "labelled", Name: "a"},
		{ID: "old", Name: "a", Expires: now.Add(-time.Second)},
		{ID: "in use", Name: "a", Expires: now.Add(-time.Second)},
		{ID: "given up", Name: "a", Pending: true, Time: now.Add(-time.Hour)},
		{ID: "being taken", Name: "a", Pending: true, Time: now},
		{ID: "soon", Name: "a", Expires: now.Add(time.Second)},
		{ID: "swap", Name: "b", Expires: now.Add(changeLife)},
	}}
	for i := range maxAutomatic {
		state.Savepoints = append(state.Savepoints, fsm.Savepoint{ID: fmt.Sprint(i), Name: "b", Expires: now.Add(time.Hour + time.Duration(i))})
	}
	if got := slices.Sorted(slices.Values(expired(state, now))); !slices.Equal(got, []string{"0", "given up", "old"}) {
		t.Errorf("got %q", got)
	}
}

func TestARewindSaysWhatBecomesOfEachSink(t *testing.T) {
	from := func(id string) []conf.Input { return []conf.Input{{From: id, Stream: conf.DefaultStream}} }
	counts := []conf.State{{Name: "n", Kind: conf.ValueState}}
	topology := &conf.Topology{Components: []conf.Component{
		{ID: "file", Kind: conf.Spout, Rewinds: true},
		{ID: "posts", Kind: conf.Spout},
		{ID: "count", Kind: conf.Bolt, Inputs: from("file"), States: counts},
		{ID: "keyed", Kind: conf.Bolt, Inputs: from("count"), Commits: true, Revisions: conf.Revisions{Takes: conf.Upserts}},
		{ID: "table", Kind: conf.Bolt, Inputs: from("count"), Commits: true},
		{ID: "hook", Kind: conf.Bolt, Inputs: from("file"), Repeats: true},
		{ID: "archive", Kind: conf.Bolt, Inputs: from("posts"), Commits: true},
		{ID: "totals", Kind: conf.Bolt, Inputs: from("file"), States: counts, Revisions: conf.Revisions{Gives: conf.Always}},
		{ID: "revised", Kind: conf.Bolt, Inputs: from("totals"), Commits: true, States: counts, Revisions: conf.Revisions{Takes: conf.Takes}},
		{ID: "own", Kind: conf.Bolt, Inputs: from("file")},
	}}
	p := fsm.Savepoint{Ledger: conf.Ledger{}.For(topology)}
	topology.Components = append(topology.Components, conf.Component{ID: "added", Kind: conf.Bolt, Inputs: from("file"), States: counts})
	want := map[string]string{
		"posts": "cannot go back", "keyed": "writes each key again", "table": "only appends", "hook": "only appends",
		"archive": "none of its input comes again", "own": "gets its input again", "added": "from empty", "revised": "stays for good",
	}
	effects := effectsOf(topology, fsm.Kept{}, p)
	for _, e := range effects {
		if want[e.Component] == "" || !strings.Contains(e.Effect, want[e.Component]) || e.Duplicates != (want[e.Component] == "only appends" || e.Component == "revised") {
			t.Errorf("got %+v", e)
		}
	}
	if len(effects) != len(want) {
		t.Errorf("got %+v", effects)
	}
}
