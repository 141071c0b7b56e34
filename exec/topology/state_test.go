package topology_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// Op is one change of a key's state. Padding makes values large enough to overflow a small cache.
type Op struct {
	Key     string
	Kind, N int
	At      int64
}

type Seen struct{ Key, State string }

var (
	padding = strings.Repeat("x", 1000)
	valueOf = topology.NewValue[string]("value")
	mapOf   = topology.NewMap[int, int]("map")
	listOf  = topology.NewList[int]("list")
)

type stateBolt struct{}

func (stateBolt) Process(in Op, o *topology.Out[Seen]) error {
	switch in.Kind {
	case 0, 1:
		valueOf.Set(o, fmt.Sprint(in.N, padding))
	case 2:
		valueOf.Delete(o)
	case 3, 4:
		entry, _ := mapOf.Edit(o, in.N%4)
		*entry += in.N
	case 5:
		mapOf.Delete(o, in.N%4)
	case 6, 7:
		listOf.Append(o, in.N)
	case 8:
		listOf.Drop(o, in.N%3)
	case 9:
		mapOf.Clear(o)
	}
	value, _ := valueOf.Get(o)
	o.Emit(Seen{in.Key, fmt.Sprint(strings.TrimRight(value, "x"), maps.Collect(mapOf.All(o)), slices.Collect(listOf.All(o)))})
	return nil
}

type modelCell struct {
	value string
	m     map[int]int
	list  []int
}

func (c *modelCell) apply(in Op) string {
	switch in.Kind {
	case 0, 1:
		c.value = fmt.Sprint(in.N)
	case 2:
		c.value = ""
	case 3, 4:
		c.m[in.N%4] += in.N
	case 5:
		delete(c.m, in.N%4)
	case 6, 7:
		c.list = append(c.list, in.N)
	case 8:
		c.list = c.list[min(in.N%3, len(c.list)):]
	case 9:
		clear(c.m)
	}
	return fmt.Sprint(c.value, c.m, c.list)
}

func TestStateLargerThanItsCacheAgreesWithPlainMaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	topo := workers(1).Set(conf.KeyStateCache, 1)
	source := tt.AddRewindingFeeder[Op](topo, "source")
	bolt := topology.AddBolt(topo, "state", 3, func() stateBolt { return stateBolt{} }, source.Fields("key")).Keeps(valueOf, mapOf, listOf)
	output := tt.Capture(topo, "output", 1, bolt.Global())
	model, wanted := map[string]*modelCell{}, map[string][]string{}
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		for round := range 30 {
			for range 400 {
				op := Op{Key: fmt.Sprint("k", random.IntN(1500)), Kind: random.IntN(10), N: random.IntN(1000)}
				if model[op.Key] == nil {
					model[op.Key] = &modelCell{m: map[int]int{}}
				}
				wanted[op.Key] = append(wanted[op.Key], model[op.Key].apply(op))
				source.Feed(op)
			}
			if c.Advance(time.Duration(random.IntN(200)) * time.Millisecond); round%7 == 6 {
				c.RollBack()
			}
		}
		c.Commit()
		got := map[string][]string{}
		for _, seen := range output.All() {
			got[seen.Key] = append(got[seen.Key], seen.State)
		}
		for key, cell := range model {
			if !slices.Equal(got[key], wanted[key]) {
				t.Fatalf("%s went through %q, want %q", key, got[key], wanted[key])
			}
			if key < "k11" && (!maps.Equal(tt.MapOf(c, "state", mapOf, key), cell.m) || !slices.Equal(tt.ListOf(c, "state", listOf, key), cell.list)) {
				t.Fatalf("%s has not committed %v", key, cell)
			}
		}
	})
}

type timerBolt struct{}

func (timerBolt) Process(in Op, o *topology.Out[Op]) error {
	if at := time.Unix(int64(in.N), 0); in.Kind == 0 {
		o.CancelTimer(at)
	} else {
		o.SetTimer(at)
	}
	return nil
}

func (timerBolt) Timer(at time.Time, o *topology.Out[Op]) error {
	o.Emit(Op{Key: o.KeyTuple().Field("key").String(), N: int(at.Unix())})
	return nil
}

