package topology_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// lateSource is a source that emits the numbers below its end, starting some time after each of its own starts. Replays go first.
type lateSource struct {
	delay, every time.Duration
	next, end    int
	due          time.Time
	replays      []uint64
}

func (s *lateSource) Seek(saved topology.Positions) error {
	_, _ = fmt.Sscan(string(saved[""]), &s.next) // with none, it is 0
	s.due = time.Now().Add(s.delay)
	return nil
}

func (*lateSource) Ack(uint64)       {}
func (s *lateSource) Fail(id uint64) { s.replays = append(s.replays, id) }

func (s *lateSource) Positions() topology.Positions {
	return topology.Positions{"": fmt.Append(nil, s.next)}
}

func (s *lateSource) Next(_ context.Context, o *spout) error {
	if len(s.replays) > 0 {
		o.Emit(s.replays[0], Num{int(s.replays[0])})
		s.replays = s.replays[1:]
	} else if s.next < s.end && !time.Now().Before(s.due) {
		o.Emit(uint64(s.next), Num{s.next})
		s.next, s.due = s.next+1, time.Now().Add(s.every)
	}
	return nil
}

// batchFunc is a batch bolt, so that its errors cost a rollback.
type batchFunc struct{ process func(Num, *out) error }

func (f *batchFunc) Process(in Num, o *out) error          { return f.process(in, o) }
func (*batchFunc) Finish(topology.Transaction, *out) error { return nil }

func TestTheCulpritOfARollbackIsRememberedAcrossCommits(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	for _, delay := range []time.Duration{500 * time.Millisecond, 10 * time.Second} {
		for _, hangs := range []bool{false, true} {
			t.Run(fmt.Sprint(delay, hangs), func(t *testing.T) {
				topo := workers(1).Set("topology.message.timeout.secs", 2)
				busy := topology.AddSpout(topo, "busy", 1, func() *lateSource { return &lateSource{every: 50 * time.Millisecond, end: 1 << 30} })
				tt.Capture(topo, "other", 1, busy.Global())
				late := topology.AddSpout(topo, "late", 1, func() *lateSource { return &lateSource{delay: delay, end: 3} })
				got := tt.Capture(topo, "sink", 1, topology.AddBolt(topo, "batchFunc", 1, func() *batchFunc {
					return &batchFunc{func(in Num, o *out) error {
						if in.N != 1 {
							return pass(in, o)
						} else if hangs {
							time.Sleep(5 * time.Second)
						}
						return errBad
					}}
				}, late.Global()).Global())
				tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
					c.Advance(2 * time.Minute)
					want(t, "passed", len(got.All()), 2)
					want(t, "rejected", len(c.Rejected()), 1)
					if len(c.RollBacks()) > 5 {
						t.Errorf("it took %d rollbacks", len(c.RollBacks()))
					}
				})
			})
		}
	}
}

func TestGoodTuplesAreFoundBehindAVeryLongRunOfBadOnes(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	const bad, good = 45_000, 10
	for _, guarantee := range []string{"exactly-once", "at-least-once"} {
		t.Run(guarantee, func(t *testing.T) {
			topo := workers(1).Set("topology.guarantee", guarantee)
			source := topology.AddSpout(topo, "source", 1, func() *lateSource { return &lateSource{end: bad + good} })
			got := tt.Capture(topo, "sink", 1, topology.AddFunc(topo, "picky", 1, func(in Num, o *out) error {
				if in.N%500 == 0 {
					time.Sleep(time.Millisecond) // with no time passing, the spout would emit all before it heard of any
				}
				if in.N < bad {
					return errBad
				}
				return pass(Num{in.N - bad}, o)
			}, source.Global()).Global())
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.Advance(time.Second)
				want(t, "passed before it has had time to look that far", len(got.All()), 0)
				c.Advance(40 * time.Second)
				wantEach(t, "passed", got.All(), good)
				if guarantee == "exactly-once" {
					want(t, "rejected", len(c.Rejected()), bad)
				}
			})
		})
	}
}
