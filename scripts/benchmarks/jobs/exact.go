package main

import (
	"context"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/window"
	"github.com/gale/gale/scripts/benchmarks/round"
)

// rewinding makes a source one that can be exactly once. A round in which it had to go back has a wrong answer.
type rewinding struct{ at *int64 }

func (r rewinding) Seek(saved topology.Positions) (err error) {
	if position, ok := saved[""]; ok {
		*r.at, err = strconv.ParseInt(string(position), 10, 64)
	}
	return err
}

func (r rewinding) Positions() topology.Positions {
	return topology.Positions{"": strconv.AppendInt(nil, *r.at, 10)}
}

type rewindingLines struct {
	lines
	rewinding
}

var counts = topology.NewValue[int64]("count")

func exactWordCount() *topology.Topology {
	t := topology.New("wordcount-exact")
	text := topology.AddSpout(t, "lines", 1, func() *rewindingLines {
		s := &rewindingLines{lines: lines{clock: newClock()}}
		s.rewinding.at = &s.next
		return s
	})
	words := topology.AddFunc(t, "split", *tasks, split, text.Shuffle())
	topology.AddBolt(t, "count", *tasks, func() *managedCounter { return new(managedCounter) }, words.Fields("word")).Keeps(counts)
	return t
}

// totals is a task that reports what it has added up, at the end of input.
type totals struct{ tally }

func (t *totals) add(name string, n int64) {
	if t.Counts == nil {
		t.Counts = map[string]int64{}
	}
	t.Counts[name] += n
}

func (t *totals) Flush(reason topology.FlushReason, _ *sink) error {
	if reason != topology.FlushEnded {
		return nil
	}
	return t.write(t.Counts)
}

// managedCounter has a timer for each word, which reads its count out at the end.
type managedCounter struct{ totals }

func (c *managedCounter) Process(_ word, out *sink) error {
	n := counts.Edit(out)
	if *n++; *n == 1 {
		out.SetTimer(topology.Never)
	}
	return nil
}

func (c *managedCounter) Timer(_ time.Time, out *sink) error {
	n, _ := counts.Get(out)
	c.add(out.KeyTuple().At(0).String(), n)
	return nil
}

type (
	event struct {
		Key int64
		At  time.Time
	}
	windowCount struct{ Key, Count int64 }
)

// events emits what a function makes of each number. The clock starts after the first unmeasured ones.
type events[T any] struct {
	clock
	rewinding
	unmeasured int64
	of         func(n int64) T
}

func newEvents[T any](unmeasured int64, of func(int64) T) func() *events[T] {
	return func() *events[T] {
		s := &events[T]{clock: newClock(), unmeasured: unmeasured, of: of}
		s.at = &s.next
		return s
	}
}

// measuring is true while the source is in its measured part. These jobs have one worker.
var measuring atomic.Bool

func (s *events[T]) Next(_ context.Context, out *topology.SpoutOut[T]) error {
	if s.next >= s.unmeasured && !s.due() {
		measuring.Store(false)
		return io.EOF
	}
	if s.next == s.warmed && s.warmed > 0 {
		measuring.Store(true)
	}
	out.Emit(uint64(s.next), s.of(s.next))
	s.next++
	return nil
}

func slidingWindows() (*topology.Topology, error) {
	t := topology.New("windows")
	source := topology.AddSpout(t, "events", 1, newEvents(0, func(n int64) event {
		return event{Key: round.WindowKey(n), At: time.UnixMilli(n / round.EventsAMillisecond)}
	}))
	spec := window.Spec{Size: 10 * time.Second, Slide: time.Second, Time: "at", By: []string{"key"}}
	windows, err := window.Add(t, "windows", *tasks, spec, window.Aggregate[event, int64, windowCount]{
		Add:   func(n *int64, _ event) error { *n++; return nil },
		Merge: func(n *int64, later int64) { *n += later },
		Emit: func(_ window.Window, n int64, out *topology.Out[windowCount]) error {
			key, _ := out.KeyTuple().At(0).Int()
			out.Emit(windowCount{key, n})
			return nil
		},
	}, source.Fields("key"))
	if err == nil {
		topology.AddBolt(t, "sum", *tasks, func() *windowSum { return new(windowSum) }, windows.Grouped("none"))
	}
	return t, err
}

type windowSum struct {
	totals
	sums [round.WindowKeys]int64
}

func (s *windowSum) Process(in windowCount, _ *sink) error {
	s.sums[in.Key] += in.Count
	return nil
}

func (s *windowSum) Flush(reason topology.FlushReason, out *sink) error {
	for key := 0; reason == topology.FlushEnded && key < len(s.sums); key++ {
		s.add(strconv.Itoa(key), s.sums[key])
		s.sums[key] = 0
	}
	return s.totals.Flush(reason, out)
}

// largeState writes every key once, and then measures updates of keys picked at random: by the built-in count, or by a bolt of its own.
func largeState(builtIn bool) *topology.Topology {
	t := topology.New("state")
	source := topology.AddSpout(t, "keys", 1, newEvents(*keys, func(n int64) number { return number{round.StateKey(n, *keys)} }))
	if builtIn {
		totals := window.AddCount(t, "count", *tasks, []string{"n"}, topology.As[topology.Tuple](source.Stream).Fields("n"))
		topology.AddBolt(t, "sum", *tasks, func() *adder { return new(adder) }, topology.As[total](totals.Stream).Grouped("none"))
	} else {
		topology.AddBolt(t, "count", *tasks, func() *updater { return new(updater) }, source.Fields("n")).Keeps(counts)
	}
	silent := topology.Side(source, topology.Named[number]("silent"))
	topology.AddBolt(t, "stopwatch", 1, func() *stopwatch { return new(stopwatch) }, silent.Shuffle())
	return t
}

type total struct{ Count int64 }

// adder sums counts, which comes out right only if each was read right.
type adder struct {
	totals
	sum int64
}

func (a *adder) Process(in total, _ *sink) error {
	a.sum += in.Count
	return nil
}

func (a *adder) Flush(reason topology.FlushReason, out *sink) error {
	a.Counts = map[string]int64{"sum": a.sum}
	return a.totals.Flush(reason, out)
}

type updater struct{ adder }

func (u *updater) Process(_ number, out *sink) error {
	n := counts.Edit(out)
	*n++
	u.sum += *n
	return nil
}

// stopwatch gets no tuples. It finds the longest time between two commits.
type stopwatch struct {
	last    time.Time
	longest time.Duration
}

func (*stopwatch) Process(number, *sink) error { return nil }

func (*stopwatch) Prepare() ([]byte, error) {
	if !measuring.Load() {
		return nil, nil
	}
	return []byte{1}, nil
}

func (s *stopwatch) Commit(topology.Transaction, []byte) error {
	if !s.last.IsZero() {
		s.longest = max(s.longest, time.Since(s.last))
	}
	s.last = time.Now()
	return nil
}

func (s *stopwatch) Close() error { return round.Write(*out, "commit", s.longest) }