func TestMoreTimersThanFitInMemoryFireOnceAndInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	topo := workers(1).Set(conf.KeyStateCache, 1)
	source := tt.AddRewindingFeeder[Op](topo, "source")
	bolt := topology.AddBolt(topo, "timers", 2, func() timerBolt { return timerBolt{} }, source.Fields("key")).EventTime("at", 0)
	output := tt.Capture(topo, "output", 1, bolt.Global())
	set := map[Op]bool{}
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		for now := range 20 {
			for range 1200 {
				op := Op{Key: fmt.Sprint(random.IntN(600)), Kind: random.IntN(4), N: now + 1 + random.IntN(60), At: int64(now)}
				set[Op{Key: op.Key, N: op.N}] = op.Kind != 0
				source.Feed(op)
			}
			if c.Advance(150 * time.Millisecond); now%6 == 5 {
				c.RollBack()
			}
		}
		c.AdvanceWatermark(time.Unix(40, 0))
		want(t, "the latest by the watermark", slices.MaxFunc(output.All(), func(a, b Op) int { return a.N - b.N }).N, 40)
		source.End()
		c.WaitEnded()
		last := map[string]int{}
		for _, fired := range output.All() {
			if !set[fired] || fired.N <= last[fired.Key] {
				t.Fatalf("%v fired, unset or after %d", fired, last[fired.Key])
			}
			set[fired], last[fired.Key] = false, fired.N
		}
		want(t, "some never fired", slices.Contains(slices.Collect(maps.Values(set)), true), false)
	})
}

// heartbeat sets a timer again whenever one fires.
type heartbeat struct{}

func (heartbeat) Process(_ Num, o *out) error {
	now, err := o.Time()
	o.SetTimer(now.Add(time.Minute))
	return err
}

func (heartbeat) Timer(at time.Time, o *out) error {
	o.Emit(Num{})
	o.SetTimer(at.Add(time.Minute))
	return nil
}

func TestWallTimersFollowTheClockAndStopAtTheEnd(t *testing.T) {
	tt.Drive(t, func() heartbeat { return heartbeat{} }, func(t *testing.T, d *tt.Driver[Num, Num]) {
		want(t, "at once", len(d.Send(Num{})), 0)
		want(t, "in 150 s", len(d.Advance(150*time.Second)), 2)
		want(t, "at the end", len(d.End()), 1)
	})
}

func TestStateExpiresAfterItsLastWrite(t *testing.T) {
	value, entries, items := topology.NewValue[int]("v").Expiring(time.Minute), topology.NewMap[int, int]("m").Expiring(time.Minute), topology.NewList[int]("l").Expiring(time.Minute)
	tt.DriveFunc(t, func(in Num, o *topology.Out[Seen]) error {
		*value.Edit(o)++
		entries.Set(o, in.N, 0)
		items.Append(o, in.N)
		o.Emit(Seen{State: fmt.Sprint(*value.Edit(o), entries.Len(o), slices.Collect(items.All(o)))})
		return nil
	}, func(t *testing.T, d *tt.Driver[Num, Seen]) {
		d.Bolt.Keeps(value, entries, items)
		for n, step := range []struct {
			wait time.Duration
			seen string
		}{{0, "1 1 [0]"}, {40 * time.Second, "2 2 [0 1]"}, {40 * time.Second, "3 2 [1 2]"}, {61 * time.Second, "1 1 [3]"}} {
			if d.Advance(step.wait); n == 2 {
				d.Cluster().RollBack()
			}
			want(t, "seen", d.Send(Num{n})[0].State, step.seen)
		}
	})
}

func TestAVersionThatWouldMisreadStateIsRefused(t *testing.T) {
	type before struct{ Count int }
	describe := func(id, key string, s topology.State) *conf.Topology {
		topo := workers(1)
		topology.AddFunc(topo, id, 1, addUp, tt.AddFeeder[Keyed](topo, "source").Fields(key)).Keeps(s)
		description, err := topo.Describe()
		if err != nil {
			t.Fatal(err)
		}
		return &description
	}
	ledger := conf.Ledger{Shards: map[int]conf.Shard{0: {}}}.For(describe("b", "key", topology.NewValue[before]("s")))
	for refusal, next := range map[string]*conf.Topology{
		"<nil>":                         describe("b", "key", topology.NewValue[struct{ Count, More int64 }]("s")),
		"no longer has its value.count": describe("b", "key", topology.NewValue[struct{ Total int }]("s")),
		"changed its value.count from integer to float": describe("b", "key", topology.NewValue[struct{ Count float64 }]("s")),
		"was a value and is now a list":                 describe("b", "key", topology.NewList[before]("s")),
		`no longer has the state "s"`:                   describe("b", "key", topology.NewValue[before]("t")),
		"now has the key [n]":                           describe("b", "n", topology.NewValue[before]("s")),
		`no longer a bolt "b"`:                          describe("c", "key", topology.NewValue[before]("s")),
	} {
		got := fmt.Sprint(ledger.CheckState(next))
		want(t, got, strings.Contains(got, refusal), true)
		want(t, refusal+": keeps its slot", ledger.For(next).Slots[0].ID == ledger.Slots[0].ID, refusal == "<nil>")
	}
}
