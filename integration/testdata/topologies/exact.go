package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/window"
)

// event n has the key n modulo exactKeys, and happens n hundredths of a second after the epoch.
type event struct {
	N, Key int64
	Time   time.Time
}

const exactKeys = 50

type tally struct{ Count, Sum int64 }

type widerTally struct {
	Count, Sum int64
	Note       string
}

// addExact counts endless events, as a whole and by key, and writes their sums over sliding windows to a file.
func addExact[T any](t *topology.Topology, add func(*T, int64)) {
	source := topology.AddSpout(t, "events", 1, func() *events { return new(events) })
	relayed := topology.AddFunc(t, "relay", 3, func(in event, out *topology.Out[event]) error {
		out.Emit(in)
		return nil
	}, source.Shuffle())
	tallies := topology.NewValue[T]("tally")
	count := func(in event, out *topology.Out[topology.None]) error {
		add(tallies.Edit(out), in.N)
		return nil
	}
	topology.AddFunc(t, "count", 1, count, relayed.Fields("key")).Keeps(tallies)
	topology.AddFunc(t, "total", 1, count, relayed.Global()).Keeps(tallies)
	sum, _ := window.ParseField("sum", "sum(n)")
	spec := window.Spec{Size: 4 * time.Second, Slide: 2 * time.Second, Time: "time", Lag: time.Second, By: []string{"key"}}
	sums, err := window.AddFields(t, "sums", 2, spec, []window.Field{sum}, topology.As[topology.Tuple](relayed).Fields("key"))
	if err != nil {
		panic(err)
	}
	file.AddSink(t, "file", 2, os.Args[2], sums.Shuffle()).On(conf.Placement{Any: true})
	topology.AddBolt(t, "crasher", 1, func() *crasher { return new(crasher) }, relayed.Shuffle())
}

// crashAt ends the process, after the time in the file, if the test has asked for that at this step.
func crashAt(step string) {
	if len(os.Args) < 3 {
		return
	}
	path := filepath.Join(filepath.Dir(os.Args[2]), "crash-"+step)
	text, err := os.ReadFile(path)
	if err != nil || os.Remove(path) != nil {
		return
	}
	if delay, _ := time.ParseDuration(string(text)); delay > 0 {
		time.AfterFunc(delay, func() { os.Exit(9) })
		return
	}
	os.Exit(9)
}

type events struct {
	next int64
	last time.Time
}

func (s *events) Seek(saved topology.Positions) error {
	s.next, _ = strconv.ParseInt(string(saved["all"]), 10, 64)
	return nil
}

func (s *events) Positions() topology.Positions {
	crashAt("positions")
	return topology.Positions{"all": fmt.Append(nil, s.next)}
}

// Backlog keeps windows from closing by the wall clock while the test has the spout wait.
func (s *events) Backlog() []string { return []string{"all"} }

func (s *events) Next(_ context.Context, out *topology.SpoutOut[event]) error {
	if time.Since(s.last) < 20*time.Millisecond {
		return nil
	}
	out.Partition("all")
	for range 20 {
		out.Emit(uint64(s.next), event{s.next, s.next % exactKeys, time.UnixMilli(10 * s.next)})
		s.next++
	}
	s.last = time.Now()
	return nil
}

func (*events) Ack(uint64)  {}
func (*events) Fail(uint64) {}

// crasher is a committer that is there only to see the steps of a commit.
type crasher struct{ gathered []byte }

func (c *crasher) Process(event, *topology.Out[topology.None]) error {
	c.gathered = []byte{1}
	return nil
}

func (c *crasher) Prepare() (prepared []byte, _ error) {
	crashAt("prepare")
	prepared, c.gathered = c.gathered, nil
	return prepared, nil
}

func (*crasher) Commit(topology.Transaction, []byte) error {
	crashAt("commit")
	return nil
}
