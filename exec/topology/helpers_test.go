package topology_test

import (
	"context"
	"slices"
	"testing"

	"github.com/gale/gale/exec/topology"
)

type (
	Num   struct{ N int }
	out   = topology.Out[Num]
	sink  = topology.Out[topology.None]
	spout = topology.SpoutOut[Num]
)

func numbers(n int) []Num {
	all := make([]Num, n)
	for i := range all {
		all[i].N = i
	}
	return all
}

func sorted(nums []Num) []Num {
	return slices.SortedFunc(slices.Values(nums), func(a, b Num) int { return a.N - b.N })
}

// wantEach checks that got holds 0 to n-1, each once.
func wantEach(t *testing.T, what string, got []Num, n int) {
	t.Helper()
	if !slices.Equal(sorted(got), numbers(n)) {
		t.Errorf("%s: got %d tuples, %d distinct, want each of %d once", what, len(got), len(slices.Compact(sorted(got))), n)
	}
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}

func pass(in Num, o *out) error {
	o.Emit(in)
	return nil
}

func workers(n int) *topology.Topology { return topology.New("test").Set("topology.workers", n) }

// funcSpout is a spout made of closures.
type funcSpout struct {
	next      func(*spout) error
	ack, fail func(uint64)
}

func (s *funcSpout) Next(_ context.Context, o *spout) error { return s.next(o) }

func (s *funcSpout) Ack(id uint64) {
	if s.ack != nil {
		s.ack(id)
	}
}

func (s *funcSpout) Fail(id uint64) {
	if s.fail != nil {
		s.fail(id)
	}
}
