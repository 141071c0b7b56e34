package store

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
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
