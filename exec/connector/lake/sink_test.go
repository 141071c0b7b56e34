package lake

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

type event struct{ N, Group int }

func events(from, to, groups int) (all []event) {
	for n := from; n < to; n++ {
		all = append(all, event{n, n % groups})
	}
	return all
}

// faulty is a disk whose calls fail at random, before or after they take effect. A reader takes each file as it appears.
type faulty struct {
	disk
	percent, open atomic.Int32
	mu            sync.Mutex
	numbers       []int
	sizes         []int
	mostOpen      int32
}

func (f *faulty) try(call func() error) error {
	if rand.Int32N(100) < f.percent.Load() {
		return errors.New("it is down")
	} else if err := call(); err != nil || rand.Int32N(100) >= f.percent.Load() {
		return err
	}
	return errors.New("the answer was lost")
}

func (f *faulty) Stage(ctx context.Context, folder, name string, write func(io.Writer) error) (file Staged, err error) {
	f.mu.Lock()
	f.mostOpen = max(f.mostOpen, f.open.Add(1))
	f.mu.Unlock()
	defer f.open.Add(-1)
	if err = f.try(func() (err error) { file, err = f.disk.Stage(ctx, folder, name, write); return err }); err != nil {
		return Staged{}, err
	}
	return file, nil
}

func (f *faulty) Save(ctx context.Context, path string, data []byte, version string) (now string, err error) {
	err = f.try(func() (err error) { now, err = f.disk.Save(ctx, path, data, version); return err })
	return now, err
}

func (f *faulty) Publish(ctx context.Context, folder string, file Staged) error {
	return f.try(func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if err := f.disk.Publish(ctx, folder, file); err != nil {
			return err
		}
		text, err := os.ReadFile(folder + file.Name)
		for line := range strings.Lines(string(text)) {
			var e event
			err = errors.Join(err, json.Unmarshal([]byte(line), &e))
			f.numbers = append(f.numbers, e.N)
		}
		f.sizes = append(f.sizes, len(text))
		return errors.Join(err, os.Remove(folder+file.Name))
	})
}

func (f *faulty) expect(t *testing.T, count int) (sizes []int) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(f.numbers)))); distinct != count || len(f.numbers) != count {
		t.Fatalf("the files have %d rows, of which %d differ; want %d", len(f.numbers), distinct, count)
	}
	return slices.Clone(f.sizes)
}

func sinkTopology(t *testing.T, parallelism int, options SinkOptions) (_ *topology.Topology, _ *tt.Feeder[event], _ *faulty, folder string) {
	topo, store, folder := topology.New("test").Set("topology.workers", 2), new(faulty), t.TempDir()
	source := tt.AddRewindingFeeder[event](topo, "source")
	options.Path, options.Store = folder+"/{group}/", store
	if _, err := AddSink(topo, "sink", parallelism, options, topology.As[topology.Tuple](source).Shuffle()); err != nil {
		t.Fatal(err)
	}
	return topo, source, store, folder
}

func TestManyCommitsMakeOneFileForEachFolder(t *testing.T) {
	topo, source, store, _ := sinkTopology(t, 1, SinkOptions{RollTime: 10 * time.Second})
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		for i := range 40 {
			source.Feed(events(100*i, 100*i+100, 50)...)
			c.Advance(200 * time.Millisecond)
		}
		store.expect(t, 0)
		c.Advance(3 * time.Second)
		if files := len(store.expect(t, 4000)); files != 50 || store.mostOpen > filesAtOnce {
			t.Errorf("it wrote %d files, %d at once", files, store.mostOpen)
		}
		if c.Wait(); c.StoredBytes() > 1000 {
			t.Errorf("%d bytes are still stored", c.StoredBytes())
		}
	})
}

func TestFilesKeepToTheirSize(t *testing.T) {
	topo, source, store, _ := sinkTopology(t, 1, SinkOptions{RollSize: 10_000})
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		source.Feed(events(0, 400, 1)...)
		c.Advance(2 * DefaultRoll)
		store.expect(t, 0)
		source.Feed(events(400, 2100, 1)...)
		c.Advance(time.Second)
		if sizes := store.expect(t, 2100); slices.Min(sizes) < 5000 || slices.Max(sizes) > 10_050 {
			t.Errorf("the files have %d bytes", sizes)
		}
	})
}

func TestEachRowIsInOneFileWhateverFails(t *testing.T) {
	topo, source, store, folder := sinkTopology(t, 3, SinkOptions{RollTime: 300 * time.Millisecond})
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		store.percent.Store(10)
		for i := range 40 {
			source.Feed(events(50*i, 50*i+50, 2)...)
			switch c.Advance(rand.N(500 * time.Millisecond)); rand.N(8) {
			case 0:
				c.KillWorker(c.Workers()[0].ID)
			case 1:
				c.RollBack()
			case 2:
				c.Rebalance(map[string]int{"sink": 1 + rand.N(3)})
			}
		}
		store.percent.Store(0)
		source.End()
		c.WaitEnded()
		store.expect(t, 2000)
		if left, _ := filepath.Glob(folder + "/.*" + stagedSuffix); len(left) > 0 {
			t.Errorf("it left %s", left)
		}
	})
}

func TestAnOutageOnlyDelaysFilesAndADrainWritesThem(t *testing.T) {
	topo, source, store, _ := sinkTopology(t, 1, SinkOptions{RollTime: time.Hour})
	topo.Set("topology.guarantee", "at-least-once")
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		store.percent.Store(100)
		source.Feed(events(0, 10, 1)...)
		c.Advance(time.Second)
		c.Deactivate()
		c.WaitUntil("it waits", func() bool { return c.Tasks("sink")[0].State == stats.TaskWaiting })
		store.percent.Store(0)
		c.Advance(10 * time.Second)
		store.expect(t, 10)
	})
}

func TestOnlyOneWriterMovesAMark(t *testing.T) {
	path := t.TempDir() + "/mark"
	version, err := disk{}.Save(t.Context(), path, []byte("1"), "")
	_, stale := disk{}.Save(t.Context(), path, []byte("2"), "")
	if _, next := (disk{}).Save(t.Context(), path, []byte("3"), version); err != nil || next != nil || !errors.Is(stale, ErrChanged) {
		t.Error(err, stale, next)
	}
}
