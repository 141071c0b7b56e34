package fsm

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
)

func swap(run, replaces string) Swap {
	next := submit(run).Run
	next.Replaces, next.Wait = replaces, time.Second
	return Swap{next}
}

func inService(t *testing.T) *history {
	h := &history{t, new(State)}
	h.do(submit("old"), assign("old", 0, 1), Activate{"old"}, save("old", 1, 3, "10"))
	return h
}

func wholeSwap() []Command {
	return []Command{swap("new", "old"), assign("new", 0, 2), Activate{"new"}, Stop{"old", true}, save("old", 1, 4, "20"), End{"old"}}
}

func (h *history) expectEmitting(want ...string) {
	h.t.Helper()
	var got []string
	for id, run := range h.Runs {
		if run.Emits() {
			got = append(got, id)
		}
	}
	if !slices.Equal(got, want) {
		h.t.Fatalf("%v emit, want %v", got, want)
	}
}

func TestASwapHandsOverInOneStep(t *testing.T) {
	h, commands := inService(t), wholeSwap()
	for i, emitting := range [][]string{{"old"}, {"old"}, nil, nil, nil, {"new"}} {
		h.do(commands[i])
		h.expectEmitting(emitting...)
		for _, repeat := range commands[:i+1] {
			if again, _ := h.Next(h.Index, repeat); h.snapshot(again) != h.snapshot(h.State) {
				t.Errorf("%T after %T changed the state", repeat, commands[i])
			}
		}
	}
	h.refuses(save("old", 1, 99, "99"), "no longer runs")
	if run, _ := h.Named("t"); run.ID != "new" || h.position() != "20" {
		t.Errorf("it ended as %+v", h.State)
	}
}

func TestAKillAtAnyStepOfASwapLeavesNothing(t *testing.T) {
	for step := range len(wholeSwap()) + 1 {
		h := inService(t)
		h.do(wholeSwap()[:step]...)
		h.do(Kill{Origin: "old"})
		for _, late := range append(wholeSwap()[step:], Stop{Run: "old"}, End{"old"}, Stop{Run: "new"}, End{"new"}) {
			_ = h.try(late) // some are refused
			h.expectEmitting()
		}
		if len(h.Runs) > 0 {
			t.Errorf("a kill at step %d left %+v", step, h.Runs)
		}
	}
}

func TestAVersionThatFailsLeavesTheOldOneAlone(t *testing.T) {
	h := inService(t)
	h.do(swap("new", "old"), assign("new", 0, 2))
	h.refuses(swap("rival", "old"), "in the middle of a swap")
	h.refuses(save("new", 2, 99, "0"), "not taken over")
	for _, command := range []Command{Abandon{"new", "why"}, Activate{"new"}, End{"new"}, swap("again", "old")} {
		h.do(command)
		h.expectEmitting("old")
	}
}

func TestASwapDropsPositionsOnlyWhenToldTo(t *testing.T) {
	renamed := swap("new", "old")
	renamed.Run.Topology.Components[0].ID = "renamed"

	h := &history{t, new(State)}
	h.do(submit("old"), assign("old", 0, 1), Activate{"old"}, renamed, save("old", 1, 3, "10"), Activate{"new"}, End{"new"})
	h.expectEmitting("old")

	h = inService(t)
	h.refuses(renamed, "--drop-positions")
	renamed.Run.DropsPositions = true
	h.do(renamed, Activate{"new"}, Stop{Run: "old"}, End{"old"})
	if h.expectEmitting("new"); h.position() != "" {
		t.Errorf("the position %q is left", h.position())
	}
}

func TestDeactivationOutlastsASwapAndLateRepeats(t *testing.T) {
	h := inService(t)
	h.do(wholeSwap()[:3]...)
	deactivate := SetActive{Origin: "old", Seen: h.Index}
	h.do(deactivate, deactivate)
	h.do(wholeSwap()[3:]...)
	h.expectEmitting()
	h.do(SetActive{Origin: "old", Active: true, Seen: h.Index})
	h.refuses(deactivate, "same moment")
	h.expectEmitting("new")
	h.do(Kill{Origin: "old"})
	h.refuses(SetActive{Origin: "old", Active: true, Seen: h.Index}, "killed")
}

func TestASwapDropsNoCommittedOutputUnlessItMay(t *testing.T) {
	for _, may := range []bool{false, true} {
		h, next := inService(t), swap("new", "old")
		next.Run.DropsState = may
		h.do(next, assign("new", 0, 2), Activate{"new"}, Commit{"old", conf.Commit{Number: 1, Owing: []string{"sink"}}}, Stop{Run: "old"}, End{"old"})
		if may {
			h.expectEmitting("new")
			continue
		}
		h.expectEmitting()
		h.do(End{"new"})
		if ending, _ := h.Ending("new"); !strings.Contains(ending.Failure, "--drop-state") || len(h.Kept["t"].Ledger.Owing) != 1 {
			t.Errorf("it ended as %+v", h.State)
		}
	}
}
