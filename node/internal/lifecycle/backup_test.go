package lifecycle

import (
	"context"
	"iter"
	"reflect"
	"testing"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/rejects"
)

// busyStore has one tuple resent, and another rejected, while its state is exported.
type busyStore struct {
	Rejected
	state  *fsm.State
	tuples []rejects.Record
}

func (b *busyStore) List(context.Context, string) (stored []rejects.Summary, _ []string) {
	for _, t := range b.tuples {
		stored = append(stored, rejects.Summary{ID: t.ID})
	}
	return stored, nil
}

func (b *busyStore) Read(_ context.Context, _ string, listed []rejects.Summary) iter.Seq2[[]rejects.Record, error] {
	return func(yield func([]rejects.Record, error) bool) {
		yield(rejects.Selection{IDs: rejects.IDs(listed)}.Of(b.tuples))
	}
}

type busyShards struct {
	Shards
	store *busyStore
}

func (b busyShards) Export(context.Context, string, string) (*fsm.State, error) {
	b.store.tuples = []rejects.Record{{ID: "kept"}, {ID: "new"}}
	return b.store.state, nil
}

func TestABackupKeepsATupleThatIsResentWhileItIsMade(t *testing.T) {
	b := &busyStore{state: &fsm.State{Kept: map[string]fsm.Kept{"t": {Store: "0"}}}, tuples: []rejects.Record{{ID: "resent"}, {ID: "kept"}}}
	contents, err := (&Manager{Shards: busyShards{store: b}, Rejected: b}).gatherBackup(t.Context(), b.state, "", "")
	if want := []rejects.Record{{ID: "resent"}, {ID: "kept"}, {ID: "new"}}; err != nil || !reflect.DeepEqual(contents.Rejected["t"], want) {
		t.Errorf("got %+v and %v", contents.Rejected, err)
	}
}
