package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/exec/query"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// nexmark runs the query in a file over -keys events, and sums its rows.
func nexmark(file string) (*topology.Topology, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	t, options := topology.New("nexmark").Set("topology.guarantee", "exactly-once"), query.Options{SQL: string(text), Time: map[string]string{}, Lag: new(4 * time.Second)}
	var inputs []topology.Streamer
	add := func(table string, spout func() topology.Streamer) {
		if regexp.MustCompile(strings.ReplaceAll(`(from|join) @\b|, @ \w\b|\(@, t,`, "@", table)).Match(text) {
			if inputs = append(inputs, spout()); table != "side" {
				options.Time[table] = "t"
			}
		}
	}
	add("person", func() topology.Streamer { return addEvents(t, "person", 0, 1, personAt) })
	add("auction", func() topology.Streamer { return addEvents(t, "auction", 1, 4, auctionAt) })
	add("bid", func() topology.Streamer { return addEvents(t, "bid", 4, 50, bidAt) })
	add("side", func() topology.Streamer {
		return topology.AddStateSpout(t, "side", 1, func() sideTable { return sideTable{} })
	})
	q, err := query.Add(t, "result", *tasks, options, inputs...)
	if err == nil {
		topology.AddBolt(t, "sum", *tasks, func() *rowSum { return new(rowSum) }, q.None()).TakesRevisions()
	}
	return t, err
}

var firstEvent = sync.OnceValue(time.Now)

// nexmarkSource emits the events of each fifty whose places are in a range. Its tasks take turns, a thousand events at a time.
type nexmarkSource[T any] struct {
	from, to int64
	at       func(int64) T
	task     *topology.Task
	next     int64
}

func addEvents[T any](t *topology.Topology, id string, from, to int64, at func(int64) T) topology.Streamer {
	return topology.AddSpout(t, id, *tasks, func() *nexmarkSource[T] { return &nexmarkSource[T]{from: from, to: to, at: at} })
}

func (s *nexmarkSource[T]) Open(task *topology.Task) error {
	s.task, s.next = task, 1000*int64(task.Index())+s.from
	return nil
}

func (s *nexmarkSource[T]) Seek(saved topology.Positions) (err error) {
	firstEvent()
	if position, ok := saved[strconv.Itoa(s.task.Index())]; ok {
		s.next, err = strconv.ParseInt(string(position), 10, 64)
	}
	return err
}

func (s *nexmarkSource[T]) Positions() topology.Positions {
	return topology.Positions{strconv.Itoa(s.task.Index()): strconv.AppendInt(nil, s.next, 10)}
}

func (s *nexmarkSource[T]) Next(_ context.Context, out *topology.SpoutOut[T]) error {
	if s.next >= *keys {
		return io.EOF
	}
	out.Emit(uint64(s.next), s.at(s.next))
	if s.next++; s.next%50 != s.to%50 {
		return nil
	}
	if s.next += 50 - s.to; s.next%1000 == 0 {
		s.next += 1000 * int64(*tasks-1)
	}
	s.next += s.from
	return nil
}

func (*nexmarkSource[T]) Ack(uint64)  {}
func (*nexmarkSource[T]) Fail(uint64) {}

type sideRow struct {
	Key   int64
	Value string
}

type sideTable struct{}

func (sideTable) List(_ context.Context, out *topology.StateOut[sideRow]) error {
	for key := range int64(20) {
		out.Add(fmt.Sprint(key), sideRow{key, fmt.Sprint("value ", key)})
	}
	return nil
}

func (sideTable) Poll(ctx context.Context, _ *topology.StateOut[sideRow]) error {
	<-ctx.Done()
	return ctx.Err()
}

// rowSum adds up a hash of each row that stands.
type rowSum struct {
	totals
	rows, digest int64
}

func (s *rowSum) Process(in topology.Tuple, out *sink) error {
	c := out.Change()
	if c.Retracts() {
		s.rows, s.digest = s.rows-1, s.digest-hashOfRow(c.Previous)
	}
	if c.Kind != topology.Revoked {
		s.rows, s.digest = s.rows+1, s.digest+hashOfRow(in)
	}
	return nil
}

// hashOfRow takes a number's whole part, a time's milliseconds and a text's length. Nexmark.java has the same.
func hashOfRow(row topology.Tuple) (hash int64) {
	for _, v := range row.All() {
		var n int64
		switch v.Kind() {
		case tuple.Int:
			n, _ = v.Int()
		case tuple.Time:
			at, _ := v.Time()
			n = at.UnixMilli()
		case tuple.String:
			text, _ := v.Text()
			n = int64(len(text))
		default:
			f, _ := v.Float()
			n = int64(f)
		}
		hash = 31*hash + n
	}
	return random(hash, 0)
}

func (s *rowSum) Flush(reason topology.FlushReason, out *sink) error {
	s.Counts = map[string]int64{"rows": s.rows, "digest": s.digest, "took": int64(time.Since(firstEvent()))}
	return s.totals.Flush(reason, out)
}
