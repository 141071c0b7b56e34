package shards

import (
	"slices"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

func TestTheOldestSavepointsGoUntilTheRestFit(t *testing.T) {
	const gib = 1 << 30
	live, shared := file{1, 4, 50 * gib}, file{2, 2, 2 * gib}
	// Without the first, nothing of shared is freed. The live state has a link to the largest file.
	folders := [][]file{{live, shared, {3, 1, gib}}, {live, shared}, {live, {4, 1, gib}}}
	for free, want := range map[int64]int{12 * gib: 0, 11 * gib: 1, 8 * gib: 1, 7 * gib: 2, 0: 2, -1: 3} {
		if got := excess(folders, free+spareRoom); got != want {
			t.Errorf("with %d bytes to spare, %d go, want %d", free, got, want)
		}
	}
}

func TestJustEnoughNodesCopyASavepoint(t *testing.T) {
	p := fsm.Savepoint{Store: "s", Ledger: conf.Ledger{Shards: map[int]conf.Shard{
		0: {Holders: []string{"a", "b"}}, 1: {Holders: []string{"a", "dead"}}, 2: {Holders: []string{"drained", "dead"}}, 3: {Holders: []string{"dead"}},
	}}}
	usable := []string{"a", "b", "c", "d"}
	var copied []int
	for _, node := range usable {
		copied = append(copied, lacking(new(fsm.State), p, node, usable, append(usable, "drained"))...)
	}
	if slices.Sort(copied); !slices.Equal(copied, []int{1, 2, 2}) {
		t.Errorf("the shards %v are copied", copied)
	}
}
