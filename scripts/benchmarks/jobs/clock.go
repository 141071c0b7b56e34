package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/scripts/benchmarks/round"
)

// clock numbers a source's tuples and times the round. It gives a spout its Ack, Fail and Close.
type clock struct {
	next          int64
	rate          int64
	began, warmAt time.Time
	warmed        int64
	ended         bool
	latencies     []time.Duration
	result        round.Source
}

func newClock() clock {
	return clock{rate: *rate, latencies: make([]time.Duration, 0, max(*rate, 0)*int64(*measure))}
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

// due reports whether tuple number next should be emitted now. Flat out, it reads the time for one in 256.
func (c *clock) due() bool { return c.rate == 0 && c.next%256 != 0 || c.dueByTime() }

func (c *clock) dueByTime() bool {
	if c.ended || c.rate < 0 {
		return false
	}
	now := time.Now()
	if c.began.IsZero() {
		c.began = now
	}
	if c.warmAt.IsZero() && now.Sub(c.began) >= seconds(*warm) {
		c.warmAt, c.warmed = now, c.next
	}
	if c.rate > 0 {
		c.ended = c.dueAfter(c.next) >= seconds(*warm+*measure)
	} else {
		c.ended = !c.warmAt.IsZero() && now.Sub(c.warmAt) >= seconds(*measure)
	}
	if c.ended {
		c.result.Total, c.result.Measured, c.result.Took = c.next, c.next-c.warmed, now.Sub(c.warmAt)
	}
	return !c.ended && (c.rate == 0 || now.Sub(c.began) >= c.dueAfter(c.next))
}

func (c *clock) dueAfter(number int64) time.Duration {
	return time.Duration(number * int64(time.Second) / c.rate)
}

func (c *clock) Ack(id uint64) {
	if c.rate > 0 {
		if due := c.dueAfter(int64(id)); due >= seconds(*warm) {
			c.latencies = append(c.latencies, time.Since(c.began)-due)
		}
	}
}

func (c *clock) Fail(uint64) { c.result.Failed++ }

// Close writes the result: every ack has come by then.
func (c *clock) Close() error {
	if n := len(c.latencies); n > 0 {
		slices.Sort(c.latencies)
		c.result.P50, c.result.P99 = c.latencies[n/2], c.latencies[n*99/100]
	}
	return round.Write(*out, "source", c.result)
}

// tally is the life cycle of a task that counts.
type tally struct {
	round.Tally
	name string
}

func (t *tally) Open(task *topology.Task) error {
	t.Worker, t.name = task.Worker(), fmt.Sprint("tally-", task.ID())
	return nil
}

func (t *tally) write(counts map[string]int64) error {
	t.Counts = counts
	return round.Write(*out, t.name, t.Tally)
}
