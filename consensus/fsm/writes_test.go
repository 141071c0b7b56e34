package fsm

import (
	"errors"
	"testing"

	"github.com/gale/gale/conf"
)

func TestAWriteCommitsOnlyOnWhatItWasPlannedFrom(t *testing.T) {
	workers := []conf.Worker{{ID: 1, Executors: []conf.Executor{{First: 1, Count: 2}}}}
	s := &State{Runs: map[string]Run{"r": {ID: "r", Assignment: conf.Assignment{Workers: workers}}}, Kept: map[string]Kept{"t": {Store: "s"}}}
	write := func(attempt, number uint64, authors ...Author) Write {
		return Write{Store: "s", State: "s", Attempt: attempt, Number: number, Receipt: conf.Receipt{0: {Nodes: []string{"a"}, Pieces: 1}}, Authors: authors}
	}
	rewound := write(7, 3)
	rewound.State = "earlier"
	for i, step := range []struct {
		write  Write
		err    error
		pieces uint64
	}{
		{write(7, 1, Author{"r", 1, 1, 0}), nil, 1},
		{write(7, 1, Author{"r", 1, 1, 0}), nil, 1},
		{write(8, 1), ErrWriteRaced, 1},
		{write(8, 3), ErrWriteRaced, 1},
		{write(8, 2, Author{"r", 1, 1, 0}), ErrWriteRaced, 1},
		{write(8, 2, Author{"r", 1, 3, 9}), ErrWriteRaced, 1},
		{write(8, 2, Author{"r", 2, 1, 9}), ErrWriteRaced, 1},
		{write(8, 2, Author{"r", 1, 1, 1}, Author{"r", 1, 2, 0}), nil, 2},
		{rewound, ErrReplaced, 2},
	} {
		var err error
		s, err = s.Next(s.Index+1, step.write)
		if got := s.Kept["t"].Ledger.Shards[0].Pieces; !errors.Is(err, step.err) || got != step.pieces {
			t.Fatalf("step %d: the shard has %d pieces, want %d: %v", i, got, step.pieces, err)
		}
	}
}
