package main

import (
	"context"
	"errors"
	"flag"
	"io"

	"github.com/gale/gale/exec/multilang"
	"github.com/gale/gale/exec/topology"
)

var (
	badEvery  = flag.Int64("bad-every", 0, "make one line in that many fail in split")
	acked     = flag.Bool("acked", false, "run the failures job under the acker")
	withState = flag.Bool("with-state", false, "have split count each user's lines in managed state")
)

const (
	users = 1009
	// badText is what split fails on, here and in the scripts.
	badText = "!"
)

var errBadLine = errors.New("it is a bad line")

type userLine struct {
	User int64
	Text string
}

// failingWordCount is the word count with bad lines among those of the corpus.
func failingWordCount() *topology.Topology {
	t := topology.New("failures")
	text := topology.AddSpout(t, "lines", 1, func() *mixedLines {
		s := &mixedLines{lines: lines{clock: newClock()}}
		s.rewinding.at = &s.next
		return s
	})
	if words := addFailingSplit(t, text.Stream).Fields("word"); *acked {
		topology.AddBolt(t, "count", *tasks, newCounter, words)
	} else {
		topology.AddBolt(t, "count", *tasks, func() *managedCounter { return new(managedCounter) }, words).Keeps(counts)
	}
	return t
}

func addFailingSplit(t *topology.Topology, text topology.Stream[userLine]) topology.Stream[word] {
	command, tuples := multilang.Command{Args: []string{*python, *script}}, topology.As[topology.Tuple](text)
	switch {
	case *script != "" && *withState:
		command.Args = append(command.Args, "state")
		return topology.As[word](multilang.AddStatefulBolt(t, "split", *tasks, command, 0, tuples.Fields("user")).Outputs("word"))
	case *script != "":
		return topology.As[word](multilang.AddBolt(t, "split", *tasks, command, tuples.Shuffle()).Outputs("word"))
	case *withState:
		return topology.AddFunc(t, "split", *tasks, func(in userLine, out *topology.Out[word]) error {
			*counts.Edit(out)++
			return failingSplit(in, out)
		}, text.Fields("user")).Keeps(counts).Stream
	}
	return topology.AddFunc(t, "split", *tasks, failingSplit, text.Shuffle()).Stream
}

func failingSplit(in userLine, out *topology.Out[word]) error {
	if in.Text == badText {
		return errBadLine
	}
	return split(line{in.Text}, out)
}

// mixedLines replays its bad lines. Any other that fails makes the answer wrong.
type mixedLines struct {
	lines
	rewinding
	replays []uint64
}

func isBad(n int64) bool { return *badEvery > 0 && (n+1)%*badEvery == 0 }

func (s *mixedLines) Next(_ context.Context, out *topology.SpoutOut[userLine]) error {
	switch last := len(s.replays) - 1; {
	case last >= 0:
		out.Emit(s.replays[last], userLine{int64(s.replays[last] % users), badText})
		s.replays = s.replays[:last]
	case s.due():
		text := badText
		if !isBad(s.next) {
			text = s.take()
		}
		out.Emit(uint64(s.next), userLine{s.next % users, text})
		s.next++
	case s.ended:
		return io.EOF
	}
	return nil
}

func (s *mixedLines) Fail(id uint64) {
	if isBad(int64(id)) {
		s.replays = append(s.replays, id)
	} else {
		s.clock.Fail(id)
	}
}
