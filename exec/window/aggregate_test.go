package window_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

// hourlyTotals has an aggregate, with an archive of 1 MiB, of each key's sum for each hour. Each row that it keeps has a kilobyte.
func hourlyTotals(expiry time.Duration) (*topology.Topology, *tt.Feeder[Event], *table) {
	topo := topology.New("test")
	source := tt.AddRewindingFeeder[Event](topo, "source")
	hours := must(window.AddFields(topo, "hours", 1, window.Spec{Size: time.Hour, Time: "time", By: []string{"key"}}, fields("n=sum(n)"), topology.As[tuple](source).Global()))
	padded := topology.AddFunc(topo, "padded", 1, func(in tuple, out *topology.Out[tuple]) error {
		out.EmitValues(in.Get("key"), in.Get("n"), strings.Repeat("x", 1000))
		return nil
	}, hours.Fields("key")).Outputs("key", "n", "padding").PassesRevisions().Set(conf.KeyArchive, 1)
	totals := must(window.AddAggregate(topo, "totals", 1, window.Totals{By: []string{"key"}, Fields: fields("rows=count()", "least=min(n)", "most=max(n)"), Expiry: expiry}, padded.Fields("key")))
	return topo, source, addTable(topo, totals.Set(conf.KeyArchive, 1), "rows", "least", "most")
}

// feedHours gives each of 100 keys a tuple in each hour, whose number is 1000 more than the hour's.
func feedHours(c *tt.Cluster, source *tt.Feeder[Event], hours int) {
	for hour := range hours {
		for key := range 100 {
			source.Feed(at(fmt.Sprint(key), float64(hour*3600), 1000+hour))
		}
		c.Commit()
		c.AdvanceWatermark(time.Unix(int64(hour+1)*3600, 0))
	}
}

func TestAnAggregateForgetsOldRowsAndKeepsTheirTotals(t *testing.T) {
	const hours = 60
	topo, source, tb := hourlyTotals(0)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		feedHours(c, source, hours)
		source.Feed(at("0", 0, 1), at("0", (hours-1)*3600, 500)) // the second replaces a greatest value, so all is added up again
		source.End()
		c.WaitEnded()
		others := slices.Repeat([]string{fmt.Sprintln(hours, 1000, 1000+hours-1)}, 99)
		wantAll(t, tb.all(), append(others, fmt.Sprintln(hours, 1000, 1000+hours-1+500))...)
		if r := c.Rejected(); len(r) != 1 || r[0].Component != "totals" || !strings.Contains(r[0].Cause, "no longer kept") {
			t.Errorf("rejected: %.300v", r)
		}
		if stored := c.StoredBytes(); stored > 4<<20 {
			t.Errorf("%d bytes are stored, with two budgets of 1 MiB", stored)
		}
	})
}

func TestAnAggregateDropsTheRowsOfAKeyThatHasExpired(t *testing.T) {
	topo, source, _ := hourlyTotals(time.Minute)
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		feedHours(c, source, 5)
		c.Commit()
		before := c.StoredBytes()
		c.Advance(3 * time.Minute)
		if freed := before - c.StoredBytes(); freed < 500*1000 {
			t.Errorf("%d of %d bytes were freed, for 500 rows of a kilobyte", freed, before)
		}
	})
}
