package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
)

func TestACheckpointTakesLaterCommitsAndOutlivesItsSource(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	live, dir, c := New(t.TempDir(), true), filepath.Join(t.TempDir(), "saved"), Copy{"a", conf.Shards - 1}
	var ledger conf.Ledger
	want := map[string]string{}
	commit := func(dbs ...*DB) {
		number := ledger.Number + 1
		key, value := fmt.Sprint("key", number%3), fmt.Sprint(number)
		for _, db := range dbs {
			must(db.Stage(c.Store, control.Stage{Attempt: 1, Number: number, Changes: map[int]control.Entries{c.Shard: control.Entries{}.With([]byte(key), []byte(value))}}))
		}
		var err error
		ledger, err = ledger.Committed(conf.Commit{Attempt: 1, Number: number, Receipt: conf.Receipt{c.Shard: {Nodes: []string{"n"}, Pieces: 1}}})
		must(err)
		want[key] = value
	}
	for range 4 {
		commit(live)
	}
	_, err := live.Advance(c, ledger)
	must(err)
	commit(live)
	must(live.Checkpoint(c.Store, dir))
	saved := OpenCheckpoint(dir)
	commit(live, saved)
	_, err = saved.Advance(c, ledger)
	must(err)
	must(saved.CloseCheckpoint())
	must(live.Drop(c))
	must(live.Close())

	for range 2 {
		var exported bytes.Buffer
		saved = OpenCheckpoint(dir)
		must(saved.Export(c, ledger, &exported))
		must(saved.CloseCheckpoint())
		got := map[string]string{}
		v, err := ReadExport(&exported, func(block control.Entries) error {
			for key, value := range block.All() {
				got[string(key)] = string(value)
			}
			return nil
		})
		if must(err); v != ledger.Shards[c.Shard].Version || !maps.Equal(got, want) {
			t.Fatalf("at %+v it has %v, want %v", v, got, want)
		}
	}
}

func TestACheckpointIsWholeWhileChangelogsAreApplied(t *testing.T) {
	live, c := New(t.TempDir(), true), Copy{"a", 0}
	live.limits = limits{bytes: 1, bytesInMemory: 1, tableBytes: 1}
	defer live.Close()
	var ledger conf.Ledger
	var writer sync.WaitGroup
	var done atomic.Bool
	defer writer.Wait()
	defer done.Store(true)
	writer.Go(func() {
		for number := uint64(1); !done.Load(); number++ {
			err := live.Stage(c.Store, control.Stage{Attempt: 1, Number: number, Changes: map[int]control.Entries{0: control.Entries{}.With(fmt.Append(nil, "key", number), []byte{1})}})
			ledger, _ = ledger.Committed(conf.Commit{Attempt: 1, Number: number, Receipt: conf.Receipt{0: {Nodes: []string{"n"}, Pieces: 1}}})
			if _, failed := live.Advance(c, ledger); err != nil || failed != nil {
				t.Error(err, failed)
				return
			}
		}
	})
	for range 8 {
		dir := filepath.Join(t.TempDir(), "saved")
		if err := live.Checkpoint(c.Store, dir); err != nil {
			t.Fatal(err)
		}
		var exported bytes.Buffer
		saved, keys := OpenCheckpoint(dir), uint64(0)
		v, err := saved.Advance(c, conf.Ledger{})
		err = errors.Join(err, saved.Export(c, conf.Ledger{Shards: map[int]conf.Shard{0: {Version: v}}}, &exported), saved.CloseCheckpoint())
		_, unread := ReadExport(&exported, func(block control.Entries) error {
			for range block.All() {
				keys++
			}
			return nil
		})
		if err != nil || unread != nil || keys != v.Number {
			t.Fatalf("after %d commits it has %d keys: %v, %v", v.Number, keys, err, unread)
		}
	}
}
