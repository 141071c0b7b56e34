package expr

import (
	"fmt"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
)

type hit struct {
	Path  string
	Count any
	Time  time.Time
}

func TestFilterThenMap(t *testing.T) {
	topo, fields, at := topology.New("test"), []string{"path", "count", "time"}, time.Date(2026, 3, 1, 10, 20, 30, 0, time.UTC)
	hits := topologytest.AddFeeder(topo, "hits", hit{"/a", 3, at}, hit{"/b", 1, at}, hit{"/c", nil, at}, hit{"count > 0", 2.5, at})
	filter, err := AddFilter(topo, "filter", 1, FilterOptions{Input: fields, Where: "count > 2"}, topology.As[topology.Tuple](hits).Shuffle())
	if err != nil {
		t.Fatal(err)
	}
	mapped, err := AddMap(topo, "map", 1, MapOptions{Input: fields, Keep: true,
		Fields: []Field{{"time", `time.Truncate(duration("1m"))`}, {"twice", "count * 2"}}}, filter.Shuffle())
	if err != nil {
		t.Fatal(err)
	}
	var got string
	topology.AddFunc(topo, "out", 1, func(in topology.Tuple, _ *topology.Out[topology.None]) error {
		got += string(in.AppendJSON(nil))
		return nil
	}, mapped.Shuffle())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.Wait()
		if rejected := c.Rejected(); len(rejected) != 1 || rejected[0].Cause != "in `count > 2`: invalid operation: <nil> > int" {
			t.Errorf("rejected: %+v", rejected)
		}
	})
	if want := `{"time":"2026-03-01T10:20:00Z","twice":6,"path":"/a","count":3}{"time":"2026-03-01T10:20:00Z","twice":5,"path":"count > 0","count":2.5}`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestAMisspeltFieldIsFoundBeforeAnyTuple(t *testing.T) {
	_, err := compile("stauts == 200", []string{"status"})
	if got := fmt.Sprint(err); got != "in `stauts == 200`: the input has no field \"stauts\" (it has: status)" {
		t.Error(got)
	}
}
