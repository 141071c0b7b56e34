// Hooks shares one pool of database connections among a worker's tasks, and reports every task's work to StatsD.
//
//	gale run examples/hooks -c database=/tmp/squares.db
//	gale run examples/hooks -c database=/tmp/squares.db -c statsd=127.0.0.1:8125
//
// Without -c statsd, it prints what it would send.
package main

import (
	"context"
	"database/sql"
	"io"

	"github.com/gale/gale/exec/topology"
)

// Number is the only stream's tuple.
type Number struct{ N uint64 }

func main() { topology.Main(build()) }

func build() *topology.Topology {
	t := topology.New("hooks")
	t.AddWorkerHook(func() topology.WorkerHook { return &pool{} })
	t.AddWorkerHook(func() topology.WorkerHook { return &statsd{} })
	t.RegisterTaskHook("monitor", func() topology.TaskHook { return &monitor{} })
	t.Set("topology.auto.task.hooks", []string{"monitor"})

	source := topology.AddSpout(t, "numbers", 1, func() *numbers { return &numbers{} })
	topology.AddBolt(t, "store", 3, func() *store { return &store{} }, source.Shuffle())
	return t
}

type numbers struct {
	last   uint64
	replay []uint64
}

func (s *numbers) Next(_ context.Context, out *topology.SpoutOut[Number]) error {
	for _, n := range s.replay {
		out.Emit(n, Number{n})
	}
	if s.replay = nil; s.last == 100 {
		return io.EOF
	}
	s.last++
	out.Emit(s.last, Number{s.last})
	return nil
}

func (s *numbers) Ack(uint64)     {}
func (s *numbers) Fail(id uint64) { s.replay = append(s.replay, id) }

// store borrows a connection from the worker's pool for each tuple.
type store struct {
	ctx context.Context
	db  *sql.DB
}

func (s *store) Open(task *topology.Task) (err error) {
	s.ctx = task.Context()
	s.db, err = topology.Resource[*sql.DB](task, "pool")
	return err
}

func (s *store) Process(in Number, _ *topology.Out[topology.None]) error {
	_, err := s.db.ExecContext(s.ctx, "REPLACE INTO squares VALUES (?, ?)", in.N, in.N*in.N)
	return topology.Unavailable(err)
}
