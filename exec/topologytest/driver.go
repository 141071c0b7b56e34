package topologytest

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/topology"
)

// Driver runs one task of one bolt, on the real engine. Nothing that fails is replayed.
type Driver[I, O any] struct {
	// Topology and Bolt may be changed until the first call of a method: to set config or a tick,
	// add hooks, or capture another stream.
	Topology *topology.Topology
	Bolt     *topology.Component[I, O]

	t        *testing.T
	cluster  *Cluster
	input    *Feeder[I]
	output   *Captured[O]
	failures *Captured[topology.Failure]
	sent     int
	returned int
}

// Drive calls test with a driver for a bolt whose input is a struct. Afterwards it lets the time-out pass
// if need be, and fails the test if the bolt holds an input that it never settles.
func Drive[B topology.Bolt[I, O], I, O any](t *testing.T, factory func() B, test func(t *testing.T, d *Driver[I, O])) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		d := &Driver[I, O]{Topology: topology.New("drive"), t: t}
		d.input = AddFeeder[I](d.Topology, "input").NoReplay()
		d.Bolt = topology.AddBolt(d.Topology, "bolt", 1, factory, d.input.Global())
		test(t, d)
		if unsettled := d.unsettled(); len(unsettled) > 0 {
			t.Errorf("the bolt never settled %d of the inputs that it held, such as %s", len(unsettled), unsettled[0].Tuple)
		}
	})
}

// DriveFunc is Drive for a bolt that is only a function.
func DriveFunc[I, O any](t *testing.T, process func(I, *topology.Out[O]) error, test func(t *testing.T, d *Driver[I, O])) {
	t.Helper()
	Drive(t, func() funcBolt[I, O] { return process }, test)
}

type funcBolt[I, O any] func(I, *topology.Out[O]) error

func (f funcBolt[I, O]) Process(in I, out *topology.Out[O]) error { return f(in, out) }

func (d *Driver[I, O]) unsettled() []topology.Failure {
	before := len(d.Failures())
	d.Cluster().WaitUntil("every input is settled", func() bool { return len(d.Acked())+len(d.Failures()) == d.sent })
	return slices.DeleteFunc(d.Failures()[before:], func(f topology.Failure) bool { return f.Reason != "timeout" })
}

// Cluster returns the cluster that runs the bolt, whose id there is "bolt".
func (d *Driver[I, O]) Cluster() *Cluster {
	d.t.Helper()
	if d.cluster == nil {
		d.output = &Captured[O]{}
		if len(d.Bolt.FieldNames()) > 0 {
			d.output = Capture(d.Topology, "output", 1, d.Bolt.Global())
		}
		d.failures = Capture(d.Topology, "failures", 1, topology.Side(d.input, topology.Failed).Global())
		d.cluster = Start(d.t, d.Topology)
	}
	return d.cluster
}

// Send gives the bolt some inputs, and returns what it has emitted on its default stream since the last call.
// No time passes, unless there is a transaction to commit. The inputs come in batches of 1, 2, 3 and so on, each followed by a Flush,
// so that a bolt which counts on where batches end is found out.
func (d *Driver[I, O]) Send(values ...I) []O {
	d.t.Helper()
	c := d.Cluster()
	for size := 1; len(values) > 0; size++ {
		batch := values[:min(size, len(values))]
		values, d.sent = values[len(batch):], d.sent+len(batch)
		d.input.Feed(batch...)
		c.Advance(0)
	}
	if c.description.Transactional() {
		c.WaitUntil("every input is settled", func() bool { return len(d.input.Acked())+len(d.input.Failed()) == d.sent })
		c.Commit()
	}
	return d.emitted()
}

// Advance lets simulated time pass, with its ticks, and returns what was emitted.
func (d *Driver[I, O]) Advance(by time.Duration) []O {
	d.t.Helper()
	d.Cluster().Advance(by)
	return d.emitted()
}

// End ends the input, waits for the bolt's last Flush, and returns what was emitted.
func (d *Driver[I, O]) End() []O {
	d.t.Helper()
	d.input.End()
	d.Cluster().WaitEnded()
	return d.emitted()
}

// Restart gives the task a new instance, as a panic would. What the old one held fails.
func (d *Driver[I, O]) Restart() {
	d.t.Helper()
	d.Cluster().KillTask(d.Cluster().Tasks("bolt")[0].Task)
}

func (d *Driver[I, O]) emitted() []O {
	fresh := d.output.All()[d.returned:]
	d.returned += len(fresh)
	return fresh
}

// Acked returns the inputs that were acked or rejected.
func (d *Driver[I, O]) Acked() []I { return d.input.Acked() }

// Failures returns the inputs that failed, with their causes.
func (d *Driver[I, O]) Failures() []topology.Failure {
	d.Cluster()
	return d.failures.All()
}

// Rejected returns the inputs that the bolt set aside.
func (d *Driver[I, O]) Rejected() []rejects.Record { return d.Cluster().Rejected() }
