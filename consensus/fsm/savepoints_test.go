package fsm

import (
	"reflect"
	"slices"
	"testing"

	"github.com/gale/gale/conf"
)

// saved has a run with a savepoint at position 10 and transaction 3, which has gone on to position 20 and transaction 7.
func saved(t *testing.T) (h *history, name string, rewind Rewind) {
	h = inService(t)
	name = h.Runs["old"].Topology.Name
	commit := func(number uint64) {
		kept := h.Kept[name]
		kept.Ledger, _ = kept.Ledger.Committed(conf.Commit{Attempt: 1, Number: number, Receipt: conf.Receipt{0: {Nodes: []string{"a", "b"}, Pieces: 1}}, Owing: []string{"sink"}})
		h.Kept = with(h.Kept, name, kept)
	}
	commit(3)
	h.do(BeginSavepoint{ID: "p", Name: name, Store: "old", Label: "first"}, FinishSavepoint{"p", map[int][]string{0: {"a", "b"}}}, save("old", 1, h.Index+2, "20"))
	commit(7)
	return h, name, Rewind{Savepoint: "p", From: "old", To: "rewound", Holders: map[int][]string{0: {"b", "c"}}}
}

func TestARewindChangesNothingUntilItsRunTakesOver(t *testing.T) {
	for _, drained := range []bool{true, false} {
		h, name, rewind := saved(t)
		before, start := h.Kept[name], swap("new", "old")
		start.Run.Rewind, start.Run.ChecksOwed = &rewind, true
		for _, command := range []Command{start, assign("new", 0, 2), Activate{"new"}, Stop{"old", drained}} {
			if h.do(command); !reflect.DeepEqual(h.Kept[name], before) {
				t.Fatalf("%T changed what is kept", command)
			}
			if h.try(DeleteSavepoint{"p"}) == nil {
				t.Fatalf("the savepoint was deleted after %T", command)
			}
		}
		h.do(End{"old"}, start, End{"old"})
		kept, want := h.Kept[name], conf.Shard{Version: conf.Version{Number: 3, Pieces: 1}, Holders: []string{"b", "c"}}
		if !reflect.DeepEqual(kept.Positions, h.Savepoints[0].Positions) || reflect.DeepEqual(kept.Positions, before.Positions) ||
			!reflect.DeepEqual(kept.Ledger.Shards[0], want) || kept.Store != "rewound" || kept.Ledger.Number != 7 || kept.RejectStore() != "old" {
			t.Errorf("kept is %+v", kept)
		}
		if same := kept.MarkID() == before.MarkID(); same != drained {
			t.Errorf("with drained %v the marks go by %q", drained, kept.MarkID())
		}
		h.do(DeleteSavepoint{"p"})
	}
}

func TestALateRewindDoesNotUndoWhatCameAfter(t *testing.T) {
	h, name, rewind := saved(t)
	if h.try(rewind) == nil {
		t.Fatal("a running topology was rewound under its workers")
	}
	h.do(Kill{Origin: "old"}, Stop{"old", true}, End{"old"}, rewind, rewind)
	h.do(Rewind{Savepoint: "p", From: "rewound", To: "again"})
	if h.try(rewind) == nil || h.Kept[name].Store != "again" {
		t.Errorf("the store is %q", h.Kept[name].Store)
	}
	if h.do(Purge{name, "again"}); len(h.Savepoints) > 0 {
		t.Errorf("a purge left %+v", h.Savepoints)
	}
}

func TestASavepointsHoldersGiveWayOnlyToEnoughOthers(t *testing.T) {
	h, _, _ := saved(t)
	for _, step := range []struct {
		command Command
		want    []string
	}{
		{HoldSavepoint{"p", 0, "c", []string{"a", "b"}}, []string{"a", "b", "c"}},
		{HoldSavepoint{"p", 0, "d", []string{"a", "b"}}, []string{"c", "d"}},
		{FinishSavepoint{"p", map[int][]string{0: {"a", "b"}}}, []string{"c", "d"}},
		{LoseSavepoint{"p", "c"}, []string{"d"}},
		{LoseSavepoint{"p", "d"}, nil},
	} {
		h.do(step.command)
		p := h.Savepoints[0]
		if got := p.Ledger.Shards[0].Holders; !slices.Equal(got, step.want) || h.Lost(p) != (step.want == nil) {
			t.Fatalf("after %+v the holders are %v", step.command, got)
		}
		if only := len(h.SavedOnlyOn("d", func(string) bool { return true })) > 0; only != (len(step.want) == 1) {
			t.Errorf("with the holders %v, that it is only on d is %v", step.want, only)
		}
	}
}
