package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/gale/gale/exec/topology"
)

type text struct{ Text string }

// addWords counts the words of the file named by the config key "in". Each counter writes its totals when it closes.
func addWords(t *topology.Topology) {
	source := topology.AddSpout(t, "lines", 1, func() *lines { return new(lines) })
	words := topology.AddFunc(t, "split", 3, func(in text, out *topology.Out[text]) error {
		for word := range strings.FieldsSeq(in.Text) {
			out.Emit(text{word})
		}
		return nil
	}, source.Shuffle())
	topology.AddBolt(t, "count", 3, func() *counter { return &counter{totals: map[string]int{}} }, words.Fields("text"))
}

type lines struct {
	all  []string
	todo []uint64
}

func (s *lines) Open(task *topology.Task) error {
	content, err := os.ReadFile(task.Config().String("in"))
	for line := range strings.Lines(string(content)) {
		s.all, s.todo = append(s.all, line), append(s.todo, uint64(len(s.all)))
	}
	return err
}

func (s *lines) Next(_ context.Context, out *topology.SpoutOut[text]) error {
	if len(s.todo) == 0 {
		return io.EOF
	}
	out.Emit(s.todo[0], text{s.all[s.todo[0]]})
	s.todo = s.todo[1:]
	return nil
}

func (s *lines) Ack(uint64)     {}
func (s *lines) Fail(id uint64) { s.todo = append(s.todo, id) }

type counter struct {
	output
	totals map[string]int
}

func (c *counter) Process(in text, _ *topology.Out[topology.None]) error {
	c.totals[in.Text]++
	return nil
}

func (c *counter) Close() error {
	defer c.output.Close()
	w := bufio.NewWriter(c.file)
	for word, total := range c.totals {
		fmt.Fprintln(w, word, total)
	}
	return w.Flush()
}
