package window_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/expr"
	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

type shownRow struct{ Of, Text string }

// requests has a few lines that an aggregate, a condition or the clock refuses, and a few that are late.
func requests(random *rand.Rand) (lines []textLine) {
	for n := range 1200 {
		at, status, bytes := fmt.Sprint(1000+n/10), fmt.Sprint(200+100*random.IntN(4)), fmt.Sprint(random.IntN(900))
		switch random.IntN(200) {
		case 0:
			at = `"soon"`
		case 1:
			at = "900"
		case 2:
			status = "null"
		case 3:
			bytes = `"many"`
		case 4:
			bytes = "1.50"
		}
		lines = append(lines, textLine{fmt.Sprintf(`{"time": %s, "key": "k%d", "status": %s, "bytes": %s, "n": %d}`, at, random.IntN(5), status, bytes, n)})
	}
	return lines
}

// runOperator takes requests through parse, a filter and one operator. It returns the rows of each key and stream in order, and what is set aside.
func runOperator(t *testing.T, seed uint64, hooked bool) (emitted map[string][]string, rejected []string, interpreted int64) {
	random, input := rand.New(rand.NewPCG(seed, 0)), []string{"time", "key", "status", "bytes", "n"}
	topo := topology.New("test").Set(conf.KeyWorkers, 1+random.IntN(2))
	if hooked { // a hook has each tuple processed as a row
		topo.RegisterTaskHook("none", func() topology.TaskHook { return topology.BaseTaskHook{} })
		topo.Set(conf.KeyTaskHooks, []string{"none"})
	}
	lines := tt.AddRewindingFeeder(topo, "lines", requests(random)...)
	parsed := parse.Add(topo, "parse", 1, parse.Options{NewFormat: func() parse.Format { return parse.JSON(input...) }}, topology.As[tuple](lines).InOrder())
	filter, wide := must(expr.AddFilter(topo, "filter", 1, expr.FilterOptions{Input: input, Where: `key != "k0"`}, parsed.InOrder())), []string{"key", "status", "time"}
	in := filter.InOrder("key")
	var calls atomic.Int64
	where := func(source string) window.Condition {
		holds, plan, _ := expr.Condition(source, input)
		return window.Condition{Text: source, Plan: plan, Holds: func(in tuple) (bool, error) { calls.Add(1); return holds(in) }}
	}
	fields := []window.Field{must(window.ParseField("sum", "sum(bytes)")), must(window.ParseField("last", "last(bytes)")), must(window.ParseField("errors", "count()"))}
	fields[2].Where = where("status >= 500")
	by, tasks := []string{"key"}, 1+random.IntN(3)
	spec := window.Spec{Time: "time", By: by}
	var c *window.Bolt
	switch seed % 9 {
	case 0:
		spec.Size, spec.Slide = 10*time.Second, 5*time.Second
	case 1:
		spec.Gap = time.Second
	case 2:
		spec.Count = 7
	case 3:
		c = must(window.AddAggregate(topo, "bolt", tasks, window.Totals{By: by, Fields: fields}, in))
	case 4:
		c = must(window.AddDedupe(topo, "bolt", 1, window.Dedupe{By: wide}, input, filter.InOrder(wide...)))
	case 5:
		c = must(window.AddDedupe(topo, "bolt", tasks, window.Dedupe{By: by, Within: 3 * time.Second, Time: "time"}, input, in))
	case 6:
		steps := []window.Step{{Name: "a", Where: where("status == 500 && bytes > 600")}, {Where: where("status == 200 && bytes < 300")}}
		c = must(window.AddSequence(topo, "bolt", tasks, window.Sequence{By: by, Steps: steps, Within: 5 * time.Second, Time: "time"}, in))
	case 7:
		failed := must(expr.AddFilter(topo, "failed", 1, expr.FilterOptions{Input: input, Where: "status == 500 && bytes != 1.5"}, parsed.InOrder()))
		spec.Size = time.Second
		c = must(window.AddJoin(topo, "bolt", tasks, spec, window.SideOf(filter.Stream, true), window.SideOf(failed.Stream, false), in, failed.InOrder("key")))
	case 8:
		spec.Size, fields[1] = 20*time.Second, must(window.ParseField("mean", "mean(bytes)"))
		fields[1].Where, fields = where("status < 500"), append(fields, must(window.ParseField("sized", "count(bytes)")))
	}
	if c == nil {
		c = must(window.AddFields(topo, "bolt", tasks, spec, fields, in))
	}
	late := topology.Side(c, window.Late[tuple](), input...)
	shown := topology.AddFunc(topo, "shown", 1, func(in tuple, out *topology.Out[shownRow]) error {
		out.Emit(shownRow{out.Source().Stream + in.Field("key").String(), in.String()})
		return nil
	}, c.Global(), late.Global()).TakesRevisions()
	sink := tt.Capture(topo, "sink", 1, shown.Global())
	emitted = map[string][]string{}
	tt.Run(t, topo, func(_ *testing.T, cluster *tt.Cluster) {
		cluster.Wait()
		for _, row := range sink.All() {
			if seed%9 == 3 { // how often totals are revised depends on timing
				delete(emitted, row.Of)
			}
			emitted[row.Of] = append(emitted[row.Of], row.Text)
		}
		for _, r := range cluster.Rejected() {
			rejected = append(rejected, fmt.Sprintf("%s %s %s %x", r.Component, r.Cause, r.Tuple, r.Encoded))
		}
	})
	if seed%9 == 7 { // the pairs of one time come in no order
		for _, rows := range emitted {
			slices.Sort(rows)
		}
	}
	return emitted, slices.Sorted(slices.Values(rejected)), calls.Load()
}

func TestOperatorsGiveByColumnWhatTheyDoByRow(t *testing.T) {
	for seed := range max(seeds(), 9) {
		want, wantRejected, byRow := runOperator(t, seed, true)
		got, rejected, byColumn := runOperator(t, seed, false)
		if len(want) < 4 || !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d: the rows are %.300s by column, and %.300s by row", seed, fmt.Sprint(got), fmt.Sprint(want))
		}
		if !slices.Equal(rejected, wantRejected) {
			t.Errorf("seed %d: %q are rejected by column, and %q by row", seed, rejected, wantRejected)
		}
		if byColumn > byRow/2 {
			t.Errorf("seed %d: conditions were given %d whole tuples by column, and %d by row", seed, byColumn, byRow)
		}
	}
}
