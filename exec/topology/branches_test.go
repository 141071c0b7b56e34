package topology_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// shakySink keeps what it passes. Until it is mended it does as trouble says.
type shakySink struct {
	trouble func() error
	mended  atomic.Bool
	mu      sync.Mutex
	passed  []Num
}

func (s *shakySink) Process(in Num, _ *sink) error {
	if !s.mended.Load() {
		if err := s.trouble(); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.passed = append(s.passed, in)
	return nil
}

func unavailable() error { return topology.Unavailable(errBad) }

func sleepy() error {
	time.Sleep(200 * time.Millisecond)
	return nil
}

func backlogOf(c *tt.Cluster, bolt string) (total int) {
	for _, task := range c.Tasks(bolt) {
		var tuples int
		_, _ = fmt.Sscanf(task.Note, "its backlog is %d", &tuples) // with no note, it has none
		total += tuples
	}
	return total
}

func TestUnderTheAckerADeadOrSlowSinkLetsTheOthersGoOn(t *testing.T) {
	const total = 5000
	for name, trouble := range map[string]func() error{"dead": unavailable, "slow": sleepy} {
		for _, shape := range []struct {
			workers, tasks int
			keyed, crash   bool
		}{{1, 1, false, false}, {2, 2, false, false}, {2, 3, true, false}, {1, 1, true, true}, {3, 2, false, true}} {
			t.Run(fmt.Sprint(name, shape), func(t *testing.T) {
				topo, shaky := workers(shape.workers), &shakySink{trouble: trouble}
				source := tt.AddFeeder(topo, "source", numbers(total)...).End()
				fork := topology.AddFunc(topo, "fork", 1, pass, source.Shuffle())
				healthy := tt.Capture(topo, "healthy", 1, fork.Shuffle())
				input := fork.Shuffle()
				if shape.keyed {
					input = fork.Fields("n")
				}
				topology.AddFunc(topo, "shaky", shape.tasks, shaky.Process, input)
				tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
					c.Advance(5 * time.Second)
					wantEach(t, "the healthy sink", healthy.All(), total)
					c.Advance(3 * time.Minute)
					done := int(c.Counts("shaky").Acked)
					if backlog := backlogOf(c, "shaky"); backlog < total-done || backlog > total-done+1000 {
						t.Errorf("with %d done, it shows a backlog of %d", done, backlog)
					}
					want(t, "acked", len(source.Acked()), done)
					want(t, "replays", len(source.Failed()), 0)
					if shape.crash {
						c.KillWorker(c.WorkerOf(c.Tasks("shaky")[0].Task))
						c.Advance(time.Minute)
					}
					shaky.mended.Store(true)
					c.WaitEnded()
					c.Advance(time.Second)
					wantEach(t, "the mended sink", slices.Compact(sorted(shaky.passed)), total)
					want(t, "rejected", len(c.Rejected()), 0)
					want(t, "the backlog afterwards", backlogOf(c, "shaky"), 0)
				})
			})
		}
	}
}

func TestUnderTheAckerABacklogIsBounded(t *testing.T) {
	type Page struct{ Text string }
	const total, size = 1500, 64 << 10
	var mended atomic.Bool
	topo := workers(1)
	source := tt.AddFeeder(topo, "source", slices.Repeat([]Page{{strings.Repeat("x", size)}}, total)...).End()
	topology.AddFunc(topo, "healthy", 1, func(Page, *sink) error { return nil }, source.Shuffle())
	topology.AddFunc(topo, "dead", 1, func(Page, *sink) error {
		if mended.Load() {
			return nil
		}
		return unavailable()
	}, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(time.Minute)
		if ahead := c.Counts("healthy").Acked * size >> 20; ahead < 60 || ahead > 65 {
			t.Errorf("the healthy sink is %d MiB ahead", ahead)
		}
		mended.Store(true)
		c.WaitEnded()
		want(t, "healthy", c.Counts("healthy").Acked, total)
		want(t, "mended", c.Counts("dead").Acked, total)
	})
}

func TestUnderTheAckerNoBacklogBuildsUpThatWouldHelpNobody(t *testing.T) {
	for _, sinks := range []int{1, 2} {
		topo := workers(1)
		source := tt.AddFeeder(topo, "source", numbers(5000)...)
		for i := range sinks {
			topology.AddFunc(topo, fmt.Sprint("sink", i), 1, (&shakySink{trouble: unavailable}).Process, source.Global())
		}
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			if c.Advance(time.Minute); c.Counts("source").Emitted > 500 {
				t.Errorf("%d were emitted for %d dead sinks", c.Counts("source").Emitted, sinks)
			}
		})
	}
}

// deadCommitter cannot write.
type deadCommitter struct{ gathered []byte }

func (d *deadCommitter) Process(Num, *sink) error {
	d.gathered = append(d.gathered, make([]byte, 1024)...)
	return nil
}

func (d *deadCommitter) Prepare() (prepared []byte, _ error) {
	prepared, d.gathered = d.gathered, nil
	return prepared, nil
}

func (*deadCommitter) Commit(topology.Transaction, []byte) error { return errBad }

func TestInTransactionsReportsShowABacklog(t *testing.T) {
	const total = 100
	topo := workers(1)
	source := tt.AddRewindingFeeder(topo, "source", numbers(total)...)
	topology.AddFunc(topo, "failing", 1, func(Num, *sink) error { return errBad }, source.Global())
	topology.AddBolt(topo, "dead", 1, func() *deadCommitter { return new(deadCommitter) }, source.Global())
	healthy := tt.Capture(topo, "healthy", 1, source.Global())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(10 * time.Second)
		wantEach(t, "the healthy sink", healthy.All(), total)
		want(t, "the failing bolt", c.Tasks("failing")[0].Note, "its backlog is 100 tuple(s)")
		want(t, "the dead sink", c.Tasks("dead")[0].Note, "its backlog is 100 KiB of output to write")
		want(t, "the healthy sink", c.Tasks("healthy")[0].Note, "")
	})
}
