package window_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

func TestALoneTimeFarAheadMakesNothingLate(t *testing.T) {
	spec := window.Spec{Size: time.Minute, Slide: time.Minute, Time: "time", Lag: time.Second}
	for _, ahead := range []time.Duration{2 * time.Hour, 99 * 365 * 24 * time.Hour} {
		for _, place := range []int{0, 3} {
			for _, pause := range []time.Duration{0, time.Second, 10 * time.Second} {
				if place == 0 && pause > 0 {
					continue // the first time of all has no neighbour until the next comes
				}
				t.Run(fmt.Sprint(ahead, " at ", place, " with pauses of ", pause), func(t *testing.T) {
					topo, source, _, results := direct(spec)
					tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
						var events []Event
						for i := range 18 {
							if events = append(events, Event{"k", time.Now().Add(time.Duration(i) * (10*time.Second - pause)), 1}); i == place {
								events[i].Time = events[i].Time.Add(ahead)
							}
							if pause > 0 {
								source.Feed(events[i])
								c.Advance(pause)
							}
						}
						if pause == 0 {
							source.Feed(events...)
						}
						source.End()
						c.WaitEnded()
						wantAll(t, results.All(), plainly(spec, events)...)
						wantAll(t, c.Rejected())
					})
				})
			}
		}
	}
}

func TestAnOuterJoinWaitsForEvidenceUnlessItHasAnIdleTime(t *testing.T) {
	for idle, wanted := range map[time.Duration][]string{0: {"paid 2", "unpaid <nil>"}, 10 * time.Second: {"paid <nil>", "paid 2", "unpaid <nil>"}} {
		topo := topology.New("test")
		orders, payments := tt.AddRewindingFeeder(topo, "orders", at("paid", 10, 1), at("unpaid", 11, 1), at("later", 900, 1)), tt.AddRewindingFeeder(topo, "payments", at("other", 0, 2))
		c := must(window.AddIntervalJoin(topo, "join", 2, window.Interval{Key: []string{"key"}, To: time.Minute, Time: "time", Idle: idle},
			window.SideOf(orders.Stream, true), window.SideOf(payments.Stream, false), topology.As[tuple](orders).Fields("key"), topology.As[tuple](payments).Fields("key")))
		results := tt.Capture(topo, "results", 1, c.Global())
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			c.Advance(30 * time.Second)
			c.KillWorker(1)
			c.Advance(30 * time.Second)
			payments.Feed(at("paid", 20, 2), at("other", 100, 2))
			c.Advance(time.Second)
			var got []string
			for _, row := range results.All() {
				got = append(got, fmt.Sprint(row.Get("key"), " ", row.Get("payments_n")))
			}
			wantAll(t, got, wanted...)
		})
	}
}

func TestAPartitionThatIsNeverIdleHoldsTheWatermark(t *testing.T) {
	spec := window.Spec{Size: 10 * time.Second, Slide: 10 * time.Second, Time: "time", Idle: topology.NeverIdle}
	topo, feeders, results, _ := windowed(spec, 2)
	events := []Event{at("slow", 1, 1), at("fast", 2, 2), at("fast", 500, 4), at("slow", 3, 8), at("slow", 600, 16)}
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		feeders[0].Feed(events[0])
		feeders[1].Feed(events[1:3]...)
		c.Advance(time.Minute)
		feeders[0].Feed(events[3:]...)
		c.Advance(time.Minute)
		wantAll(t, results.All(), plainly(spec, []Event{events[0], events[1], events[3]})...)
	})
}
