package topology_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

func TestFusedBranchesEachGetEveryTuple(t *testing.T) {
	topo := workers(2)
	source := tt.AddFeeder(topo, "source", numbers(1000)...).End()
	var seen [1000]atomic.Int32
	a := topology.AddFunc(topo, "a", 2, func(in Num, o *out) error {
		o.Emit(in)
		want(t, "bolts that have had the tuple while it can still be undone", seen[in.N].Load(), 0)
		want(t, "tasks sent to", len(o.SentTo()), 2)
		return nil
	}, source.Shuffle())
	see := func(in Num, o *out) error {
		seen[in.N].Add(1)
		return pass(in, o)
	}
	b := topology.AddFunc(topo, "b", 2, see, a.None())
	topology.AddFunc(topo, "d", 2, see, a.None())
	last := topology.AddFunc(topo, "c", 2, func(in topology.Tuple, o *out) error {
		want(t, "source", in.Source().Component, "b")
		return see(Num{int(in.Get("n").(int64))}, o)
	}, topology.As[topology.Tuple](b).None())
	got := tt.Capture(topo, "sink", 3, last.Fields("n"))
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		wantEach(t, "received", got.All(), 1000)
		for _, id := range []string{"a", "b", "c", "d"} {
			want(t, id, c.Counts(id), stats.Counts{Emitted: 1000, Acked: 1000})
		}
	})
}

func TestFusedBoltsKeepTheirErrorsAndTimesApart(t *testing.T) {
	topo := workers(1)
	source := tt.AddFeeder(topo, "source", numbers(100)...).End()
	a := topology.AddFunc(topo, "a", 1, pass, source.Shuffle())
	var tries [100]int
	topology.AddFunc(topo, "b", 1, func(in Num, _ *sink) error {
		if tries[in.N]++; in.N == 10 {
			return topology.Reject(errBad)
		}
		switch first := tries[in.N] == 1; {
		case first && in.N == 20:
			return errBad
		case first && in.N == 30:
			return topology.Unavailable(errBad)
		case first && in.N == 40:
			panic("snap")
		}
		return nil
	}, a.None())
	topology.AddFunc(topo, "d", 1, func(in Num, _ *sink) error {
		time.Sleep(time.Duration(in.N/50) * 8 * time.Millisecond)
		return nil
	}, a.None())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		want(t, "failed", slices.Equal(sorted(source.Failed()), []Num{{20}, {40}}), true)
		wantRejected(t, c, 10)
		want(t, "a", c.Counts("a"), stats.Counts{Emitted: 102, Acked: 102})
		want(t, "b", c.Counts("b"), stats.Counts{Acked: 99, Failed: 2, Rejected: 1, Restarts: 1})
		want(t, "d", c.Counts("d"), stats.Counts{Acked: 102})
		a, b, d := c.Tasks("a")[0], c.Tasks("b")[0], c.Tasks("d")[0]
		want(t, "errors", a.LastError == nil && d.LastError == nil && b.LastError != nil, true)
		want(t, "a's slowest", a.Latencies.Quantile(1), 0)
		want(t, "d's slowest", d.Latencies.Quantile(1).Round(time.Millisecond), 8*time.Millisecond)
	})
}

func TestAFusedBoltOwnsWhatItIsGiven(t *testing.T) {
	type Packet struct {
		Name string
		Data []byte
	}
	topo := workers(1)
	source := tt.AddFeeder(topo, "source", numbers(3000)...).End()
	buffer := make([]byte, 0, 16)
	reuse := topology.AddFunc(topo, "reuse", 1, func(in Num, o *topology.Out[Packet]) error {
		o.Emit(Packet{fmt.Sprint(in.N), fmt.Append(buffer, in.N)})
		return nil
	}, source.Shuffle())
	got := tt.Capture(topo, "keep", 1, reuse.None())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		for i, p := range got.All() {
			want(t, "kept", p.Name+" "+string(p.Data), fmt.Sprint(i, i))
		}
	})
}

func TestWhatIsFused(t *testing.T) {
	topo := workers(1)
	source := tt.AddFeeder[Num](topo, "source")
	head := topology.AddFunc(topo, "after-a-spout", 1, pass, source.None())
	fused := topology.AddFunc(topo, "fused", 1, pass, head.None())
	topology.AddFunc(topo, "fused-too", 1, pass, fused.None())
	topology.AddFunc(topo, "wider", 2, pass, head.None())
	topology.AddFunc(topo, "two-inputs", 1, pass, head.None(), fused.None())
	topology.AddFunc(topo, "pinned", 1, pass, head.None()).Writes("file")
	ping := topology.AddFunc(topo, "ping", 1, pass, head.None())
	ping.From(topology.AddFunc(topo, "pong", 1, pass, ping.None()).None())
	description, err := topo.Describe()
	want(t, "error", err, nil)
	var found []string
	for _, x := range description.Executors() {
		if x.Host != 0 {
			found = append(found, fmt.Sprint(x.Component, " in ", x.Host))
		}
	}
	want(t, "fused", strings.Join(found, ", "), "fused in 1, fused-too in 1")
}

// trickler passes its inputs on, and at each tick emits one more number until it has reached end.
type trickler struct{ next, end int }

func (*trickler) Process(in Num, o *out) error { return pass(in, o) }

func (b *trickler) Tick(_ time.Time, o *out) error {
	if b.next < b.end {
		o.Emit(Num{b.next})
		b.next++
	}
	return nil
}

func TestAProducerIsNotTickedWithinTheFlushOfABoltFusedIntoIt(t *testing.T) {
	topo := workers(1)
	source := tt.AddFeeder[Num](topo, "source")
	first := topology.AddBolt(topo, "first", 1, func() *trickler { return &trickler{0, 20} }, source.Shuffle()).TickEvery(time.Second)
	second := topology.AddBolt(topo, "second", 1, func() *trickler { return &trickler{20, 40} }, first.None()).TickEvery(7 * time.Second)
	slow := topology.AddFunc(topo, "slow", 1, func(in Num, o *out) error {
		if in.N >= 20 {
			time.Sleep(2 * time.Second)
		}
		return pass(in, o)
	}, second.None())
	got := tt.Capture(topo, "sink", 1, slow.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(5 * time.Minute)
		wantEach(t, "sink", got.All(), 40)
	})
}
