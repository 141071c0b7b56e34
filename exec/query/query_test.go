package query_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
)

type sale struct {
	Shop  string
	Cents int64
	At    time.Time
}

type change struct{ Text string }

func wire(t *testing.T, options query.Options) (*topology.Topology, *topologytest.Feeder[sale], func() []string) {
	topo := topology.New("shop")
	sales := topologytest.AddRewindingFeeder[sale](topo, "sales")
	q, err := query.Add(topo, "q", 2, options, sales)
	if err != nil {
		t.Fatal(err)
	}
	seen := topologytest.Capture(topo, "seen", 1, topology.AddFunc(topo, "mark", 1, func(in topology.Tuple, out *topology.Out[change]) error {
		out.Emit(change{string(in.AppendMarkedJSON(nil, out.Change()))})
		return nil
	}, q.Global()).TakesRevisions().Global())
	return topo, sales, func() (lines []string) {
		for _, c := range seen.All() {
			lines = append(lines, c.Text)
		}
		return lines
	}
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARowThatFailsIsRejectedAlone(t *testing.T) {
	topo, sales, seen := wire(t, query.Options{SQL: "select shop, 600 / sum(cents)::bigint as share from sales where checked(shop) group by shop",
		Functions: map[string]query.Function{"Checked": func(arguments ...any) (any, error) {
			if arguments[0] == "" {
				return nil, errors.New("it has no shop")
			}
			return true, nil
		}}})
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		sales.Feed(sale{Shop: "a", Cents: 3}, sale{Cents: 1}, sale{Shop: "b", Cents: 5}, sale{Shop: "b", Cents: -5})
		c.Commit()
		sales.Feed(sale{Shop: "b", Cents: 2})
		c.Commit()
		var causes []string
		for _, r := range c.Rejected() {
			causes = append(causes, r.Cause[strings.LastIndex(r.Cause, ": ")+1:])
		}
		expect(t, causes, " it has no shop", " division by zero")
		expect(t, seen(), `{"shop":"a","share":200}`, `{"shop":"b","share":300}`)
	})
}

func TestTextsThatNameTimesAreComparedAsTimes(t *testing.T) {
	topo, sales, seen := wire(t, query.Options{SQL: "select cents from sales where shop between '2026-03-01 05:00' and '2026-03-01 07:00+01'"})
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		for i, text := range []string{"2026-03-01T04:59:59Z", "2026-03-01T05:00:00Z", "2026-03-01T08:00:00+02:00", "2026-03-01T06:00:01Z", "soon"} {
			sales.Feed(sale{Shop: text, Cents: int64(i)})
		}
		c.Commit()
		expect(t, seen(), `{"cents":1}`, `{"cents":2}`)
	})
}

func TestAWindowIsEmittedOnceByTheWatermarkAndRevisedWhenLate(t *testing.T) {
	topo, sales, seen := wire(t, query.Options{Lag: new(time.Second), SQL: `select extract(second from window_start)::int as s, count(*) as n
		from tumble(sales, at, interval '10' second) group by window_start`})
	at := func(second int) sale { return sale{At: time.Date(1999, 1, 1, 0, 0, second, 0, time.UTC)} }
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		for _, second := range []int{1, 2, 12, 3} {
			sales.Feed(at(second))
			c.Commit()
		}
		c.Commit()
		expect(t, seen(), `{"s":0,"n":2}`, `{"s":0,"n":3,"revision":1}`)
	})
}

