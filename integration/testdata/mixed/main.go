// Mixed registers Go components for topology files. With the argument "wired", it is a Go topology with a Python bolt.
package main

import (
	"context"
	"embed"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/gale/gale/exec/builtin"
	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/multilang"
	"github.com/gale/gale/exec/topology"
)

//go:embed shout.py
var scripts embed.FS

type sample struct {
	Name  string
	Value any
	Trail string
}

var samples = []sample{
	{Name: "one", Value: 1}, {Name: "whole", Value: 1.0}, {Name: "least", Value: int64(math.MinInt64)},
	{Name: "odd", Value: int64(1<<53 + 1)}, {Name: "most", Value: uint64(math.MaxUint64)},
	{Name: "tenth", Value: 0.1}, {Name: "vast", Value: 1e300}, {Name: "tiny", Value: 5e-324}, {Name: "-0", Value: math.Copysign(0, -1)},
	{Name: "nan", Value: math.NaN()}, {Name: "inf", Value: math.Inf(-1)},
	{Name: "text", Value: "é\u2028😀\x00\"\\\nend\n NaN 12345678901234567890"}, {Name: "latin", Value: "caf\xe9"},
	{Name: "bytes", Value: []byte{0, 255, 10}}, {Name: "nil"}, {Name: "true", Value: true},
	{Name: "nested", Value: map[string]any{"a": []any{int64(1 << 62), []byte{1}, nil, 0.5}}},
}

type source struct{ due []uint64 }

func newSource() *source {
	s := &source{}
	for id := range uint64(len(samples)) {
		s.due = append(s.due, id)
	}
	return s
}

func (s *source) Next(_ context.Context, out *topology.SpoutOut[sample]) error {
	if len(s.due) == 0 {
		return io.EOF
	}
	out.Emit(s.due[0], samples[s.due[0]])
	s.due = s.due[1:]
	return nil
}

func (s *source) Ack(uint64)     {}
func (s *source) Fail(id uint64) { s.due = append(s.due, id) }

type shown struct {
	Name, Value, Trail, Label string
	Task                      int
}

// show puts a value in Go's syntax, which tells types apart.
type show struct {
	label string
	task  int
}

func (b *show) Open(task *topology.Task) error {
	b.task = task.Index()
	return nil
}

func (b *show) Process(in sample, out *topology.Out[shown]) error {
	out.Emit(shown{in.Name, fmt.Sprintf("%T %#[1]v", in.Value), in.Trail, b.label, b.task})
	return nil
}

type announcer struct{ topology.BaseTaskHook }

func (announcer) Prepare(task *topology.Task) error {
	task.Log().Info("the task hook is prepared")
	return nil
}

func (announcer) Start(worker *topology.Worker) error {
	worker.Log().Info("the worker hook has started")
	return nil
}

func (announcer) Shutdown() error { return nil }

func main() {
	if slices.Contains(os.Args, "wired") {
		t := topology.New("wired")
		names := topology.AddSpout(t, "samples", 1, newSource)
		loud := multilang.AddBolt(t, "shout", 2, multilang.Command{Args: []string{"python3", "shout.py"}, Files: scripts},
			topology.As[topology.Tuple](names).None()).Outputs("loud")
		file.AddPrint(t, "print", 1).From(loud.Shuffle())
		topology.Main(t)
	}
	r := builtin.NewRegistry()
	builtin.RegisterSpout(r, "com.example.Samples", func(s builtin.Spec) (*topology.Component[topology.None, sample], error) {
		return topology.AddSpout(s.Topology, s.ID, s.Parallelism, newSource), nil
	})
	builtin.RegisterBolt(r, "show", func(s builtin.Spec) (*topology.Component[sample, shown], error) {
		return topology.AddBolt(s.Topology, s.ID, s.Parallelism, func() *show { return &show{label: s.With.String("label")} }), nil
	}, "label")
	r.RegisterGrouping("last", func(_ *topology.Task, targets []int) topology.Grouper {
		return func(chosen []int, _ topology.Tuple) []int { return append(chosen, targets[len(targets)-1]) }
	})
	r.RegisterTaskHook("announce", func() topology.TaskHook { return announcer{} })
	r.RegisterWorkerHook("announce", func() topology.WorkerHook { return announcer{} })
	r.Main()
}
