package multilang

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/multilang/large"
	"github.com/gale/gale/exec/multilang/wire"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// given is a state as a child gives it back. In it, LOG stands for the Ref under that name.
type given struct{ Values string }

// found is the length of the list under the name log, by its Ref and by its entries, and the count of all the key's entries.
type found struct{ Len, Items, Entries int }

func runSaving(t *testing.T, expiry time.Duration, test func(c *tt.Cluster, give func(values string) found)) {
	topo, state := topology.New("test"), newScriptState(expiry)
	source := tt.AddRewindingFeeder[given](topo, "source")
	bolt := topology.AddFunc(topo, "bolt", 1, func(in given, out *topology.Out[found]) (err error) {
		log := func() large.Ref {
			value, _ := state.names.Get(out, "log")
			ref, _ := large.RefOf(value)
			return ref
		}
		var m wire.Message
		values := strings.ReplaceAll(in.Values, "LOG", strings.ReplaceAll(fmt.Sprint(log().Numbers()), " ", ","))
		if _, err = m.Parse(`{"tuple":` + values + `,"command":"state"}`); err == nil {
			err = state.save(m.Values, out)
		}
		now := found{Len: int(log().Len)}
		for k := range state.entries.Range(out, large.Ref{ID: 1}.Start(), topology.SortKey("").End()) {
			if now.Entries++; strings.HasPrefix(string(k), string(log().Start())) {
				now.Items++
			}
		}
		out.Emit(now)
		return err
	}, source.Global()).Keeps(state.names, state.entries)
	sink := tt.Capture(topo, "sink", 1, bolt.Global())
	tt.Run(t, topo, func(_ *testing.T, c *tt.Cluster) {
		test(c, func(values string) found {
			source.Feed(given{values})
			c.Wait()
			return sink.All()[len(sink.All())-1]
		})
	})
}

func listOf(count int, item string) string {
	return "[" + strings.Join(slices.Repeat([]string{item}, count), ",") + "]"
}

func TestALargeValueTakesItsEntriesWithIt(t *testing.T) {
	long := listOf(2000, "1")
	runSaving(t, 0, func(_ *tt.Cluster, give func(string) found) {
		for i, step := range []struct {
			values string
			want   found
		}{
			{`["log",` + long + `,"other",{"a":` + long + `}]`, found{2000, 2000, 4001}},
			{`["log",{"\u0000large":[LOG,10,1991,[2000,7],[]]}]`, found{1991, 1991, 1991}},
			{`["moved",[{"\u0000large":[LOG,10,1991,[],[]]}],"log",` + long + `]`, found{2000, 2000, 3992}},
			{`["log",` + listOf(1500, "2") + `]`, found{1500, 1500, 1500}},
			{`["log",[1]]`, found{}},
		} {
			if got := give(step.values); got != step.want {
				t.Errorf("step %d leaves %+v, want %+v", i, got, step.want)
			}
		}
	})
}

func TestEntriesLastAsLongAsTheirNameAndThenExpire(t *testing.T) {
	const expiry, untouched = 2 * time.Minute, `[{"\u0000large":[[0,0,0,-1,0,0],0,0,[],[]]}]`
	runSaving(t, expiry, func(c *tt.Cluster, give func(string) found) {
		give(`["log",` + listOf(2000, "1") + `]`)
		for round := range 6 {
			c.Advance(expiry * 3 / 4)
			if got := give(fmt.Sprintf(`["log",{"\u0000large":[LOG,0,2000,[5,%d],[]]}]`, round+2)); got != (found{2000, 2000, 2000}) {
				t.Fatalf("round %d leaves %+v", round, got)
			}
		}
		if c.Advance(3 * expiry); give(untouched) != (found{}) {
			t.Errorf("%+v is left", give(untouched))
		}
	})
}
