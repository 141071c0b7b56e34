package fsm

import (
	"reflect"
	"testing"

	"github.com/gale/gale/conf"
)

// untilTrial swaps a run that has state and positions for one that drops both.
func untilTrial(t *testing.T) (_ *history, before Kept) {
	exact := conf.Config{conf.KeyGuarantee: string(conf.ExactlyOnce)}
	bolt := conf.Component{ID: "b", Kind: conf.Bolt, Inputs: []conf.Input{{From: "s"}}, States: []conf.State{{Name: "total"}}}
	old, next := submit("old"), swap("new", "old")
	old.Run.Topology.Config, old.Run.Topology.Components = exact, append(old.Run.Topology.Components, bolt)
	next.Run.Topology.Config, next.Run.Topology.Components[0].ID = exact, "renamed"
	old.Run.Stamp, next.Run.Stamp = Stamp{Run: "old", Number: 1}, Stamp{Run: "new", Number: 2}
	next.Run.Trial, next.Run.DropsPositions, next.Run.DropsState = new(Trial), true, true

	h := &history{t, new(State)}
	h.do(old, assign("old", 0, 1), Activate{"old"}, save("old", 1, 3, "10"))
	h.do(h.commit("old", 1))
	before = h.Kept["t"]
	h.do(next, assign("new", 0, 2), Activate{"new"}, Stop{"old", true}, End{"old"})
	h.expectEmitting("new")
	return h, before
}

func (h *history) commit(run string, number uint64) Commit {
	return Commit{run, conf.Commit{Attempt: h.Runs[run].Attempt.ID, Number: number, Receipt: conf.Receipt{0: {Nodes: []string{"n"}, Pieces: 1}}}}
}

func TestAFailedTrialLeavesAllAsItWas(t *testing.T) {
	h, before := untilTrial(t)
	refused := h.commit("new", 2)
	h.refuses(refused, "on trial")
	h.refuses(swap("rival", "new"), "in the middle of a swap")
	h.do(BeginSavepoint{ID: "p", Name: "t", Store: before.Store})
	backedUp, _ := h.ForBackup("t").Named("t")
	if p, _ := h.Savepoint("p"); p.Stamp.Number != 1 || !reflect.DeepEqual(p.Positions, before.Positions) || backedUp.ID != "old" {
		t.Errorf("a savepoint and a backup have %+v and %+v", p, backedUp)
	}
	for range 2 {
		h.do(FailTrial{"new", "why"}, PassTrial{Run: "new"}, End{"new"}, End{"old"})
		h.expectEmitting("old")
	}
	h.refuses(refused, "attempt is over")
	h.refuses(save("old", 1, 99, "99"), "no longer runs")
	if v := h.History("t"); !reflect.DeepEqual(h.Kept["t"], before) || len(h.Runs) != 1 || v[1].Ran || v[1].Failure != "why" {
		t.Errorf("it ended as %+v", h.State)
	}
	h.do(h.commit("old", 2))
}

func TestOnlyAPassDropsState(t *testing.T) {
	h, before := untilTrial(t)
	if seen := h.LedgerOf(h.Runs["new"]); len(seen.Slots) > 0 || !reflect.DeepEqual(h.Kept["t"].Ledger, before.Ledger) {
		t.Errorf("on trial it sees %+v, and %+v is kept", seen, h.Kept["t"].Ledger)
	}
	h.do(PassTrial{Run: "new"}, FailTrial{Run: "new"}, h.commit("new", 2))
	h.expectEmitting("new")
	if kept := h.Kept["t"]; len(kept.Ledger.Slots)+len(kept.Positions) > 0 || len(h.Runs) != 1 || !h.History("t")[1].Ran {
		t.Errorf("it ended as %+v", h.State)
	}
}

func TestAKillAtAnyStepOfATrialKeepsTheOldState(t *testing.T) {
	steps := []Command{FailTrial{"new", "why"}, End{"new"}}
	for step := range len(steps) + 1 {
		h, before := untilTrial(t)
		h.do(steps[:step]...)
		h.do(Kill{Origin: "old"})
		for _, late := range append(steps[step:], PassTrial{Run: "new"}, Stop{Run: "old"}, Stop{Run: "new"}, End{"new"}, End{"old"}) {
			h.do(late)
			h.expectEmitting()
		}
		if len(h.Runs) > 0 || !reflect.DeepEqual(h.Kept["t"], before) {
			t.Errorf("a kill at step %d left %+v", step, h.State)
		}
	}
}
