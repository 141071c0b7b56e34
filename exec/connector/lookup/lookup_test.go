package lookup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/tuple"
)

// store has the square of each even number. A Find takes 20 ms, and perKey for each key.
type store struct {
	perKey      time.Duration
	finds, keys int
}

func (s *store) Find(ctx context.Context, keys [][]tuple.Value) []Answer {
	s.finds, s.keys = s.finds+1, s.keys+len(keys)
	time.Sleep(20*time.Millisecond + s.perKey*time.Duration(len(keys)))
	answers := make([]Answer, len(keys))
	for i, key := range keys {
		switch n, _ := key[0].Int(); {
		case ctx.Err() != nil:
			answers[i].Err = topology.Unavailable(ctx.Err())
		case n < 0:
			answers[i].Err = topology.Reject(errors.New("negative"))
		case n%2 == 0:
			answers[i].Value = []any{n * n}
		}
	}
	return answers
}

func (*store) Close() error { return nil }

type number struct{ N int }

// run gives the test a way to look numbers up, which checks the answers and returns the simulated time that they took.
func run(t *testing.T, s *store, cache time.Duration, test func(t *testing.T, c *tt.Cluster, ask func(n int, key func(int) int) time.Duration)) {
	topo := topology.New("test")
	source := tt.AddFeeder[number](topo, "source")
	found, err := Add(topo, "find", 1, Options{Key: []string{"n"}, Fields: []string{"square"}, Keep: []string{"n"}, Missing: Drop, Cache: cache},
		func() (Finder, error) { return s, nil }, topology.As[topology.Tuple](source).Shuffle())
	if err != nil {
		t.Fatal(err)
	}
	output := tt.Capture(topo, "output", 1, found.Global())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		var want, got strings.Builder
		test(t, c, func(n int, key func(int) int) time.Duration {
			began, fed := time.Now(), len(source.Acked())+n
			for i := range n {
				if source.Feed(number{key(i)}); key(i) >= 0 && key(i)%2 == 0 {
					fmt.Fprintf(&want, `{"square":%d,"n":%d}`, key(i)*key(i), key(i))
				}
			}
			c.WaitUntil("all are acked", func() bool { return len(source.Acked()) == fed })
			return time.Since(began)
		})
		for _, row := range output.All() {
			got.Write(row.AppendJSON(nil))
		}
		if got.String() != want.String() {
			t.Errorf("got %.200s, want %.200s", &got, &want)
		}
	})
}

func TestKeysShareAFind(t *testing.T) {
	s := &store{}
	run(t, s, 0, func(t *testing.T, c *tt.Cluster, ask func(int, func(int) int) time.Duration) {
		if took := ask(6000, func(i int) int { return i - 1 }); took > 3*time.Second || s.keys != 6000 || len(c.Rejected()) != 1 {
			t.Errorf("it took %s and %d finds of %d keys, and rejected %d", took, s.finds, s.keys, len(c.Rejected()))
		}
	})
}

func TestASlowStoreGetsFewerKeysAtOnce(t *testing.T) {
	s := &store{perKey: 400 * time.Millisecond}
	run(t, s, 0, func(t *testing.T, _ *tt.Cluster, ask func(int, func(int) int) time.Duration) {
		if ask(200, func(i int) int { return i }); s.keys != 200 {
			t.Errorf("it asked for %d keys", s.keys)
		}
	})
}

func TestTheCacheAnswersUntilItExpires(t *testing.T) {
	s := &store{}
	run(t, s, time.Minute, func(t *testing.T, c *tt.Cluster, ask func(int, func(int) int) time.Duration) {
		for _, wantKeys := range []int{10, 10, 20} {
			if ask(1000, func(i int) int { return i % 10 }); s.keys != wantKeys {
				t.Errorf("it has asked for %d keys, want %d", s.keys, wantKeys)
			}
			c.Advance(40 * time.Second)
		}
	})
}

func TestTheCacheForgetsItsOldestWhenFull(t *testing.T) {
	c, large := cache{life: time.Hour}, []any{strings.Repeat("x", 1<<20)}
	for i := range 40 {
		c.add(fmt.Sprint(i), large, time.Time{})
	}
	if _, newest := c.get("39"); !newest || len(c.values) != 31 {
		t.Errorf("it has %d of 1 MiB, and the newest: %t", len(c.values), newest)
	}
}
