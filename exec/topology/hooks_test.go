package topology_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// diary keeps events by who saw them.
type diary struct {
	mu     sync.Mutex
	events map[string][]string
}

func (d *diary) add(who string, event ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.events == nil {
		d.events = map[string][]string{}
	}
	d.events[who] = append(d.events[who], strings.TrimSpace(fmt.Sprintln(event...)))
}

func (d *diary) of(who string) string { return strings.Join(d.events[who], "\n") }

type recorder struct {
	*diary
	who string
}

func (r *recorder) Prepare(task *topology.Task) error {
	r.who = task.Component()
	r.add(r.who, "prepare")
	return nil
}
func (r *recorder) Cleanup()                        { r.add(r.who, "cleanup") }
func (r *recorder) Emit(e topology.EmitInfo)        { r.add(r.who, "emit", e.Tuple, e.To) }
func (r *recorder) SpoutAck(s topology.SpoutInfo)   { r.add(r.who, "ack", s.ID, s.Tuple, s.Latency) }
func (r *recorder) SpoutFail(s topology.SpoutInfo)  { r.add(r.who, "fail", s.ID, s.Failure) }
func (r *recorder) BoltExecute(b topology.BoltInfo) { r.add(r.who, "execute", b.Tuple, b.Latency) }
func (r *recorder) BoltAck(b topology.BoltInfo)     { r.add(r.who, "ack", b.Tuple, b.Latency) }
func (r *recorder) BoltFail(b topology.BoltInfo)    { r.add(r.who, "fail", b.Tuple, b.Err) }
func (r *recorder) BoltReject(b topology.BoltInfo)  { r.add(r.who, "reject", b.Tuple, b.Err) }

func TestTaskHooksSeeEveryEvent(t *testing.T) {
	for _, grouping := range []conf.Grouping{conf.Shuffle, conf.None} {
		var d diary
		topo := workers(2).Set(conf.KeyTaskHooks, []string{"record"})
		topo.RegisterTaskHook("record", func() topology.TaskHook { return &recorder{diary: &d} })
		source := tt.AddFeeder[Num](topo, "source").NoReplay()
		relay := topology.AddFunc(topo, "relay", 1, pass, source.Shuffle()).Set(conf.KeyTaskHooks, "")
		topology.AddFunc(topo, "sink", 1, func(in Num, _ *sink) error {
			time.Sleep(3 * time.Millisecond)
			return []error{nil, errBad, topology.Reject(errBad)}[in.N]
		}, relay.Grouped(grouping))
		tt.Run(t, topo, func(_ *testing.T, c *tt.Cluster) {
			for _, n := range numbers(3) {
				source.Feed(n)
				c.Wait()
			}
		})
		want(t, "relay", d.of("relay"), "")
		want(t, "source", d.of("source"), `prepare
emit {"n":0} [1]
ack 0 {"n":0} 3ms
emit {"n":1} [1]
fail 1 {error sink bad tuple 1}
emit {"n":2} [1]
ack 2 {"n":2} 3ms
cleanup`)
		want(t, "sink", d.of("sink"), `prepare
execute {"n":0} 3ms
ack {"n":0} 3ms
execute {"n":1} 3ms
fail {"n":1} bad tuple
execute {"n":2} 3ms
reject {"n":2} bad tuple
cleanup`)
	}
}

type clumsyHook struct{ topology.BaseTaskHook }

func (clumsyHook) BoltAck(topology.BoltInfo) { panic("oops") }

func TestAHooksPanicHarmsNoTuple(t *testing.T) {
	topo := workers(1)
	source := tt.AddFeeder(topo, "source", numbers(10)...)
	topology.AddBolt(topo, "sink", 1, func() inspector {
		return inspector{func(task *topology.Task) { want(t, "error", task.AddHook(clumsyHook{}), nil) }}
	}, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		want(t, "counts", c.Counts("sink"), stats.Counts{Acked: 10})
		want(t, "error", c.Tasks("sink")[0].LastError.Message, "the hook topology_test.clumsyHook: panic: oops")
	})
}

func TestAnUnknownHookIsRefused(t *testing.T) {
	topo := workers(1).Set(conf.KeyTaskHooks, "log, rekord")
	topo.RegisterTaskHook("record", func() topology.TaskHook { return topology.BaseTaskHook{} })
	tt.AddFeeder[Num](topo, "source")
	_, err := topo.Describe()
	want(t, "error", fmt.Sprint(err), `topology.auto.task.hooks names "rekord", but there is no such hook (there are: log, record)`)
}

type bracket struct {
	*diary
	name, worker string
}

func (b *bracket) Start(w *topology.Worker) error {
	b.worker = fmt.Sprint(w.ID())
	b.add(b.worker, "start", b.name)
	time.Sleep(time.Second)
	w.SetResource(b.name, b)
	return nil
}

func (b *bracket) Shutdown() error {
	b.add(b.worker, "shut down", b.name)
	return nil
}

type sharer struct{ pool *bracket }

func (s *sharer) Open(task *topology.Task) (err error) {
	if s.pool, err = topology.Resource[*bracket](task, "second"); err != nil {
		return err
	}
	_, wrongType := topology.Resource[int](task, "first")
	_, missing := topology.Resource[int](task, "third")
	if wrongType == nil || missing == nil || len(task.TaskData()) > 0 {
		return errors.New("it found what is not there")
	}
	opens, _ := task.ExecutorData()["opens"].(int)
	task.ExecutorData()["opens"], task.TaskData()["mine"] = opens+1, true
	s.pool.add(s.pool.worker, "open", opens+1)
	return nil
}

func (s *sharer) Process(Num, *sink) error { return nil }
func (s *sharer) Close() error             { s.pool.add(s.pool.worker, "close"); return nil }

func TestWorkerHooksBracketEveryTask(t *testing.T) {
	var d diary
	topo := workers(2)
	for _, name := range []string{"first", "second"} {
		topo.AddWorkerHook(func() topology.WorkerHook { return &bracket{diary: &d, name: name} })
	}
	topology.AddBolt(topo, "share", 2, func() *sharer { return &sharer{} }, tt.AddFeeder[Num](topo, "source").Shuffle()).Tasks(4)
	tt.Run(t, topo, func(_ *testing.T, c *tt.Cluster) {
		c.KillTask(1)
		c.KillTask(3)
	})
	for _, worker := range []string{"1", "2"} {
		events := []string{"start first", "start second", "open 1", "open 2", "close", "open 3", "close", "close", "shut down second", "shut down first"}
		if !slices.Equal(d.events[worker], events) {
			t.Errorf("worker %s: %q", worker, d.events[worker])
		}
	}
}
