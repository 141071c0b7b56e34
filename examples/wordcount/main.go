// Wordcount counts the words of a text, and prints the commonest as JSON lines when the text ends.
//
//	gale run examples/wordcount
//	gale run examples/wordcount -c input=book.txt -c top=100
//
// With -c output=FILE it writes there instead, and -c top=0 gives every word.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/gale/gale/conf/bom"
	"github.com/gale/gale/exec/topology"
)

const sample = `the wind and the rain
and the rain and the wind
blow through the night`

// Line, Word and Total are the three streams.
type (
	Line  struct{ Text string }
	Word  struct{ Word string }
	Total struct {
		Word  string `json:"word"`
		Count int64  `json:"count"`
	}
)

func main() {
	t := topology.New("wordcount")
	text := topology.AddSpout(t, "lines", 1, func() *lines { return &lines{} })
	words := topology.AddFunc(t, "split", 4, split, text.Shuffle())
	totals := topology.AddBolt(t, "count", 4, func() counter { return counter{} }, words.Fields("word"))
	topology.AddBolt(t, "report", 1, func() *report { return &report{totals: map[string]int64{}} }, totals.Global())
	topology.Main(t)
}

// lines emits each line with its number as the id, and again if it fails.
type lines struct {
	text []string
	due  []uint64
}

func (s *lines) Open(task *topology.Task) (err error) {
	text := []byte(sample)
	if path := task.Config().String("input"); path != "" {
		text, err = os.ReadFile(path)
	}
	for line := range strings.Lines(bom.Decode(string(text))) {
		s.text, s.due = append(s.text, line), append(s.due, uint64(len(s.text)))
	}
	return err
}

func (s *lines) Next(_ context.Context, out *topology.SpoutOut[Line]) error {
	if len(s.due) == 0 {
		return io.EOF
	}
	out.Emit(s.due[0], Line{s.text[s.due[0]]})
	s.due = s.due[1:]
	return nil
}

func (s *lines) Ack(uint64)     {}
func (s *lines) Fail(id uint64) { s.due = append(s.due, id) }

func split(in Line, out *topology.Out[Word]) error {
	for word := range strings.FieldsSeq(in.Text) {
		out.Emit(Word{word})
	}
	return nil
}

// counter emits a running total for each word.
type counter map[string]*int64

func (c counter) Process(in Word, out *topology.Out[Total]) error {
	n := c[in.Word]
	if n == nil {
		n = new(int64)
		c[strings.Clone(in.Word)] = n // a kept string would keep its whole batch alive
	}
	*n++
	out.Emit(Total{in.Word, *n})
	return nil
}

// report keeps each word's latest total, and writes them when input ends.
type report struct {
	totals map[string]int64
	output string
	top    int
}

func (r *report) Open(task *topology.Task) (err error) {
	r.output = task.Config().String("output")
	r.top, err = task.Config().Int("top", 10)
	return err
}

func (r *report) Process(in Total, _ *topology.Out[topology.None]) error {
	r.totals[strings.Clone(in.Word)] = in.Count
	return nil
}

func (r *report) Flush(reason topology.FlushReason, _ *topology.Out[topology.None]) error {
	if reason != topology.FlushEnded {
		return nil
	}
	var totals []Total
	for word, count := range r.totals {
		totals = append(totals, Total{word, count})
	}
	slices.SortFunc(totals, func(a, b Total) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Word, b.Word)) })
	if r.top > 0 {
		totals = totals[:min(r.top, len(totals))]
	}
	var text []byte
	for _, total := range totals {
		line, err := json.Marshal(total)
		if err != nil {
			return err
		}
		text = append(append(text, line...), '\n')
	}
	if r.output != "" {
		return topology.Unavailable(os.WriteFile(r.output, text, 0o644))
	}
	_, err := os.Stdout.Write(text)
	return err
}
