//go:build !race

package topology_test

import (
	"context"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

type Event struct {
	Name  string
	Count int64
	Score float64
	Flag  bool
}

type eventSpout struct{ next, end uint64 }

var eventNames = []string{"wind", "rain", "hail", strings.Repeat("storm", 40)}

func (s *eventSpout) Next(_ context.Context, o *topology.SpoutOut[Event]) error {
	if s.next++; s.next > s.end {
		return io.EOF
	}
	o.Emit(s.next, Event{Name: eventNames[s.next%97%4], Count: int64(s.next), Score: 0.5})
	return nil
}

func (*eventSpout) Ack(uint64)  {}
func (*eventSpout) Fail(uint64) {}

const aside topology.Named[Event] = "aside"

// Each case takes tuples through emit, encode, route, a link, decode and ack. A batch may allocate; a tuple may not.
func TestNoTupleAllocates(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	type events = topology.Stream[Event]
	relay := func(in Event, o *topology.Out[Event]) error { o.Emit(in); return nil }
	by := func(grouping conf.Grouping, fields ...string) func(*topology.Topology, events) events {
		return func(topo *topology.Topology, s events) events {
			return topology.AddFunc(topo, "case", 2, relay, s.Grouped(grouping, fields...)).Stream
		}
	}
	cases := map[string]func(*topology.Topology, events) events{
		"shuffle": by(conf.Shuffle), "fields": by(conf.Fields, "name"), "two fields": by(conf.Fields, "name", "count"),
		"partial key": by(conf.PartialKey, "name"), "all": by(conf.All), "fused": by(conf.None),
		"hold, fused": func(topo *topology.Topology, s events) events {
			return topology.AddFunc(topo, "case", 2, func(in Event, o *topology.Out[Event]) error {
				held := o.Hold()
				o.EmitFrom(in, held)
				o.Settle(nil, held)
				return nil
			}, s.None()).Stream
		},
		"named stream": func(topo *topology.Topology, s events) events {
			return topology.Side(topology.AddFunc(topo, "case", 2, func(in Event, o *sink) error {
				topology.To(o, aside).Emit(in)
				return nil
			}, s.Shuffle()), aside)
		},
		"tuples, fused": func(topo *topology.Topology, s events) events {
			return topology.As[Event](topology.AddFunc(topo, "case", 2, func(in topology.Tuple, o *topology.Out[topology.Tuple]) error {
				o.Emit(in)
				return nil
			}, topology.As[topology.Tuple](s).None()).Outputs("name", "count", "score", "flag"))
		},
	}
	for name, middle := range cases {
		t.Run(name, func(t *testing.T) {
			const n = 200_000
			topo := workers(2)
			source := topology.AddSpout(topo, "source", 1, func() *eventSpout { return &eventSpout{end: n} })
			head := topology.AddFunc(topo, "head", 2, relay, source.Shuffle())
			topology.AddFunc(topo, "sink", 2, func(Event, *sink) error { return nil }, middle(topo, head.Stream).Shuffle())
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.WaitEnded()
				want(t, "acked", c.Counts("source").Acked, n)
			})
			runtime.ReadMemStats(&after)
			// Batches take up to 0.1, as the goroutines happen to interleave. One allocation for the rarest kind of tuple would add 0.25.
			if each := float64(after.Mallocs-before.Mallocs) / n; each > 0.2 {
				t.Errorf("%.3f allocations for each tuple, over three hops", each)
			}
		})
	}
}
