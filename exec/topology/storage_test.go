package topology_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// storer hands out its task's storage, with what came of using that in Open.
type storer struct {
	opened func(*topology.Storage, error)
}

func (s storer) Open(task *topology.Task) error {
	s.opened(task.Storage(), task.Storage().Set("early", nil))
	return nil
}

func (storer) Process(Num, *topology.Out[topology.None]) error { return nil }

func addStorer(topo *topology.Topology, opened func(*topology.Storage, error)) {
	topology.AddBolt(topo, "storer", 1, func() storer { return storer{opened} }, tt.AddRewindingFeeder[Num](topo, "source").Shuffle())
}

func TestStorageIsAMapThatOutlivesItsWorker(t *testing.T) {
	var storage *topology.Storage
	topo := workers(1)
	addStorer(topo, func(s *topology.Storage, _ error) { storage = s })
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Advance(time.Second)
		random, model := rand.New(rand.NewPCG(1, 2)), map[string]string{}
		key := func() string {
			return []string{"", "a", "a/", "a\xff", "b"}[random.IntN(5)] + fmt.Sprint(random.IntN(60))[1:] + strings.Repeat("\x00", random.IntN(3))
		}
		for step := range 400 {
			set, deleted, value := key(), key(), strings.Repeat("v", random.IntN(3)*30_000) // so that a listing has several pages
			if err := storage.Write(topology.Entry{Key: deleted}, topology.Entry{Key: set, Value: []byte(value)}); err != nil {
				t.Fatal(err)
			}
			delete(model, deleted)
			model[set] = value
			asked := key()
			got, err := storage.Get(asked)
			if want, has := model[asked]; err != nil || string(got) != want || (got != nil) != has {
				t.Fatalf("step %d: %q has %d bytes, want %d: %v", step, asked, len(got), len(want), err)
			}
		}
		dead := storage
		c.KillWorker(1)
		c.Advance(time.Second)
		if dead.Set("a", nil) == nil {
			t.Error("a dead worker wrote")
		}
		for _, prefix := range []string{"", "a", "a\xff", "c"} {
			var keys []string
			for entry, err := range storage.List(prefix) {
				keys = append(keys, entry.Key)
				if err != nil || string(entry.Value) != model[entry.Key] {
					t.Fatalf("%q is listed with %d bytes: %v", entry.Key, len(entry.Value), err)
				}
			}
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
			if !slices.Equal(keys, want) {
				t.Errorf("%q lists %q, want %q", prefix, keys, want)
			}
		}
	})
}

func TestStorageSaysWhyItRefuses(t *testing.T) {
	for guarantee, want := range map[string]string{"at-least-once": "the disk is full", "exactly-once": "in transactions has no storage"} {
		var storage *topology.Storage
		var early error
		topo := workers(1).Set("topology.guarantee", guarantee)
		addStorer(topo, func(s *topology.Storage, err error) { storage, early = s, err })
		tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
			c.Advance(time.Second)
			c.RefuseWrites(errors.New("the disk is full"))
			defer c.RefuseWrites(nil)
			for want, err := range map[string]error{
				"in Open": early, want: storage.Delete("a"), "limit of 4096": storage.Delete(strings.Repeat("k", 4097)), "16 MiB": storage.Set("a", make([]byte, 16<<20)),
			} {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want %q", err, want)
				}
			}
		})
	}
}
