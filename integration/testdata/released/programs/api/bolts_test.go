package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/tuple"
)

type (
	Word  struct{ Word string }
	Total struct {
		Word  string
		Count int `gale:"n"`
	}
)

// expect compares a value as it prints.
func expect(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func sorted[T any](values []T) (texts []string) {
	for _, v := range values {
		texts = append(texts, fmt.Sprint(v))
	}
	slices.Sort(texts)
	return texts
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func words(text string) (all []Word) {
	for word := range strings.FieldsSeq(text) {
		all = append(all, Word{word})
	}
	return all
}

func pass(in Word, out *topology.Out[Word]) error {
	out.Emit(in)
	return nil
}

// journal is what components on any goroutine have noted.
type journal struct {
	mu    sync.Mutex
	notes map[string]bool
}

func (j *journal) note(values ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.notes == nil {
		j.notes = map[string]bool{}
	}
	j.notes[strings.TrimSpace(fmt.Sprintln(values...))] = true
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Join(slices.Sorted(maps.Keys(j.notes)), "; ")
}

// counter emits its totals at each tick, and their number at the end of input.
type counter struct {
	counts map[string]int
	step   int
}

func (c *counter) Open(task *topology.Task) (err error) {
	c.counts = map[string]int{}
	task.Counter("opened").Add(1)
	task.Gauge("entries").Set(1)
	task.Histogram("size").Observe(1)
	task.Log().Debug("open")
	c.step, err = task.Config().Int("step", 1)
	return errors.Join(err, task.Context().Err())
}

func (c *counter) Process(in Word, _ *topology.Out[Total]) error {
	c.counts[strings.Clone(in.Word)] += c.step
	return nil
}

func (c *counter) Tick(_ time.Time, out *topology.Out[Total]) error {
	for word, count := range c.counts {
		out.EmitUnanchored(Total{word, count})
	}
	return nil
}

func (c *counter) Flush(reason topology.FlushReason, out *topology.Out[Total]) error {
	if reason == topology.FlushEnded {
		out.EmitUnanchored(Total{"all", len(c.counts)})
	}
	return nil
}

func (*counter) Close() error { return nil }

func TestOneBolt(t *testing.T) {
	topologytest.Drive(t, func() *counter { return &counter{} }, func(t *testing.T, d *topologytest.Driver[Word, Total]) {
		d.Topology.Set("step", 2)
		d.Bolt.TickEvery(time.Minute)
		expect(t, d.Send(words("wind rain wind")...), "[]")
		expect(t, sorted(d.Advance(90*time.Second)), "[{rain 2} {wind 4}]")
		expect(t, sorted(d.Acked()), "[{rain} {wind} {wind}]")
		d.Restart()
		d.Send(Word{"snow"})
		expect(t, slices.Contains(d.End(), Total{"all", 1}), "true")
	})
}

func TestWhatABoltCanSay(t *testing.T) {
	seen := map[string]int{}
	topologytest.DriveFunc(t, func(in Word, out *topology.Out[Word]) error {
		switch seen[in.Word]++; {
		case in.Word == "bad":
			return topology.Reject(errors.New("mine"))
		case in.Word == "away" && seen[in.Word] == 1:
			return topology.Unavailable(errors.New("not yet"))
		case in.Word == "flaky" && seen[in.Word] == 1:
			return errors.New("oops")
		}
		return pass(in, out)
	}, func(t *testing.T, d *topologytest.Driver[Word, Word]) {
		got := append(d.Send(words("good bad away flaky")...), d.Advance(time.Minute)...)
		expect(t, sorted(got), "[{away} {good}]")
		if len(d.Failures()) != 1 || len(d.Rejected()) != 1 {
			t.Fatal(d.Failures(), d.Rejected())
		}
		f, r := d.Failures()[0], d.Rejected()[0]
		expect(t, []any{f.Tuple.Get("word"), f.Stream, f.Reason, f.Attempt, strings.Contains(f.Cause, "oops")}, "[flaky default error 1 true]")
		expect(t, []any{string(r.Tuple), strings.Contains(r.Cause, "mine")}, `[{"word":"bad"} true]`)
	})
}

// pairs holds each input until there is a second.
type pairs struct {
	held  []topology.Held
	count int
}

func (p *pairs) Process(_ Word, out *topology.Out[Total]) error {
	if p.held = append(p.held, out.Hold()); len(p.held) == 2 {
		p.count++
		out.EmitFrom(Total{out.Source().Component, p.count}, p.held...)
		out.Settle(nil, p.held...)
		p.held = nil
	}
	return nil
}

const (
	long   topology.Named[Word] = "long"
	chosen topology.Named[Word] = "chosen"
)

type router struct {
	task *topology.Task
	sent *journal
}

func (r *router) Open(task *topology.Task) error {
	r.task = task
	r.sent.note(task.Component(), task.ComponentOf(task.ID()), slices.Contains(task.Components(), "words"), task.Streams("words")[0].Fields)
	return nil
}

func (r *router) Process(in Word, out *topology.Out[Word]) error {
	if len(in.Word) > 3 {
		topology.To(out, long).Emit(in)
		r.sent.note(r.task.ComponentOf(out.SentTo()[0]))
	}
	topology.To(out, chosen).EmitDirect(r.task.TasksOf("direct")[1], in)
	return nil
}

func TestGroupingsAndStreams(t *testing.T) {
	topo, sent := topology.New("test").Set("topology.workers", 3), &journal{}
	feeder := topologytest.AddFeeder(topo, "words", words("the wind the rain")...)
	first := topology.AddFunc(topo, "first", 2, pass, feeder.Shuffle()).Tasks(4).Stateless()
	fused := topology.AddFunc(topo, "fused", 2, pass, first.None()).Tasks(4)
	routed := topology.AddBolt(topo, "router", 1, func() *router { return &router{sent: sent} }, feeder.Global())
	capture := func(id string, in topology.Input[Word]) *topologytest.Captured[Word] {
		return topologytest.Capture(topo, id, 2, in)
	}
	spread := []*topologytest.Captured[Word]{capture("shuffle", fused.Shuffle()), capture("near", fused.LocalOrShuffle()),
		capture("partial", fused.PartialKey("word"))}
	together := []*topologytest.Captured[Word]{capture("global", fused.Global()), capture("direct", topology.Side(routed, chosen).DeclareDirect().Direct()),
		capture("custom", fused.Custom(func(_ *topology.Task, targets []int) topology.Grouper {
			return func(to []int, _ topology.Tuple) []int { return append(to, targets[0]) }
		}))}
	keyed, all, side := capture("fields", fused.Fields("word")), capture("all", fused.All()), capture("side", topology.Side(routed, long).Shuffle())
	paired := topologytest.Capture(topo, "paired", 1, topology.AddBolt(topo, "pairs", 1, func() *pairs { return &pairs{} }, feeder.Global()).Shuffle())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.Wait()
		for _, got := range slices.Concat(spread, together, []*topologytest.Captured[Word]{keyed}) {
			expect(t, sorted(got.All()), "[{rain} {the} {the} {wind}]")
		}
		for _, got := range together {
			expect(t, len(got.ByTask()), "1")
		}
		for _, got := range keyed.ByTask() {
			expect(t, strings.Count(fmt.Sprint(got), "the")%2, "0")
		}
		expect(t, []any{len(all.All()), sorted(side.All()), paired.All()}, "[8 [{rain} {wind}] [{words 1} {words 2}]]")
		expect(t, sent, "router router true [word]; side")
		expect(t, []any{len(c.Tasks("first")), c.Counts("words").Acked, len(c.Workers()), len(feeder.Acked()), feeder.Failed()}, "[4 4 3 4 []]")
	})
}

