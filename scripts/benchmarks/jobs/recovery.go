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

// recovery has a spout task and a bolt task in each worker. Every tuple goes to every bolt task,
// so no ack comes while any worker is missing.
func recovery() *topology.Topology {
	t := topology.New("recovery")
	source := topology.AddSpout(t, "numbers", *tasks, func() *resumable { return &resumable{open: map[int64]bool{}} })
	topology.AddBolt(t, "record", *tasks, func() *recorder { return new(recorder) }, source.All())
	return t
}

// journal is a task's file of numbers, which survives kill -9.
type journal struct{ file *os.File }

func (j *journal) openAs(kind string, task *topology.Task) (err error) {
	j.file, err = os.OpenFile(filepath.Join(*out, fmt.Sprint(kind, "-", task.Index())), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

func (j *journal) write(n int64) error {
	_, err := fmt.Fprintln(j.file, n)
	return err
}

func (j *journal) Close() error { return j.file.Close() }

// resumable emits, at a set rate, the numbers that leave its index as remainder. It notes the time of each ack.
type resumable struct {
	journal
	partition  string
	next, step int64
	due        time.Time
	open       map[int64]bool
	failed     []int64
}

func (s *resumable) Open(task *topology.Task) error {
	s.partition, s.next, s.step = strconv.Itoa(task.Index()), int64(task.Index()), int64(task.Count())
	return s.openAs("acks", task)
}

func (s *resumable) Seek(saved topology.Positions) (err error) {
	if position, ok := saved[s.partition]; ok {
		s.next, err = strconv.ParseInt(string(position), 10, 64)
	}
	return err
}

func (s *resumable) Positions() topology.Positions {
	oldest := s.next
	for n := range s.open {
		oldest = min(oldest, n)
	}
	return topology.Positions{s.partition: strconv.AppendInt(nil, oldest, 10)}
}

func (s *resumable) Next(_ context.Context, out *topology.SpoutOut[number]) error {
	if len(s.failed) > 0 {
		out.Emit(uint64(s.failed[0]), number{s.failed[0]})
		s.failed = s.failed[1:]
	} else if now := time.Now(); now.After(s.due) {
		out.Emit(uint64(s.next), number{s.next})
		s.open[s.next], s.next, s.due = true, s.next+s.step, now.Add(time.Second/time.Duration(max(*rate, 1)))
	}
	return nil
}

func (s *resumable) Ack(id uint64) {
	delete(s.open, int64(id))
	_ = s.write(time.Now().UnixNano()) // a missing line can only lengthen a gap
}

func (s *resumable) Fail(id uint64) { s.failed = append(s.failed, int64(id)) }

type recorder struct{ journal }

func (r *recorder) Open(task *topology.Task) error { return r.openAs("seen", task) }

func (r *recorder) Process(in number, _ *sink) error { return r.write(in.N) }
