package topology_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// stepper emits its total a step at a time, as a join does: each timer sets the next.
type stepper struct {
	step, total int64
	emitted     *atomic.Int64
}

func (s *stepper) Process(_ Keyed, o *out) error {
	o.SetTimer(time.Unix(1, 0))
	return nil
}

func (s *stepper) Timer(at time.Time, o *out) error {
	for range s.step {
		o.Emit(Num{})
		s.emitted.Add(1)
	}
	if s.emitted.Load() < s.total {
		o.SetTimer(at)
	}
	return nil
}

// addSlow adds a bolt that takes 10 ms for each tuple until fast is set.
func addSlow[T any](topo *topology.Topology, fast *atomic.Bool, in topology.Input[T]) {
	topology.AddFunc(topo, "slow", 1, func(T, *sink) error {
		if !fast.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		return nil
	}, in)
}

func TestTimersWaitForABoltThatHasABacklog(t *testing.T) {
	const step, total = 1000, 20_000
	var emitted atomic.Int64
	var fast atomic.Bool
	topo := workers(1)
	source := tt.AddRewindingFeeder(topo, "source", Keyed{})
	steps := topology.AddBolt(topo, "steps", 1, func() *stepper { return &stepper{step, total, &emitted} }, source.Fields("key"))
	// This takes time for each step, so that a barrier fires only a few.
	paced := topology.AddFunc(topo, "paced", 1, func(in Num, o *out) error {
		time.Sleep(time.Millisecond)
		return pass(in, o)
	}, steps.None())
	addSlow(topo, &fast, paced.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(time.Minute)
		if done := int64(c.Counts("slow").Acked); emitted.Load()-done > 5*step || done < 3000 {
			t.Errorf("%d were emitted, and %d processed", emitted.Load(), done)
		}
		fast.Store(true)
		source.End()
		c.WaitEnded()
		want(t, "processed", c.Counts("slow").Acked, total)
	})
}

func TestABacklogIsBoundedWhateverOneCallEmits(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	type Page struct{ Text string }
	const total, size = 3000, 64 << 10
	var fast atomic.Bool
	var emitted atomic.Int64
	topo, page := workers(1), Page{strings.Repeat("x", size)}
	source := tt.AddRewindingFeeder(topo, "source", Keyed{})
	pages := topology.AddBolt(topo, "pages", 1, func() *burst[Page] { return &burst[Page]{page, total, &emitted} }, source.Fields("key"))
	addSlow(topo, &fast, pages.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(10 * time.Second)
		if waiting := emitted.Load() - int64(c.Counts("slow").Acked); waiting*size > 80<<20 {
			t.Errorf("%d MiB wait", waiting*size>>20)
		}
		fast.Store(true)
		source.End()
		c.WaitEnded()
		want(t, "processed", c.Counts("slow").Acked, total)
	})
}

// burst emits all its copies from one timer.
type burst[T any] struct {
	value   T
	copies  int
	emitted *atomic.Int64
}

func (b *burst[T]) Process(_ Keyed, o *topology.Out[T]) error {
	o.SetTimer(time.Unix(1, 0))
	return nil
}

func (b *burst[T]) Timer(_ time.Time, o *topology.Out[T]) error {
	for range b.copies {
		o.Emit(b.value)
		b.emitted.Add(1)
	}
	return nil
}