func TestAnOuterJoinRevokesARowBeforeItEmitsTheOneInItsPlace(t *testing.T) {
	topo, sales, seen := wire(t, query.Options{SQL: `select a.total, b.shop from (select cents total from sales where shop = 'a') a
		left join sales b on b.cents = a.total and b.shop = 'b'`})
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		sales.Feed(sale{Shop: "a", Cents: 1})
		c.Commit()
		before := len(seen())
		sales.Feed(sale{Shop: "b", Cents: 1})
		c.Commit()
		want := []string{`{"total":1,"shop":null,"revoked":true}`, `{"total":1,"shop":"b"}`}
		if got := seen()[before:]; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestOnlyAQueryWhoseRowsCanChangeRevises(t *testing.T) {
	for sql, want := range map[string]conf.Revising{
		"select distinct shop from sales":                                       "",
		"select a.cents from sales a join sales b using (shop)":                 "",
		"select a.cents from sales a left join sales b using (shop)":            conf.Always,
		"select a.cents from sales a join sales b on a.at = b.at":               conf.WhenLate,
		"select distinct n from (select count(*) n from sales group by shop) c": conf.Always,
	} {
		topo, _, _ := wire(t, query.Options{SQL: sql, Lag: new(time.Second), Time: map[string]string{"sales": "at"}})
		described, err := topo.Describe()
		if got := described.Revising()["q"]; err != nil || got != want {
			t.Errorf("%s revises %q, and not %q (%v)", sql, got, want, err)
		}
	}
}

func TestStateIsKeptOnlyWhileItMeansTheSame(t *testing.T) {
	shape := func(sql string) map[string]string {
		topo, _, _ := wire(t, query.Options{SQL: sql})
		described, _ := topo.Describe()
		return described.Component("q").States[1].Shape
	}
	before := shape("select shop, sum(cents) from sales group by shop")
	for sql, same := range map[string]bool{
		"SELECT s.shop, sum(s.cents) / 100 AS euros FROM sales s WHERE cents > 0 GROUP BY 1": true,
		"select shop, sum(cents * 2) from sales group by shop":                               false,
		"select lower(shop) shop, sum(cents) from sales group by 1":                          false,
	} {
		if maps.Equal(shape(sql), before) != same {
			t.Errorf("%s has the state %v, after %v", sql, shape(sql), before)
		}
	}
}

func TestPlanningAllocatesInProportionToTheText(t *testing.T) {
	for _, part := range []string{"cents * %d > 5 or ", "lower(shop) in ('a', 'b%d') and ", "case when cents > %d then true end or "} {
		allocations := func(parts int) float64 {
			var sql strings.Builder
			for i := range parts {
				fmt.Fprintf(&sql, part, i)
			}
			return testing.AllocsPerRun(1, func() { wire(t, query.Options{SQL: "select shop from sales where " + sql.String() + "true"}) })
		}
		if few, many := allocations(100), allocations(1000); many > 12*few {
			t.Errorf("a hundred of %q take %.0f allocations, and a thousand %.0f", part, few, many)
		}
	}
}

func TestARankingMayBeLargerThanAValueOfState(t *testing.T) {
	for _, from := range []string{"sales", "(select shop, sum(cents)::bigint cents from sales group by shop) revised"} {
		topo, sales, seen := wire(t, query.Options{SQL: "select sum(cents)::bigint total, count(*) n from (select cents from " + from + " order by cents, shop limit 20) best"})
		wide := func(shop int, cents int64) sale {
			return sale{Shop: fmt.Sprint(shop, strings.Repeat("x", 900<<10)), Cents: cents}
		}
		topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
			check := func(total int) {
				t.Helper()
				c.Commit()
				if lines, want := seen(), fmt.Sprintf(`"total":%d,"n":20`, total); len(lines) == 0 || !strings.Contains(lines[len(lines)-1], want) {
					t.Fatalf("from %s: got %q, want %s", from, lines, want)
				}
			}
			for i := range 22 {
				sales.Feed(wide(i, int64(i+1)))
			}
			check(210)
			sales.Feed(wide(99, -1))
			check(210 - 20 - 1)
			if from != "sales" {
				sales.Feed(wide(99, 100), wide(0, 100))
				check(210 - 1 + 21)
			}
		})
	}
}

func TestADistinctOrderedAggregateHasEqualValuesOnce(t *testing.T) {
	topo, sales, seen := wire(t, query.Options{SQL: "select cardinality(array_agg(distinct shop::numeric)) n from sales having count(*) > 0"})
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		sales.Feed(sale{Shop: "1.5"}, sale{Shop: "1.50"}, sale{Shop: "2"}, sale{Shop: "2.0"}, sale{Shop: "2"})
		c.Commit()
		expect(t, seen(), `{"n":2}`)
	})
}
