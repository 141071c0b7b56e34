package sink

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

type event struct{ Key, N int }

// slowServer takes 20 ms for a Write.
type slowServer struct {
	window int
	mu     sync.Mutex
	got    []int
}

func (*slowServer) Check(topology.Tuple) error     { return nil }
func (*slowServer) Close() error                   { return nil }
func (s *slowServer) Concurrency() (int, []string) { return s.window, []string{"key"} }

func (s *slowServer) Write(_ context.Context, chunk Chunk) error {
	time.Sleep(20 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	n, _ := chunk.Tuples[0].Field("n").Int()
	s.got = append(s.got, int(n))
	return nil
}

func (s *slowServer) written() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.got)
}

func TestConcurrentWritesAreFastAndARestartRepeatsFew(t *testing.T) {
	const n, window = 8000, 128
	topo, server, events := topology.New("test").Set("topology.guarantee", "exactly-once"), &slowServer{window: window}, make([]event, n)
	for i := range events {
		events[i] = event{Key: i * i % 1009, N: i}
	}
	source := tt.AddRewindingFeeder(topo, "source", events...).End()
	Add(topo, "sink", 1, 1, func(*topology.Task) (Writer, error) { return server, nil }, topology.As[topology.Tuple](source).Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitUntil("it has begun", func() bool { return len(server.written()) > 0 })
		c.Advance(time.Second)
		if written := len(server.written()); written < 4000 || written == n {
			t.Errorf("it wrote %d in a second", written)
		}
		c.KillWorker(c.Workers()[0].ID)
		c.WaitEnded()
		got := server.written()
		if different := len(slices.Compact(slices.Sorted(slices.Values(got)))); different != n || len(got) > n+4*window {
			t.Errorf("it made %d writes of %d tuples", len(got), different)
		}
		t.Log("repeated", len(got)-n)
	})
}
