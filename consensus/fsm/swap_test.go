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

// withSink returns a topology in service with the committer "sink", and a swap to one in which a bolt that is no committer has an id.
func withSink(t *testing.T, successor string) (*history, Swap) {
	h, old, next := &history{t, new(State)}, submit("old"), swap("new", "old")
	old.Run.Topology.Components = append(old.Run.Topology.Components, conf.Component{ID: "sink", Kind: conf.Bolt, Commits: true, Finishes: true})
	next.Run.Topology.Components = append(next.Run.Topology.Components, conf.Component{ID: successor, Kind: conf.Bolt, Finishes: true})
	next.Run.ChecksOwed = true
	h.do(old, assign("old", 0, 1), Activate{"old"})
	return h, next
}

func (h *history) owing(number uint64, ids ...string) Commit {
	return Commit{"old", conf.Commit{Attempt: h.Runs["old"].Attempt.ID, Number: number, Owing: ids}}
}

func TestASwapIsCalledOffWhileOutputIsOwedThatItWouldDrop(t *testing.T) {
	for _, c := range []struct {
		successor      string
		may, pays      bool
		emits, failure string
	}{
		{"other", false, false, "old", "--drop-state"}, {"other", true, false, "new", ""}, {"other", false, true, "new", ""},
		{"sink", true, false, "old", "another id"}, {"sink", false, true, "new", ""},
	} {
		h, next := withSink(t, c.successor)
		next.Run.DropsState = c.may
		h.do(next, assign("new", 0, 2), Activate{"new"}, h.owing(1, "sink"))
		if c.pays {
			h.do(h.owing(2))
		}
		h.do(Stop{Run: "old"}, Stop{Run: "old"}, End{"old"}, End{"new"})
		h.expectEmitting(c.emits)
		if ending, _ := h.Ending("new"); len(h.Runs) != 1 || !strings.Contains(ending.Failure, c.failure) {
			t.Errorf("%+v ended as %+v", c, h.State)
		}
	}
}

func TestAStoppingRunCommitsNothingThatItsSuccessorWouldDrop(t *testing.T) {
	h, next := withSink(t, "other")
	h.do(next, assign("new", 0, 2), Activate{"new"}, Stop{Run: "old"})
	h.refuses(h.owing(1, "sink"), string(ErrAttemptOver))
	h.do(h.owing(1), End{"old"})
	h.expectEmitting("new")
}

func TestAKillEndsARunThatOwesOutput(t *testing.T) {
	h, next := withSink(t, "other")
	h.do(next, assign("new", 0, 2), Activate{"new"}, h.owing(1, "sink"), Kill{Origin: "old"}, Stop{Run: "old"}, End{"old"}, End{"new"})
	if len(h.Runs) > 0 {
		t.Errorf("it left %+v", h.Runs)
	}
}

func TestASwapThatWasLoggedWithoutTheCheckReplaysAsItDid(t *testing.T) {
	h, next := withSink(t, "other")
	next.Run.ChecksOwed = false
	h.do(next, assign("new", 0, 2), Activate{"new"}, h.owing(1, "sink"), Stop{Run: "old"}, End{"old"}, End{"new"})
	if len(h.Runs) > 0 || len(h.Kept["t"].Ledger.Owing) != 1 {
		t.Errorf("it ended as %+v", h.State)
	}
}
