package builtin

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// samples stand in for the Java classes that Flux's sample files use. Their names are as flux.StormClass gives them.
var samples = []componentType{
	{kind: conf.Spout, name: "testing.TestWordSpout", add: func(d *declaration) (added, error) {
		return configure(d, topology.AddSpout(d.topology, d.ID, d.Parallelism, func() *wordSpout { return &wordSpout{} }).Stateless()), nil
	}},
	{kind: conf.Bolt, name: "testing.TestWordCounter", add: func(d *declaration) (added, error) {
		c := topology.AddBolt(d.topology, d.ID, d.Parallelism, func() wordCounter { return wordCounter{} })
		return configureBolt(d, c), nil
	}},
	{kind: conf.Bolt, name: "flux.wrappers.bolts.LogInfoBolt", add: func(d *declaration) (added, error) {
		return configureBolt(d, topology.AddBolt(d.topology, d.ID, d.Parallelism, func() *logBolt { return &logBolt{} }).Stateless()), nil
	}},
}

const wordPeriod = 100 * time.Millisecond

var sampleWords = []string{"nathan", "mike", "jackson", "golda", "bertels"}

type (
	word      struct{ Word string }
	wordCount struct {
		Word  string
		Count int64
	}
)

type wordSpout struct {
	topology.Unreliable
	due time.Time
}

func (s *wordSpout) Next(_ context.Context, out *topology.SpoutOut[word]) error {
	if now := time.Now(); !now.Before(s.due) {
		s.due = now.Add(wordPeriod)
		out.EmitUntracked(word{sampleWords[rand.IntN(len(sampleWords))]})
	}
	return nil
}

// wordCounter counts the first field of each input.
type wordCounter map[string]int64

func (c wordCounter) Process(in topology.Tuple, out *topology.Out[wordCount]) error {
	for _, first := range in.All() {
		if text, _ := first.Text(); first.Kind() == tuple.String {
			c[strings.Clone(text)]++
			out.Emit(wordCount{text, c[text]})
			return nil
		}
		break
	}
	return topology.Reject(errors.New("its first field is not text"))
}

type logBolt struct{ log *slog.Logger }

func (b *logBolt) Open(task *topology.Task) error {
	b.log = task.Log()
	return nil
}

func (b *logBolt) Process(in topology.Tuple, _ *topology.Out[topology.None]) error {
	b.log.Info(in.String(), "source", in.Source().Component, "stream", in.Source().Stream)
	return nil
}