type Badge struct{ Level int }

type Everything struct {
	Small   int8
	Large   uint64
	Half    float32
	Flag    bool
	Text    string `gale:"label"`
	Raw     []byte
	At      time.Time
	None    *int
	List    []int
	Map     map[string]bool
	Inner   Word
	Address netip.Addr
	Any     any
}

func init() { tuple.Register[Badge]("badge") }

func TestValuesAndViews(t *testing.T) {
	sent := Everything{-1, 1 << 63, 0.5, true, "é", []byte{255}, time.Unix(1, 2).UTC(), nil, []int{1}, map[string]bool{"k": true}, Word{"w"},
		netip.MustParseAddr("192.0.2.1"), Badge{2}}
	topo := topology.New("test").Set("topology.workers", 2)
	feeder := topologytest.AddFeeder(topo, "values", sent)
	whole := topologytest.Capture(topo, "whole", 2, feeder.All())
	plain := topologytest.Capture(topo, "plain", 1, topology.As[topology.Tuple](feeder).Shuffle())
	part := topologytest.Capture(topo, "part", 1, topology.As[struct{ Label string }](feeder).Shuffle())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.Wait()
		expect(t, fmt.Sprintf("%#v", whole.All()), fmt.Sprintf("%#v", []Everything{sent, sent}))
		expect(t, part.All(), "[{é}]")
		in := plain.All()[0]
		expect(t, in.Fields(), "[small large half flag label raw at none list map inner address any]")
		expect(t, fmt.Sprintf("%#v", in.Values()[:6]), `[]interface {}{-1, 0x8000000000000000, 0.5, true, "é", []uint8{0xff}}`)
	})
}

