package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gale/gale/exec/topology"
)

type drop struct {
	N, Key int64
	User   string
}

// addTorrent sends 50,000 numbers a second through a sieve to a count by key, until the file "stop" exists.
func addTorrent(t *topology.Topology) {
	source := topology.AddSpout(t, "torrent", 1, func() *torrent { return new(torrent) })
	sieved := topology.AddBolt(t, "sieve", 3, func() *sieve { return new(sieve) }, source.Shuffle())
	counts := topology.NewValue[int64]("count")
	topology.AddFunc(t, "count", 3, func(_ drop, out *topology.Out[topology.None]) error {
		*counts.Edit(out)++
		return nil
	}, sieved.Fields("key")).Keeps(counts)
}

// torrent writes how many numbers there were to the file "total".
type torrent struct {
	dir  string
	next int64
	due  time.Time
}

func (s *torrent) Open(task *topology.Task) error {
	s.dir = task.Config().String("out")
	return nil
}

func (s *torrent) Seek(saved topology.Positions) error {
	s.next, _ = strconv.ParseInt(string(saved["all"]), 10, 64)
	return nil
}

func (s *torrent) Positions() topology.Positions {
	return topology.Positions{"all": fmt.Append(nil, s.next)}
}

func (s *torrent) Next(_ context.Context, out *topology.SpoutOut[drop]) error {
	if time.Now().Before(s.due) {
		return nil
	}
	s.due = time.Now().Add(10 * time.Millisecond)
	if _, err := os.Stat(filepath.Join(s.dir, "stop")); err == nil {
		s.due = time.Now().Add(time.Hour)
		return os.WriteFile(filepath.Join(s.dir, "total"), fmt.Appendln(nil, s.next), 0o600)
	}
	for range 500 {
		user := "minnow"
		if s.next%997 == 0 {
			user = "whale"
		}
		out.Emit(uint64(s.next), drop{s.next, s.next % 100, user})
		s.next++
	}
	return nil
}

func (*torrent) Ack(uint64)  {}
func (*torrent) Fail(uint64) {}

// sieve rejects two numbers in a hundred, logs two others, and panics the first time that it sees 11.
type sieve struct{ task *topology.Task }

func (s *sieve) Open(task *topology.Task) error {
	s.task = task
	return nil
}

func (s *sieve) Process(in drop, out *topology.Out[drop]) error {
	if in.N == 11 && os.Mkdir(filepath.Join(s.task.Config().String("out"), "panicked"), 0o700) == nil {
		s.clog(nil)
	}
	switch in.Key {
	case 7:
		return topology.Reject(fmt.Errorf("the number %d is unlucky", in.N))
	case 8:
		return topology.Reject(fmt.Errorf("no customer %q", fmt.Sprint("c", in.N)))
	case 0, 50:
		s.task.Log().Info(fmt.Sprintf("saw \"number\" %d", in.N))
	}
	out.Emit(in)
	return nil
}

func (*sieve) clog(holes map[int]bool) { holes[0] = true }
