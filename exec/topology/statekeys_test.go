package topology_test

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

type Slot struct {
	Name string
	At   time.Time
}

func TestATimeInAMapsKeyIsTheSameKeyInAnyZoneAndAfterARollBack(t *testing.T) {
	slots, noon := topology.NewMap[Slot, int]("slots"), time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	zones := []*time.Location{time.Local, time.FixedZone("IST", 19800), time.UTC}
	topo := workers(1)
	source := tt.AddRewindingFeeder[Op](topo, "source")
	topology.AddFunc(topo, "tally", 1, func(in Op, o *topology.Out[topology.None]) error {
		slot := Slot{"lunch", noon.In(zones[in.N])}
		count, _ := slots.Get(o, slot)
		slots.Set(o, slot, count+1)
		return nil
	}, source.Fields("key")).Keeps(slots)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		for range 2 {
			source.Feed(Op{Key: "k", N: 0}, Op{Key: "k", N: 1}, Op{Key: "k", N: 2})
			c.Commit()
			c.RollBack()
		}
		if got := tt.MapOf(c, "tally", slots, "k"); !maps.Equal(got, map[Slot]int{{"lunch", noon}: 6}) {
			t.Fatalf("it has %v, want one entry of 6", got)
		}
	})
}

func TestAMapsKeyThatCannotBeReadBackIsRefused(t *testing.T) {
	for _, s := range []topology.State{topology.NewMap[any, int]("s"), topology.NewMap[struct{ To *string }, int]("s")} {
		topo := workers(1)
		source := tt.AddRewindingFeeder[Op](topo, "source")
		topology.AddFunc(topo, "tally", 1, func(Op, *topology.Out[topology.None]) error { return nil }, source.Fields("key")).Keeps(s)
		if _, err := topo.Describe(); err == nil || !strings.Contains(err.Error(), "pointer or an interface") {
			t.Errorf("%T gave %v", s, err)
		}
	}
}