// numbers replays what fails, and wakes itself.
type numbers struct {
	due  []uint64
	task *topology.Task
	log  *journal
}

func (s *numbers) Open(task *topology.Task) error { s.task = task; return nil }
func (s *numbers) Activate() error                { s.log.note("activate"); return nil }
func (s *numbers) Deactivate() error              { s.log.note("deactivate"); return nil }
func (s *numbers) Ack(id uint64)                  { s.log.note("ack", id) }
func (s *numbers) Lag() (topology.Lag, bool)      { return topology.Lag{Records: int64(len(s.due))}, true }

func (s *numbers) Fail(id uint64) {
	s.log.note("fail", id)
	s.due = append(s.due, id)
	s.task.Wake()
}

func (s *numbers) Next(_ context.Context, out *topology.SpoutOut[Word]) error {
	if len(s.due) == 0 {
		return io.EOF
	}
	id := s.due[0]
	s.due = s.due[1:]
	out.Emit(id, Word{strconv.FormatUint(id, 10)})
	topology.SpoutTo(out, long).EmitUntracked(Word{"aside"})
	return nil
}

type hook struct {
	topology.BaseTaskHook
	log *journal
}

func (h hook) Prepare(task *topology.Task) error {
	task.TaskData()["hooked"], task.ExecutorData()["hooked"] = true, true
	return nil
}
func (h hook) Emit(i topology.EmitInfo)        { h.log.note("emit", i.Tuple.Source().Stream, len(i.To)) }
func (h hook) SpoutAck(i topology.SpoutInfo)   { h.log.note("spout-ack", i.ID, i.Latency >= 0) }
func (h hook) SpoutFail(i topology.SpoutInfo)  { h.log.note("spout-fail", i.Tuple, i.Failure.Reason) }
func (h hook) BoltExecute(i topology.BoltInfo) { h.log.note("execute", i.Err == nil) }
func (h hook) BoltAck(i topology.BoltInfo)     { h.log.note("bolt-ack", i.Tuple) }
func (h hook) BoltFail(i topology.BoltInfo)    { h.log.note("bolt-fail", i.Tuple) }
func (h hook) BoltReject(i topology.BoltInfo)  { h.log.note("bolt-reject", i.Tuple) }
func (h hook) Cleanup()                        { h.log.note("cleanup") }

type pool struct{ log *journal }

func (p pool) Start(w *topology.Worker) error { w.SetResource("pool", "open"); return nil }
func (p pool) Shutdown() error                { p.log.note("shutdown"); return nil }

// judge fails 2 once, and rejects 3.
type judge struct {
	log    *journal
	failed bool
}

func (j *judge) Open(task *topology.Task) error {
	err := task.AddHook(hook{log: j.log})
	j.log.note(must(topology.Resource[string](task, "pool")), task.TaskData()["hooked"], task.ExecutorData()["hooked"])
	return err
}

func (j *judge) Process(in Word, _ *topology.Out[topology.None]) error {
	if in.Word == "3" {
		return topology.Reject(errors.New("mine"))
	} else if in.Word == "2" && !j.failed {
		j.failed = true
		return errors.New("oops")
	}
	return nil
}

