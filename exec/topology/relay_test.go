package topology_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// relayed works as a script does: its child takes the inputs in turn, and a pause for each, while the task goes on.
type relayed[I any] struct {
	pause  func(in I) time.Duration
	finish func(in I, h topology.Held, relay *topology.Relay, o *out)

	relay  *topology.Relay
	wake   func()
	inputs []I
	held   []topology.Held
	due    []time.Time
}

func (b *relayed[I]) Open(task *topology.Task) error {
	b.relay, b.wake = task.Relay(), task.Wake
	return nil
}

func (b *relayed[I]) Process(in I, o *out) error {
	const window = 8
	for b.receive(o); len(b.held) == window; b.receive(o) {
		if b.relay.Overdue() || !b.relay.Await(100*time.Millisecond) {
			b.relay.Defer(o.Hold())
			return nil
		}
	}
	due := time.Now()
	if len(b.due) > 0 {
		due = b.due[len(b.due)-1]
	}
	due = due.Add(b.pause(in))
	b.inputs, b.held, b.due = append(b.inputs, in), append(b.held, o.Hold()), append(b.due, due)
	time.AfterFunc(time.Until(due), b.wake)
	return nil
}

func (b *relayed[I]) Flush(_ topology.FlushReason, o *out) error {
	b.receive(o)
	return nil
}

func (b *relayed[I]) receive(o *out) {
	for len(b.due) > 0 && !time.Now().Before(b.due[0]) {
		in, h := b.inputs[0], b.held[0]
		b.inputs, b.held, b.due = b.inputs[1:], b.held[1:], b.due[1:]
		b.finish(in, h, b.relay, o)
	}
}

func emission(n int) topology.Emission {
	return topology.Emission{Stream: "default", Row: new(topology.Row).Int(int64(n))}
}

func TestASlowChildsFailedInputIsNotOvertaken(t *testing.T) {
	const count = 60
	for _, pause := range []time.Duration{50 * time.Millisecond, 300 * time.Millisecond, 900 * time.Millisecond} {
		for _, crashAt := range []time.Duration{0, 3 * time.Second, 5 * time.Second, 8 * time.Second, 13 * time.Second} {
			t.Run(fmt.Sprint(pause, " ", crashAt), func(t *testing.T) {
				var failed sync.Map
				topo := workers(1).Set("topology.guarantee", "exactly-once")
				source := tt.AddRewindingFeeder(topo, "source", numbers(count)...)
				child := topology.AddBolt(topo, "child", 1, func() *relayed[Num] {
					return &relayed[Num]{pause: func(Num) time.Duration { return pause }, finish: func(in Num, h topology.Held, relay *topology.Relay, o *out) {
						if _, again := failed.LoadOrStore(in.N, true); in.N%7 == 5 && !again {
							o.Settle(errBad, h)
							return
						}
						relay.EmitFrom(emission(in.N), h)
						o.Settle(nil, h)
					}}
				}, source.Shuffle()).Unfused()
				got := tt.Capture(topo, "sink", 1, child.Shuffle())
				tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
					if crashAt > 0 {
						c.Advance(crashAt)
						c.RollBack()
					}
					c.WaitUntil("all have come", func() bool { return len(got.All()) >= count })
					if !slices.Equal(got.All(), numbers(count)) {
						t.Errorf("got %v", got.All())
					}
					want(t, "rollbacks", len(c.RollBacks()), 0)
				})
			})
		}
	}
}

func TestPuttingOffAnInputCostsNoRollbackWhateverOthersEmitted(t *testing.T) {
	const count = 20
	var late sync.Map
	topo := workers(1).Set("topology.guarantee", "exactly-once")
	source := tt.AddRewindingFeeder(topo, "source", numbers(count)...).End()
	child := topology.AddBolt(topo, "child", 1, func() *relayed[Num] {
		return &relayed[Num]{pause: func(Num) time.Duration { return time.Millisecond }, finish: func(in Num, h topology.Held, relay *topology.Relay, o *out) {
			if _, again := late.LoadOrStore(in.N, true); in.N >= 3 && !again {
				relay.Defer(h)
				return
			}
			relay.EmitFrom(emission(in.N))
			o.Settle(nil, h)
		}}
	}, source.Shuffle()).Unfused()
	got := tt.Capture(topo, "sink", 1, child.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.WaitEnded()
		wantEach(t, "received", got.All(), count)
		want(t, "rollbacks", len(c.RollBacks()), 0)
	})
}
