package topology_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

type plainBolt struct{}

func (plainBolt) Process(Num, *out) error { return nil }

type wrongTick struct{ plainBolt }

func (wrongTick) Tick(time.Time) error { return nil }

type pointerOpen struct{ plainBolt }

func (*pointerOpen) Open(*topology.Task) error { return nil }

type halfPositioner struct{ funcSpout }

func (*halfPositioner) Seek(topology.Positions) error { return nil }

func emitting[O any](t *topology.Topology, source topology.Stream[Num]) {
	topology.AddFunc(t, "b", 1, func(Num, *topology.Out[O]) error { return nil }, source.Shuffle())
}

func TestMistakesAreNamedWhenTheTopologyIsBuilt(t *testing.T) {
	type (
		topo   = *topology.Topology
		stream = topology.Stream[Num]
	)
	for message, wire := range map[string]func(topo, stream){
		`bolt "b": "source" has no field "wrod" (it has: n)`: func(t topo, s stream) { topology.AddFunc(t, "b", 1, pass, s.Fields("wrod")) },
		`bolt "b": "source" has no field "m" (it has: n)`: func(t topo, s stream) {
			tt.Capture(t, "b", 1, topology.As[struct{ M int }](s).Shuffle())
		},
		`bolt "source": another component has this id`: func(t topo, s stream) { topology.AddFunc(t, "source", 1, pass, s.Shuffle()) },
		`bolt "b": it has no input`:                    func(t topo, _ stream) { topology.AddFunc(t, "b", 1, pass) },
		`parallelism is 0`:                             func(t topo, s stream) { topology.AddFunc(t, "b", 0, pass, s.Shuffle()) },
		`2 tasks are too few`:                          func(t topo, s stream) { topology.AddFunc(t, "b", 3, pass, s.Shuffle()).Tasks(2) },
		`belong to gale`:                               func(t topo, s stream) { topology.AddFunc(t, "__b", 1, pass, s.Shuffle()) },
		`subscribes to "source" twice`:                 func(t topo, s stream) { topology.AddFunc(t, "b", 1, pass, s.Shuffle(), s.All()) },
		`"source" is not declared direct`:              func(t topo, s stream) { topology.AddFunc(t, "b", 1, pass, s.Direct()) },
		`needs a direct grouping, not shuffle`:         func(t topo, s stream) { topology.AddFunc(t, "b", 1, pass, s.DeclareDirect().Shuffle()) },
		`could split its key (n)`:                      func(t topo, s stream) { topology.AddFunc(t, "b", 2, pass, s.Shuffle()).Key("n") },
		`TickEvery needs a bolt with a Tick method`:    func(t topo, s stream) { topology.AddFunc(t, "b", 1, pass, s.Shuffle()).TickEvery(time.Second) },
		`not a stream of this topology`: func(t topo, _ stream) {
			topology.AddFunc(t, "b", 1, pass, tt.AddFeeder[Num](topology.New("other"), "source").Shuffle())
		},
		`"b" has no stream "default" (it has: rejected)`: func(t topo, s stream) {
			tt.Capture(t, "c", 1, tt.Capture(t, "b", 1, s.Shuffle()).Shuffle())
		},
		`the method Tick of topology_test.wrongTick is a func(time.Time) error`: func(t topo, s stream) {
			topology.AddBolt(t, "b", 1, func() wrongTick { return wrongTick{} }, s.Shuffle())
		},
		`the factory must return a pointer`: func(t topo, s stream) {
			topology.AddBolt(t, "b", 1, func() pointerOpen { return pointerOpen{} }, s.Shuffle())
		},
		`has the method Seek, so it needs Positions too`: func(t topo, _ stream) {
			topology.AddSpout(t, "s", 1, func() *halfPositioner { return nil })
		},
		`field "c": a chan int cannot travel`:       emitting[struct{ C []chan int }],
		`the unexported field secret`:               emitting[struct{ secret int }],
		`string is not one`:                         emitting[string],
		`topology.workers is "many", but must be a`: func(t topo, _ stream) { t.Set("topology.workers", "many") },
		`cannot rewind`:                             func(t topo, _ stream) { t.Set("topology.guarantee", "exactly-once") },
	} {
		built := topology.New("test")
		wire(built, tt.AddFeeder[Num](built, "source").Stream)
		if _, err := built.Describe(); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}
