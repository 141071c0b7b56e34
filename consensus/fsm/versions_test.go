package fsm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// newVersion is a swap to a version whose hash and code are its run's id. The state must put its number right.
func newVersion(run, replaces string) Swap {
	c := swap(run, replaces)
	c.Run.Stamp, c.Run.Code.Archive = Stamp{Run: run, Number: 1, Hash: run}, run
	return c
}

func (h *history) swapWhole(c Swap) {
	h.t.Helper()
	h.do(c, c, Activate{c.Run.ID}, Stop{c.Run.Replaces, true}, End{c.Run.Replaces}, c)
}

func (h *history) expectVersions(want string) {
	h.t.Helper()
	var got []string
	for _, v := range h.History("t") {
		got = append(got, fmt.Sprint(v.Number, map[bool]string{true: "+", false: "-"}[v.Ran], v.Failure))
	}
	if strings.Join(got, " ") != want {
		h.t.Fatalf("the history is %q, want %q", got, want)
	}
}

func TestAnOlderGalesTopologyIsVersionOneWhateverItsLogHolds(t *testing.T) {
	h := inService(t)
	h.do(wholeSwap()...)
	h.expectVersions("1+")
	before := h.State

	rebalance := swap("spread", "new")
	rebalance.Run.Stamp = h.StampOf(h.Runs["new"])
	h.swapWhole(rebalance)
	h.expectVersions("1+")
	h.swapWhole(newVersion("second", "spread"))
	h.expectVersions("1+ 2+")

	h.State = before
	h.do(Kill{Origin: "old", KeepsVersion: true}, Stop{"new", true}, End{"new"})
	h.expectVersions("1+")
	h.do(Purge{Name: "t", Store: "old"})
	h.expectVersions("")
}

func TestFailuresDoNotCrowdOutTheWayBack(t *testing.T) {
	h := inService(t)
	h.swapWhole(newVersion("a", "old"))
	h.swapWhole(newVersion("b", "a"))
	for i := 4; i <= 15; i++ {
		id := fmt.Sprint(i)
		h.do(newVersion(id, "b"), Abandon{id, "x"}, End{id})
	}
	h.expectVersions("2+ 3+ 8-x 9-x 10-x 11-x 12-x 13-x 14-x 15-x")
	if latest, previous := RollbackTargets(h.History("t")); latest.Run != "b" || previous.Run != "a" {
		t.Errorf("a rollback goes from %q to %q", latest.Run, previous.Run)
	}
	blobs := h.Blobs()
	if got := slices.Sorted(maps.Keys(blobs)); strings.Join(got, " ") != "10 11 12 13 14 15 8 9 a b" || blobs["a"] || !blobs["b"] {
		t.Errorf("the code to keep is %v", blobs)
	}
}

func TestARollbackPassesOverTheSameVersion(t *testing.T) {
	ran := func(number int, hash string) Version {
		return Version{Stamp: Stamp{Number: number, Hash: hash}, Ran: true}
	}
	if latest, previous := RollbackTargets([]Version{ran(1, "a"), ran(2, "b"), ran(3, "b")}); latest.Number != 3 || previous.Number != 1 {
		t.Errorf("it goes from %d to %d", latest.Number, previous.Number)
	}
}
