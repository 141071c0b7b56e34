package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/gale/gale/exec/statespout"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

var (
	balance = topology.NewValue[int]("balance")
	seen    = topology.NewMap[int, int]("seen").Expiring(time.Hour)
	latest  = topology.NewList[int]("latest").Expiring(time.Hour)
	brief   = topology.NewValue[bool]("brief").Expiring(time.Minute)
)

// book forgets a key when it gets 0.
func book(in Total, out *topology.Out[Word]) error {
	if in.Count == 0 {
		balance.Delete(out)
		seen.Clear(out)
		latest.Clear(out)
		return nil
	}
	*balance.Edit(out) += in.Count
	brief.Set(out, true)
	times, _ := seen.Edit(out, in.Count)
	*times++
	seen.Set(out, -1, seen.Len(out))
	others, _ := seen.Get(out, -1)
	seen.Delete(out, -1)
	if latest.Append(out, in.Count); latest.Len(out) > 2 {
		latest.Drop(out, 1)
	}
	total, _ := balance.Get(out)
	out.Emit(Word{fmt.Sprint(total, others, maps.Collect(seen.All(out)), slices.Collect(latest.All(out)))})
	return nil
}

func TestManagedState(t *testing.T) {
	topo := topology.New("test").Set("topology.workers", 2)
	feeder := topologytest.AddRewindingFeeder[Total](topo, "transfers")
	got := topologytest.Capture(topo, "got", 1, topology.AddFunc(topo, "book", 2, book, feeder.Fields("word")).Key("word").Keeps(balance, seen, latest, brief).Global())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		topologytest.SeedValue(c, "book", balance, 100, "ann")
		topologytest.SeedMap(c, "book", seen, map[int]int{5: 1}, "ann")
		topologytest.SeedList(c, "book", latest, []int{4, 5}, "ann")
		feeder.Feed(Total{"ann", 5}, Total{"bo", 1}, Total{"bo", 0})
		c.Wait()
		c.Commit()
		c.RollBack()
		feeder.Feed(Total{"ann", 7})
		c.Wait()
		expect(t, sorted(got.All()), "[{1 1 map[1:1] [1]} {105 1 map[5:2] [5 5]} {112 2 map[5:2 7:1] [5 7]}]")
		c.Advance(2 * time.Minute)
		total, _ := topologytest.ValueOf(c, "book", balance, "ann")
		_, kept := topologytest.ValueOf(c, "book", balance, "bo")
		_, fresh := topologytest.ValueOf(c, "book", brief, "ann")
		expect(t, []any{total, kept, fresh, topologytest.MapOf(c, "book", seen, "ann"), topologytest.ListOf(c, "book", latest, "ann")}, "[112 false false map[5:2 7:1] [5 7]]")
		expect(t, []any{len(c.RollBacks()), len(c.Positions("transfers"))}, "[0 1]")
	})
}

type Event struct {
	Word string
	At   time.Time
}

func second(n int64) time.Time { return time.Unix(n, 0).UTC() }

// alarms sets a timer after each event, and counts each key's events when the transaction finishes.
type alarms struct{ keys []topology.Key }

func (a *alarms) Process(in Event, out *topology.Out[Total]) error {
	out.SetTimer(in.At.Add(10 * time.Second))
	out.SetTimer(in.At.Add(11 * time.Second))
	out.CancelTimer(in.At.Add(11 * time.Second))
	a.keys = append(a.keys, out.Key())
	return nil
}

func (a *alarms) Finish(_ topology.Transaction, out *topology.Out[Total]) error {
	for _, key := range a.keys {
		out.WithKey(key, func() { *balance.Edit(out)++ })
	}
	a.keys = nil
	return nil
}

func (a *alarms) Timer(at time.Time, out *topology.Out[Total]) error {
	out.Emit(Total{"due", int(at.Unix())})
	return nil
}

