package feed_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"testing"

	"github.com/gale/gale/exec/connector/internal/feed"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
)

type number struct{ N int }

// counter reads the numbers below 10, and loses its connection before each.
type counter struct {
	next    int
	dropped bool
}

func (c *counter) Seek(saved topology.Positions) error {
	c.next, _ = strconv.Atoi(string(saved["all"]))
	return nil
}

func (c *counter) Read(context.Context) (feed.Batch[number], error) {
	if c.dropped = !c.dropped; c.dropped {
		return feed.Batch[number]{}, fmt.Errorf("read: %w", io.EOF)
	}
	c.next++
	return feed.Batch[number]{Ended: c.next == 10, Records: []feed.Record[number]{{Partition: "all", After: strconv.Itoa(c.next), Value: number{c.next - 1}}}}, nil
}

func (*counter) Close() error { return nil }

func TestFailedRecordsAreReplayedAndALostConnectionIsNoEnd(t *testing.T) {
	topo, tries, passed := topology.New("test"), map[int]int{}, []int{}
	numbers := feed.Add(topo, "numbers", 1, func(*topology.Task) (feed.Reader[number], error) { return &counter{}, nil })
	topology.AddFunc(topo, "picky", 1, func(in number, _ *topology.Out[topology.None]) error {
		if tries[in.N]++; in.N%3 == 0 && tries[in.N] == 1 {
			return errors.New("not yet")
		}
		passed = append(passed, in.N)
		return nil
	}, numbers.Shuffle())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.WaitEnded()
		c.WaitUntil("the position is at the end", func() bool { return string(c.Positions("numbers")["all"]) == "10" })
	})
	if slices.Sort(passed); !slices.Equal(passed, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}) {
		t.Errorf("passed %v", passed)
	}
}
