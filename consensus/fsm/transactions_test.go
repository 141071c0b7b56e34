package fsm

import (
	"errors"
	"slices"
	"testing"

	"github.com/gale/gale/conf"
)

func TestAShardIsHeldOnlyByNodesWithEveryCommit(t *testing.T) {
	topology := conf.Topology{Name: "t", Config: conf.Config{conf.KeyGuarantee: "exactly-once"}}
	s := &State{Runs: map[string]Run{"r": {ID: "r", Topology: topology, Phase: Active, Attempt: Attempt{ID: 1}}}, Kept: map[string]Kept{"t": {Store: "s"}}}
	apply := func(c Command) error {
		next := *s
		next.Index++
		err := c.apply(&next)
		if err == nil {
			s = &next
		}
		return err
	}
	commit := func(number uint64, nodes ...string) Commit {
		return Commit{"r", conf.Commit{Attempt: 1, Number: number, Receipt: conf.Receipt{0: {Nodes: nodes, Pieces: 1}}, Positions: map[string]conf.Positions{"spout": {"p": {byte(number)}}}}}
	}
	for i, step := range []struct {
		command Command
		refused bool
		holders []string
	}{
		{command: commit(1, "a", "b"), holders: []string{"a", "b"}},
		{command: commit(2, "a"), holders: []string{"a"}},
		{command: commit(1, "a", "b"), holders: []string{"a"}},
		{command: commit(3, "b"), refused: true, holders: []string{"a"}},
		{command: Place{"s", map[int][]string{0: {"b", "c"}}}, holders: []string{"a"}},
		{command: commit(3, "a", "b"), holders: []string{"a"}},
		{command: Joined{"s", 0, "c", 2}, holders: []string{"a"}},
		{command: Joined{"s", 0, "b", 2}, holders: []string{"a", "b"}},
		{command: Joined{"s", 0, "c", 3}, holders: []string{"a", "b", "c"}},
		{command: Place{"s", map[int][]string{0: {"b"}}}, holders: []string{"a", "b", "c"}},
		{command: Place{"s", map[int][]string{0: {"b", "c"}}}, holders: []string{"b", "c"}},
		{command: Disown{"s", 0, "b"}, holders: []string{"c"}},
		{command: Disown{"s", 0, "c"}, holders: []string{"c"}},
	} {
		err := apply(step.command)
		if got := s.Kept["t"].Ledger.Shards[0].Holders; (err != nil) != step.refused || !slices.Equal(got, step.holders) {
			t.Fatalf("step %d: %v hold it, want %v: %v", i, got, step.holders, err)
		}
	}
	for range 2 {
		_ = apply(RollBack{Run: "r", Attempt: 1})
	}
	if err := apply(commit(4, "c")); !errors.Is(err, ErrAttemptOver) || s.Runs["r"].Attempt.RollBacks != 1 || s.Runs["r"].Attempt.Base != 3 || s.Kept["t"].Positions["spout"]["p"][0] != 3 {
		t.Errorf("after a rollback: %v, %+v, %+v", err, s.Runs["r"].Attempt, s.Kept["t"].Positions)
	}
}