func TestTimersAndWindows(t *testing.T) {
	topo := topology.New("test")
	feeder := topologytest.AddRewindingFeeder(topo, "events", Event{"a", second(100)}, Event{"a", second(103)})
	due := topologytest.Capture(topo, "due", 1, topology.AddBolt(topo, "alarms", 1, func() *alarms { return &alarms{} }, feeder.Fields("word")).
		Keeps(balance).EventTime("at", time.Minute).TimersReach(time.Minute).Global())
	counted := must(window.Add(topo, "window", 1, window.Spec{Size: 10 * time.Second, Time: "at", Lag: time.Minute, By: []string{"word"}}, window.Aggregate[Event, int, Total]{
		Add:   func(into *int, _ Event) error { *into++; return nil },
		Merge: func(into *int, later int) { *into += later },
		Emit: func(w window.Window, n int, out *topology.Out[Total]) error {
			out.Emit(Total{fmt.Sprint(w.Start.Unix(), w.End.Unix()), n})
			return nil
		},
	}, feeder.Fields("word")))
	windows, late := topologytest.Capture(topo, "windows", 1, counted.Global()), topologytest.Capture(topo, "late", 1, topology.Side(counted, window.Late[Event]()).Global())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.Wait()
		c.AdvanceWatermark(second(112))
		events, _ := topologytest.ValueOf(c, "alarms", balance, "a")
		expect(t, []any{events, due.All(), windows.All()}, "[2 [{due 110}] [{100 110 2}]]")
		feeder.Feed(Event{"b", second(101)})
		feeder.End()
		c.WaitEnded()
		expect(t, []any{sorted(due.All()), len(late.All())}, "[[{due 110} {due 111} {due 113}] 1]")
	})
}

// rewinding emits the numbers below 4.
type rewinding struct {
	next int
	task *topology.Task
}

func (s *rewinding) Open(task *topology.Task) error { s.task = task; return nil }
func (s *rewinding) Ack(uint64)                     {}
func (s *rewinding) Fail(uint64)                    {}

func (s *rewinding) Seek(saved topology.Positions) (err error) {
	if at, ok := saved["only"]; ok {
		s.next, err = strconv.Atoi(string(at))
	}
	return err
}

func (s *rewinding) Positions() topology.Positions {
	return topology.Positions{"only": []byte(strconv.Itoa(s.next))}
}

func (s *rewinding) Backlog() []string {
	if s.next < 4 {
		return []string{"only"}
	}
	return nil
}

func (s *rewinding) Next(_ context.Context, out *topology.SpoutOut[Word]) error {
	if current, committed := s.task.Progress(); committed > current {
		return errors.New("a later transaction has committed")
	}
	for ; s.next < 4; s.next++ {
		out.Partition("only")
		out.Emit(uint64(s.next), Word{strconv.Itoa(s.next)})
	}
	return nil
}

// committer refuses the word 2.
type committer struct {
	bundle topology.Bundle
	task   *topology.Task
	log    *journal
}

func (c *committer) Open(task *topology.Task) error { c.task = task; return nil }
func (c *committer) Prepare() ([]byte, error)       { return c.bundle.Take(), nil }

func (c *committer) Process(in topology.Tuple, _ *topology.Out[topology.None]) error {
	c.bundle.Add(in)
	return nil
}

func (c *committer) Commit(txn topology.Transaction, prepared []byte) error {
	var refusals []topology.Refusal
	for i, in := range must(topology.Unbundle(prepared)) {
		if in.Get("word") == "2" {
			refusals = append(refusals, topology.Refusal{Index: i, Input: in, Cause: errors.New("mine")})
		} else {
			c.log.note(in.Get("word"), txn.Run != "", txn.Part, txn.Number > 0)
		}
	}
	return c.task.Refuse(txn, refusals...)
}

// holder settles its inputs only when their transaction waits for them.
type holder struct{ held []topology.Held }

func (h *holder) Process(_ Word, out *topology.Out[topology.None]) error {
	h.held = append(h.held, out.Hold())
	return nil
}

