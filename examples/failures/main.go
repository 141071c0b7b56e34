// Failures shows what becomes of tuples that fail. Of eight orders, one is rejected, one meets an outage,
// and one crashes its bolt on every attempt.
//
//	gale run examples/failures --data-dir /tmp/orders
//	gale run examples/failures --data-dir /tmp/orders --resend -c fixed=true
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/gale/gale/exec/topology"
)

// Order is a total in cents, as text, to be shared among some people.
type Order struct {
	Number int
	Total  string
	People int
}

var book = []Order{{1, "900", 3}, {2, "450", 1}, {3, "ten", 2}, {4, "800", 4}, {5, "120", 0}, {6, "300", 2}, {7, "640", 8}, {8, "100", 1}}

func main() { topology.Main(build()) }

func build() *topology.Topology {
	t := topology.New("failures")
	source := topology.AddSpout(t, "orders", 1, func() *orders { return &orders{open: map[int]bool{}} })
	topology.AddBolt(t, "bill", 1, func() *bill { return &bill{} }, source.Shuffle())
	topology.AddFunc(t, "explain", 1, explain, topology.Side(source, topology.Failed).Shuffle())
	return t
}

func explain(f topology.Failure, _ *topology.Out[topology.None]) error {
	_, err := fmt.Printf("attempt %d at %s ended in %s: %s\n", f.Attempt, f.Tuple, f.Component, f.Cause)
	return err
}

type bill struct {
	fixed  bool
	outage int
}

func (b *bill) Open(task *topology.Task) (err error) {
	b.fixed, err = task.Config().Bool("fixed", false)
	return err
}

func (b *bill) Process(in Order, _ *topology.Out[topology.None]) error {
	total, err := strconv.Atoi(in.Total)
	if err != nil {
		return topology.Reject(err) // no replay could help
	}
	if in.Number == 4 && b.outage < 3 {
		b.outage++
		return topology.Unavailable(errors.New("the bank does not answer")) // no fault of this order
	}
	if b.fixed {
		in.People = max(in.People, 1)
	}
	_, err = fmt.Printf("order %d: %d each\n", in.Number, total/in.People)
	return err
}

// orders emits the book with each index as its id, replays what fails, and resumes where it left off.
type orders struct {
	next   int
	open   map[int]bool
	replay []int
}

func (s *orders) Next(_ context.Context, out *topology.SpoutOut[Order]) error {
	i := s.next
	switch {
	case len(s.replay) > 0:
		i, s.replay = s.replay[0], s.replay[1:]
	case i < len(book):
		s.next, s.open[i] = i+1, true
	default:
		return io.EOF
	}
	out.Emit(uint64(i), book[i])
	return nil
}

func (s *orders) Ack(id uint64)  { delete(s.open, int(id)) }
func (s *orders) Fail(id uint64) { s.replay = append(s.replay, int(id)) }

func (s *orders) Seek(saved topology.Positions) (err error) {
	if position, ok := saved["book"]; ok {
		s.next, err = strconv.Atoi(string(position))
	}
	return err
}

func (s *orders) Positions() topology.Positions {
	oldest := slices.Min(slices.AppendSeq([]int{s.next}, maps.Keys(s.open)))
	return topology.Positions{"book": []byte(strconv.Itoa(oldest))}
}
