package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/multilang"
	"github.com/gale/gale/exec/topology"
)

type (
	line struct{ Text string }
	word struct{ Word string }
	sink = topology.Out[topology.None]
)

func wordCount() *topology.Topology {
	t := topology.New("wordcount")
	text := topology.AddSpout(t, "lines", 1, func() *lines { return &lines{clock: newClock()} })
	var words topology.Stream[word]
	if *script == "" {
		words = topology.AddFunc(t, "split", *tasks, split, text.Shuffle()).Stream
	} else {
		command := multilang.Command{Args: []string{*python, *script}}
		words = topology.As[word](multilang.AddBolt(t, "split", *tasks, command, topology.As[topology.Tuple](text).Shuffle()).Outputs("word"))
	}
	topology.AddBolt(t, "count", *tasks, newCounter, words.Grouped(cmp.Or(conf.Grouping(*grouping), conf.Fields), "word"))
	if *held > 0 {
		topology.AddBolt(t, "hold", 1, func() *holder { return &holder{ring: make([]topology.Held, *held)} }, text.Shuffle()).
			TickEvery(250 * time.Millisecond)
	}
	return t
}

type lines struct {
	clock
	text []string
	at   int
}

func (s *lines) Open(*topology.Task) (err error) {
	s.text, err = readCorpus()
	return err
}

func (s *lines) take() string {
	text := s.text[s.at]
	if s.at++; s.at == len(s.text) {
		s.at = 0
	}
	return text
}

func (s *lines) Next(_ context.Context, out *topology.SpoutOut[line]) error {
	if s.due() {
		out.Emit(uint64(s.next), line{s.take()})
		s.next++
	} else if s.ended {
		return io.EOF
	}
	return nil
}

func split(in line, out *topology.Out[word]) error {
	for w := range strings.SplitSeq(in.Text, " ") {
		out.Emit(word{w})
	}
	return nil
}

type counter struct {
	tally
	counts map[string]*int64
}

func newCounter() *counter { return &counter{counts: map[string]*int64{}} }

func (c *counter) Process(in word, _ *sink) error {
	n := c.counts[in.Word]
	if n == nil {
		n = c.admit(in.Word)
	}
	*n++
	return nil
}

func (c *counter) admit(word string) *int64 {
	if len(c.counts) == 0 {
		c.First = time.Now().UnixNano()
	}
	n := new(int64)
	c.counts[strings.Clone(word)] = n
	return n
}

func (c *counter) Flush(reason topology.FlushReason, _ *sink) error {
	if reason != topology.FlushEnded {
		return nil
	}
	counts := map[string]int64{}
	for word, n := range c.counts {
		counts[word] = *n
	}
	return c.write(counts)
}

// holder keeps the latest lines unacked, until its input stops.
type holder struct {
	ring []topology.Held
	at   int
	fed  bool
}

func (h *holder) Process(_ line, out *sink) error {
	out.Settle(nil, h.ring[h.at])
	h.ring[h.at], h.at, h.fed = out.Hold(), (h.at+1)%len(h.ring), true
	return nil
}

func (h *holder) Tick(_ time.Time, out *sink) error {
	if !h.fed {
		out.Settle(nil, h.ring...)
	}
	h.fed = false
	return nil
}

// wordCountLoop does the same work with the same code, on one goroutine and with no gale.
func wordCountLoop() error {
	source, count := lines{clock: newClock()}, newCounter()
	if err := source.Open(nil); err != nil {
		return err
	}
	for ; source.due(); source.next++ {
		for w := range strings.SplitSeq(source.take(), " ") {
			_ = count.Process(word{w}, nil) // it cannot fail
		}
	}
	count.name = "tally-0"
	return errors.Join(count.Flush(topology.FlushEnded, nil), source.Close())
}
