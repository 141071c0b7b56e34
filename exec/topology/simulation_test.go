package topology_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

var (
	simulations = flag.Int("simulations", 40, "how many seeds each simulation tries")
	firstSeed   = flag.Uint64("first-seed", 0, "the first of those")
	traceFile   = flag.String("trace-file", "", "where TestSimulation writes each call of a bolt in its last seed")
)

// injected counts the faults of all seeds.
var injected struct{ stalls, failures, crashes atomic.Int64 }

// A seed gives the graph, the input and every fault. How goroutines interleave is left to Go's runtime, which TestASeedRepeatsItsRun seeds too.
type scenario struct {
	seed         uint64
	random       *rand.Rand
	transactions bool
	// ordered means that the bolts are a chain with no grouping named.
	ordered bool
	bolts   []simulatedBolt

	mu    sync.Mutex
	tries map[[2]int]int
	trace []byte
}

// keysEach is how many keys each of the two sources has. All that comes of a tuple has a key of its source, so each key has one right order.
const keysEach = 5

// simulatedBolt reads from both sources, as -1, or from earlier bolts. Its faults are each a chance for one tuple.
type simulatedBolt struct {
	index             int
	from              []int
	bad, flaky, stall float64
}

func (s *scenario) chance(b *simulatedBolt, n int) *rand.Rand {
	return rand.New(rand.NewPCG(s.seed<<8|uint64(b.index), uint64(n)))
}

// model says what a bolt makes of a tuple. Every tuple that a bolt gets or emits is unlike any other.
func (s *scenario) model(b *simulatedBolt, in Keyed) (emits []Keyed, bad bool) {
	random := s.chance(b, in.N)
	if random.Float64() < b.bad {
		return nil, true
	}
	for i := range []int{0, 1, 1, 1, 1, 2}[random.IntN(6)] {
		emits = append(emits, Keyed{in.Key/keysEach*keysEach + (in.Key+in.N+b.index)%keysEach, in.N*16 + b.index*2 + i})
	}
	return emits, false
}

// try reports whether the tuple is within its first few tries, which a flaky one fails. The acker counts attempts for a whole tree, so there it is only one.
func (s *scenario) try(b *simulatedBolt, in Keyed) (first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tries[[2]int{b.index, in.N}]++
	s.trace = fmt.Appendln(s.trace, time.Now().UnixNano(), b.index, in)
	return s.tries[[2]int{b.index, in.N}] <= 1 || s.transactions && s.tries[[2]int{b.index, in.N}] <= 1+in.N%3
}

func (s *scenario) process(b *simulatedBolt, in Keyed, o *topology.Out[Keyed]) error {
	emits, bad := s.model(b, in)
	for _, emit := range emits {
		o.Emit(emit)
	}
	first := s.try(b, in)
	random := s.chance(b, -1-in.N)
	if random.Float64() < b.stall { // this also cuts batches
		injected.stalls.Add(1)
		time.Sleep(time.Millisecond << random.IntN(12))
	}
	if bad {
		o.Emit(Keyed{N: -1})
	} else if !first || random.Float64() >= b.flaky {
		return nil
	}
	injected.failures.Add(1)
	switch kind := random.IntN(4); {
	case kind == 0:
		panic(errBad)
	case kind == 1 && !bad:
		return topology.Unavailable(errBad)
	}
	return errBad
}

// holding does in Flush what a simulated bolt does in Process.
type holding struct {
	*scenario
	bolt   *simulatedBolt
	inputs []Keyed
	held   []topology.Held
}

func (h *holding) Process(in Keyed, o *topology.Out[Keyed]) error {
	h.inputs, h.held = append(h.inputs, in), append(h.held, o.Hold())
	return nil
}

func (h *holding) Flush(_ topology.FlushReason, o *topology.Out[Keyed]) error {
	for i, in := range h.inputs {
		emits, bad := h.model(h.bolt, in)
		if flaky := h.try(h.bolt, in) && h.chance(h.bolt, -1-in.N).Float64() < h.bolt.flaky; bad || flaky {
			injected.failures.Add(1)
			o.Settle(errBad, h.held[i])
			continue
		}
		for _, emit := range emits {
			o.EmitFrom(emit, h.held[i])
		}
		o.Settle(nil, h.held[i])
	}
	h.inputs, h.held = nil, nil
	return nil
}

var historyOf = topology.NewList[int]("history")