func TestASpoutWithHooks(t *testing.T) {
	spout, hooks := &journal{}, &journal{}
	topo := topology.New("test").RegisterTaskHook("notes", func() topology.TaskHook { return hook{log: hooks} })
	topo.AddWorkerHook(func() topology.WorkerHook { return pool{hooks} })
	source := topology.AddSpout(topo, "numbers", 1, func() *numbers { return &numbers{due: []uint64{1, 2, 3}, log: spout} }).
		Set("topology.auto.task.hooks", []string{"notes"})
	judged := topology.AddBolt(topo, "judge", 1, func() *judge { return &judge{log: hooks} }, source.Shuffle())
	aside := topologytest.Capture(topo, "aside", 1, topology.Side(source, long).Shuffle())
	failed := topologytest.Capture(topo, "failed", 1, topology.Side(source, topology.Failed).Shuffle())
	rejected := topologytest.Capture(topo, "rejected", 1, topology.Side(judged, topology.Rejected).Shuffle())
	synctest.Test(t, func(t *testing.T) {
		c := topologytest.Start(t, topo)
		c.WaitEnded()
		c.Deactivate()
		c.Activate()
		c.Stop()
	})
	f, r := failed.All()[0], rejected.All()[0]
	expect(t, []any{len(aside.All()), f.ID, f.Component, r.Source, r.Stream, r.Tuple, strings.Contains(r.Cause, "mine")}, `[4 2 judge numbers default {"word":"3"} true]`)
	expect(t, spout, "ack 1; ack 2; ack 3; activate; deactivate; fail 2")
	for _, want := range []string{`bolt-ack {"word":"1"}`, `bolt-fail {"word":"2"}`, `bolt-reject {"word":"3"}`, "cleanup", "emit default 1", "emit long 1",
		"execute false", "execute true", "open true true", "shutdown", "spout-ack 3 true", `spout-fail {"word":"2"} error`} {
		if !strings.Contains(hooks.String(), want) {
			t.Errorf("%s is not in %s", want, hooks)
		}
	}
}

func TestFaultsAndResending(t *testing.T) {
	topo, mended := topology.New("test").Set("topology.workers", 3), &journal{}
	feeder := topologytest.AddFeeder[Word](topo, "words")
	strict := topology.AddFunc(topo, "strict", 3, func(in Word, out *topology.Out[Word]) error {
		if in.Word == "bad" && mended.String() == "" {
			return topology.Reject(errors.New("mine"))
		}
		return pass(in, out)
	}, feeder.Shuffle())
	got := topologytest.Capture(topo, "got", 1, strict.Shuffle())
	topologytest.AddFeeder[Word](topo, "unused").NoReplay().End()
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.RefuseWrites(errors.New("full"))
		feeder.Feed(Word{"bad"})
		c.Advance(time.Second)
		expect(t, len(c.Rejected()), "0")
		c.RefuseWrites(nil)
		c.WaitUntil("the tuple is set aside", func() bool { return len(c.Rejected()) == 1 })
		mended.note("yes")
		expect(t, len(c.Resend()), "0")
		for i, fault := range []func(){func() { c.KillTask(c.Tasks("strict")[0].Task) }, func() { c.KillWorker(2) }, func() { c.LoseWorker(3) }} {
			c.Wait()
			fault()
			feeder.Feed(Word{strconv.Itoa(i)})
		}
		feeder.End()
		c.WaitEnded()
		expect(t, []any{slices.Compact(sorted(got.All())), len(c.Rejected())}, "[[{0} {1} {2} {bad}] 0]")
	})
}

type letters struct{}

func (letters) Process(in Word, out *topology.Out[topology.None]) error {
	*topology.PerRequest[int](out) += len(in.Word)
	return nil
}

func (letters) Complete(round int, out *topology.Out[topology.None]) error {
	out.Reply(fmt.Sprint(*topology.PerRequest[int](out), " in round ", round))
	return nil
}

func TestAFunctionWithACycle(t *testing.T) {
	topo := topology.New("test")
	calls := topology.AddFunction(topo, "calls", 1, "letters")
	shorter := topology.AddFunc(topo, "shorter", 2, func(in Word, out *topology.Out[Word]) error {
		if in.Word != "" {
			out.Emit(Word{in.Word[1:]})
		}
		return nil
	}, topology.AddFunc(topo, "begin", 1, func(in topology.Request, out *topology.Out[Word]) error { return pass(Word{in.Args}, out) }, calls.Shuffle()).Shuffle())
	shorter.From(shorter.Shuffle())
	topology.AddBolt(topo, "sum", 1, func() letters { return letters{} }, shorter.Global())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		expect(t, must(c.Call("letters", "wind")), "6 in round 0")
	})
}
