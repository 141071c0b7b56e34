// Numbered holds the topologies of the fault campaign. Its arguments are a topology's name and the campaign's folder.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/query"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/scripts/campaign/verdict"
)

type number struct{ N, Key int64 }

func main() {
	name, dir := os.Args[1], os.Args[2]
	t := topology.New(name)
	journal := filepath.Join(dir, name+".journal")
	source := topology.AddSpout(t, "numbers", verdict.Partitions, func() *numbers {
		return &numbers{offer: filepath.Join(dir, "offered"), journal: journal, open: map[int64]bool{}}
	})
	if name == verdict.Rewound {
		addRewound(t, topology.As[topology.Tuple](source).Shuffle())
		topology.Main(t)
		return
	}
	sifted := topology.AddFunc(t, "sift", 3, func(in number, out *topology.Out[number]) error {
		if verdict.IsBad(in.N) {
			return topology.Reject(errors.New("a bad number"))
		}
		out.Emit(in)
		return nil
	}, source.Shuffle())
	if name == verdict.Exact {
		tallies := topology.NewValue[verdict.Tally]("tally")
		counted := topology.AddFunc(t, "count", 3, func(in number, out *topology.Out[number]) error {
			tallies.Edit(out).Add(in.N)
			out.Emit(in)
			return nil
		}, sifted.Fields("key")).Keeps(tallies)
		file.AddSink(t, "sink", 2, filepath.Join(dir, name+".out"), topology.As[topology.Tuple](counted).Shuffle()).On(conf.Placement{Any: true})
		if err := addWindows(t, counted.Shuffle(), filepath.Join(dir, name+".windows")); err != nil {
			log.Fatal(err)
		}
	} else {
		topology.AddFunc(t, "sink", 3, func(in number, _ *topology.Out[topology.None]) error {
			return note(journal, verdict.Event{N: in.N})
		}, sifted.Fields("key"))
	}
	topology.Main(t)
}

type event struct {
	N int64
	T time.Time
}

func addWindows(t *topology.Topology, numbers topology.Input[number], path string) error {
	timed := topology.AddFunc(t, "timed", 2, func(in number, out *topology.Out[event]) error {
		out.Emit(event{in.N, time.Unix(verdict.TimeOf(in.N), 0)})
		return nil
	}, numbers)
	options := query.Options{SQL: verdict.WindowQuery, Time: map[string]string{"timed": "t"}, Lag: new(time.Duration(0))}
	windows, err := query.Add(t, "windows", 2, options, timed)
	if err == nil {
		file.AddSink(t, "rows", 1, path, windows.Global()).On(conf.Placement{Any: true})
	}
	return err
}

// note appends in one write, so the journal has the events of all processes in the order in which they happened.
func note(journal string, event verdict.Event) error {
	f, err := os.OpenFile(journal, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, "{\"n\":%d,\"resumed\":%t}\n", event.N, event.Resumed)
	return errors.Join(err, f.Close())
}

// numbers emits what has been offered, of the numbers that leave its task's index as remainder.
type numbers struct {
	offer, journal, partition string
	next, offered             int64
	looked                    time.Time
	open                      map[int64]bool
	failed                    []int64
}

func (s *numbers) Open(task *topology.Task) error {
	s.partition, s.next = strconv.Itoa(task.Index()), int64(task.Index())
	return nil
}

func (s *numbers) Seek(saved topology.Positions) (err error) {
	position, ok := saved[s.partition]
	if !ok {
		return nil
	}
	if s.next, err = strconv.ParseInt(string(position), 10, 64); err != nil {
		return err
	}
	return note(s.journal, verdict.Event{N: s.next, Resumed: true})
}

func (s *numbers) Positions() topology.Positions {
	oldest := s.next
	for n := range s.open {
		oldest = min(oldest, n)
	}
	return topology.Positions{s.partition: strconv.AppendInt(nil, oldest, 10)}
}

func (s *numbers) Next(_ context.Context, out *topology.SpoutOut[number]) error {
	emit := func(n int64) {
		s.open[n] = true
		out.Emit(uint64(n), number{n, verdict.KeyOf(n)})
	}
	switch {
	case len(s.failed) > 0:
		emit(s.failed[0])
		s.failed = s.failed[1:]
	case s.next < s.offered:
		emit(s.next)
		s.next += verdict.Partitions
	case time.Since(s.looked) > 50*time.Millisecond:
		text, err := os.ReadFile(s.offer)
		if s.looked = time.Now(); err == nil {
			s.offered, err = strconv.ParseInt(string(text), 10, 64)
		}
		return err
	}
	return nil
}

func (s *numbers) Ack(n uint64)  { delete(s.open, int64(n)) }
func (s *numbers) Fail(n uint64) { s.failed = append(s.failed, int64(n)) }