func (s *scenario) build() (*topology.Topology, [2]*tt.Feeder[Keyed], *tt.Captured[Keyed]) {
	random := s.random
	topo := workers(1 + random.IntN(3))
	if !s.transactions {
		topo.Set("topology.guarantee", "at-least-once")
	}
	sources := [2]*tt.Feeder[Keyed]{tt.AddRewindingFeeder[Keyed](topo, "left"), tt.AddRewindingFeeder[Keyed](topo, "right")}
	streams := map[int][]topology.Stream[Keyed]{-1: {sources[0].Stream, sources[1].Stream}}
	s.bolts = make([]simulatedBolt, 1+random.IntN(4))
	tasks := 0
	for i := range s.bolts {
		b, maybe := &s.bolts[i], func(p float64) float64 { return p * float64(random.IntN(2)) }
		*b = simulatedBolt{index: i, from: []int{i - 1}, bad: maybe(0.03), flaky: maybe(0.1), stall: maybe(0.1)}
		if other := random.IntN(i+1) - 1; other != i-1 && !s.ordered {
			b.from = append(b.from, other)
		}
		if s.ordered && !s.transactions { // a replay comes out of turn
			b.bad, b.flaky = 0, 0
		}
		var inputs []topology.Input[Keyed]
		tasksBefore := tasks
		tasks = 1 + random.IntN(3)
		for _, from := range b.from {
			choice := random.IntN(21)
			for _, stream := range streams[from] {
				groupings := []topology.Input[Keyed]{stream.InOrder(), stream.Shuffle(), stream.Fields("key"), stream.None(), stream.None(), stream.Global(), stream.PartialKey("key")}
				if s.ordered {
					groupings = []topology.Input[Keyed]{stream.InOrder(), stream.InOrder(), stream.InOrder("key")}
					if i > 0 && random.IntN(3) == 0 {
						groupings, tasks = []topology.Input[Keyed]{stream.None()}, tasksBefore // so it is fused
					}
				}
				inputs = append(inputs, groupings[choice%len(groupings)])
			}
		}
		process := func(in Keyed, o *topology.Out[Keyed]) error { return s.process(b, in, o) }
		id := fmt.Sprint("bolt", i)
		if random.IntN(3) == 0 {
			streams[i] = append(streams[i], topology.AddBolt(topo, id, tasks, func() *holding { return &holding{scenario: s, bolt: b} }, inputs...).Stream)
		} else {
			streams[i] = append(streams[i], topology.AddFunc(topo, id, tasks, process, inputs...).Stream)
		}
	}
	last := topology.AddFunc(topo, "last", 1+random.IntN(3), func(in Keyed, o *topology.Out[Keyed]) error {
		if s.transactions {
			historyOf.Append(o, in.N)
		}
		o.Emit(in)
		return nil
	}, streams[len(s.bolts)-1][0].Fields("key")).Key("key")
	if s.transactions {
		last.Keeps(historyOf)
	}
	return topo, sources, tt.Capture(topo, "sink", 1, last.Global())
}

func (s *scenario) expected(input []Keyed) (output []Keyed, rejected int) {
	emitted := map[int][]Keyed{-1: input}
	for i := range s.bolts {
		for _, from := range s.bolts[i].from {
			for _, in := range emitted[from] {
				emits, bad := s.model(&s.bolts[i], in)
				if emitted[i] = append(emitted[i], emits...); bad {
					rejected++
				}
			}
		}
	}
	return emitted[len(s.bolts)-1], rejected
}

func byKey(tuples []Keyed, ordered, distinct bool) map[int][]int {
	keys := map[int][]int{}
	for _, in := range tuples {
		keys[in.Key] = append(keys[in.Key], in.N)
	}
	for key := range keys {
		if !ordered {
			slices.Sort(keys[key])
		}
		if distinct {
			keys[key] = slices.Compact(keys[key])
		}
	}
	return keys
}

func simulate(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &scenario{seed: seed, random: random, transactions: random.IntN(3) > 0, ordered: random.IntN(3) == 0, tries: map[[2]int]int{}}
	topo, sources, sink := s.build()
	var input []Keyed
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		for range 1 + random.IntN(4) {
			for range random.IntN(6) {
				from, side := len(input), random.IntN(2)
				for range random.IntN([]int{10, 10, 20, 150}[random.IntN(4)]) {
					input = append(input, Keyed{side*keysEach + random.IntN(keysEach), len(input) + 1})
				}
				sources[side].Feed(input[from:]...)
				c.Advance(0)
			}
			c.Advance(time.Millisecond << random.IntN(13))
			switch worker, fault := c.Workers()[random.IntN(len(c.Workers()))].ID, random.IntN(6); {
			case fault > 2 || s.ordered && !s.transactions:
			case fault == 0 && len(c.Workers()) > 1:
				injected.crashes.Add(1)
				c.LoseWorker(worker)
			default:
				injected.crashes.Add(1)
				c.KillWorker(worker)
			}
		}
		sources[0].End()
		sources[1].End()
		c.WaitEnded()
		s.writeTrace(t, sink.All(), c.RollBacks())
		output, rejected := s.expected(input)
		wanted := byKey(output, s.ordered, !s.transactions)
		if got := byKey(sink.All(), s.ordered, !s.transactions); !maps.EqualFunc(got, wanted, slices.Equal) {
			t.Errorf("%+v, ordered %v, in transactions %v:\n got %v\nwant %v", s.bolts, s.ordered, s.transactions, got, wanted)
		}
		if !s.transactions {
			return
		}
		want(t, "rejected", len(c.Rejected()), rejected)
		for key, history := range wanted {
			want(t, "the length of a key's history", len(tt.ListOf(c, "last", historyOf, key)), len(history))
		}
	})
}

func (s *scenario) writeTrace(t *testing.T, outcome ...any) {
	if *traceFile == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.WriteFile(*traceFile, fmt.Appendln(s.trace, time.Now().UnixNano(), outcome), 0o600); err != nil {
		t.Error(err)
	}
}

func simulatedSeeds(yield func(uint64) bool) {
	for seed := *firstSeed; seed < *firstSeed+uint64(*simulations) && yield(seed); {
		seed++
	}
}

func TestSimulation(t *testing.T) {
	t.Cleanup(func() {
		t.Logf("%d stalls, %d failed calls and %d crashes", injected.stalls.Load(), injected.failures.Load(), injected.crashes.Load())
	})
	for seed := range simulatedSeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, seed)
		})
	}
}