func (h *holder) Flush(reason topology.FlushReason, out *topology.Out[topology.None]) error {
	if reason == topology.FlushBarrier {
		out.Settle(nil, h.held...)
		h.held = nil
	}
	return nil
}

func TestASpoutThatRewindsAndACommitter(t *testing.T) {
	topo, log := topology.New("test"), &journal{}
	source := topology.AddSpout(topo, "numbers", 1, func() *rewinding { return &rewinding{} })
	topology.AddBolt(topo, "commit", 1, func() *committer { return &committer{log: log} }, topology.As[topology.Tuple](source).Global())
	topology.AddBolt(topo, "hold", 1, func() *holder { return &holder{} }, source.Global())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.WaitUntil("one is refused", func() bool { return len(c.Rejected()) > 0 })
		c.RollBack()
		c.Wait()
		expect(t, log, "0 true 0 true; 1 true 0 true; 3 true 0 true")
		expect(t, []any{string(c.Positions("numbers")["only"]), len(c.Rejected())}, "[4 1]")
	})
}

// prices lists two records, changes them after a minute, and asks to be listed again after another.
type prices struct{ polls int }

func (p *prices) List(_ context.Context, out *topology.StateOut[Total]) error {
	out.Add("a", Total{"wind", 1 + p.polls})
	if p.polls == 0 {
		out.Add("b", Total{"rain", 2})
	}
	return nil
}

func (p *prices) Poll(ctx context.Context, out *topology.StateOut[Total]) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Minute):
	}
	if p.polls++; p.polls == 2 {
		return topology.ErrRelist
	}
	out.Remove("b")
	return nil
}

type follower struct{ log *journal }

func (f follower) Add(id string, k statespout.Knob) { f.log.note("add", id, k.Value) }
func (f follower) Remove(id string)                 { f.log.note("remove", id) }

type pricer struct {
	view  *topology.View[Total]
	index *topology.Index[string, Total]
	log   *journal
}

func (p *pricer) Open(task *topology.Task) error {
	p.view = must(topology.Watch[Total](task, "prices"))
	p.index = topology.IndexBy(p.view, func(t Total) string { return t.Word })
	p.view.OnChange(func(id string, old, now *Total) {
		if now == nil {
			p.log.note("gone", id, old.Word)
		}
	})
	return topology.Follow[statespout.Knob](task, "knobs", follower{p.log})
}

func (p *pricer) Process(in Word, out *topology.Out[Word]) error {
	a, _ := p.view.Get("a")
	return pass(Word{fmt.Sprint(a.Count, p.view.Len(), maps.Collect(p.view.All()), maps.Collect(p.index.Get(in.Word)))}, out)
}

func TestSubscriptions(t *testing.T) {
	topo, log := topology.New("test"), &journal{}
	records := topology.AddStateSpout(topo, "prices", 1, func() *prices { return &prices{} })
	knobs := statespout.AddKnobs(topo, "knobs", map[string]string{"mood": "calm"})
	feeder := topologytest.AddFeeder(topo, "words", Word{"rain"})
	got := topologytest.Capture(topo, "got", 1, topology.AddBolt(topo, "pricer", 1, func() *pricer { return &pricer{log: log} }, feeder.Shuffle()).
		Subscribes(records.All(), knobs.All()).Global())
	synced := topologytest.Capture(topo, "synced", 1, topology.Side(records, topology.Synced).Global())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.Wait()
		c.Set("mood", "wild")
		c.Advance(150 * time.Second)
		feeder.Feed(Word{"wind"})
		c.Wait()
		expect(t, got.All(), "[{1 2 map[a:{wind 1} b:{rain 2}] map[b:{rain 2}]} {3 1 map[a:{wind 3}] map[a:{wind 3}]}]")
		expect(t, log, "add mood calm; add mood wild; gone b rain")
		expect(t, slices.Contains(synced.All(), topology.SyncStatus{ID: "b", Removed: true}), "true")
	})
}
