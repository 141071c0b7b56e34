// Registry is the program of ../registry.yaml.
package main

import (
	"context"
	"io"
	"strings"

	"github.com/gale/gale/exec/builtin"
	"github.com/gale/gale/exec/topology"
)

type Word struct{ Word string }

type Total struct {
	Word          string
	Count, Task   int
	Pool, Audited string
}

type listed struct {
	topology.Unreliable
	words []string
}

func (s *listed) Next(_ context.Context, out *topology.SpoutOut[Word]) error {
	for _, word := range s.words {
		out.EmitUntracked(Word{word})
	}
	s.words = nil
	return io.EOF
}

type tally struct {
	least  int
	counts map[string]int
	task   *topology.Task
	pool   string
}

func (b *tally) Open(task *topology.Task) (err error) {
	b.task, b.counts = task, map[string]int{}
	b.pool, err = topology.Resource[string](task, "pool")
	return err
}

func (b *tally) Process(in Word, out *topology.Out[Total]) error {
	b.counts[strings.Clone(in.Word)]++
	if count := b.counts[in.Word]; count >= b.least {
		out.Emit(Total{in.Word, count, b.task.Index(), b.pool, b.task.TaskData()["audit"].(string)})
	}
	return nil
}

type audit struct{ topology.BaseTaskHook }

func (audit) Prepare(task *topology.Task) error {
	task.TaskData()["audit"] = task.Component()
	return nil
}

type pool struct{}

func (pool) Start(w *topology.Worker) error {
	w.SetResource("pool", "open")
	return nil
}

func (pool) Shutdown() error { return nil }

func byLength(_ *topology.Task, targets []int) topology.Grouper {
	return func(chosen []int, t topology.Tuple) []int {
		return append(chosen, targets[len(t.Get("word").(string))%len(targets)])
	}
}

func addTally(s builtin.Spec) (*topology.Component[Word, Total], error) {
	least, err := s.With.Int("least", 1)
	return topology.AddBolt(s.Topology, s.ID, s.Parallelism, func() *tally { return &tally{least: least} }), err
}

func main() {
	r := builtin.NewRegistry()
	builtin.RegisterSpout(r, "listed", func(s builtin.Spec) (*topology.Component[topology.None, Word], error) {
		return topology.AddSpout(s.Topology, s.ID, s.Parallelism, func() *listed { return &listed{words: s.With.List("words")} }), nil
	}, "words")
	builtin.RegisterBolt(r, "tally", addTally, "least")
	builtin.RegisterBolt(r, "com.example.Tally", addTally)
	r.RegisterGrouping("by-length", byLength)
	r.RegisterTaskHook("audit", func() topology.TaskHook { return audit{} })
	r.RegisterWorkerHook("pool", func() topology.WorkerHook { return pool{} })
	r.Main()
}
