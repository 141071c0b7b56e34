package window_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

func TestInputsThatWaitInOneTaskAreNotMadeLateByAnother(t *testing.T) {
	var events []Event
	for i := range 200 {
		events = append(events, at(fmt.Sprint("key", i%2), float64(i), i))
	}
	adds := map[string]func(in Event) error{
		"an outage": func(Event) error { return errors.New("down") },
		"a backlog": func(Event) error { time.Sleep(5 * time.Second); return nil },
	}
	for name, trouble := range adds {
		t.Run(name, func(t *testing.T) {
			var up atomic.Bool
			troubled := sums
			troubled.Add = func(sum *int64, in Event) error {
				*sum += int64(in.N)
				if in.Key == "key0" && !up.Load() { // the other key is in another task
					return trouble(in)
				}
				return nil
			}
			topo, spec := topology.New("test"), window.Spec{Size: time.Minute, Slide: time.Minute, Time: "time", By: []string{"key"}}
			source := tt.AddRewindingFeeder(topo, "source", events...)
			results := tt.Capture(topo, "results", 1, must(window.Add(topo, "windows", 16, spec, troubled, source.Fields("key"))).Global())
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				c.Advance(20 * time.Second)
				c.RollBack()
				c.Advance(20 * time.Second)
				up.Store(true)
				source.End()
				c.WaitEnded()
				wantAll(t, results.All(), plainly(spec, events)...)
				wantAll(t, c.Rejected())
			})
		})
	}
}
