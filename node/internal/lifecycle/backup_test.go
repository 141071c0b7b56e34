package lifecycle

import (
	"context"
	"reflect"
	"testing"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/rejects"
)

// busyStore has one tuple resent, and another rejected, while its state is exported.
type busyStore struct {
	Shards
	Rejected
	state  *fsm.State
	tuples []rejects.Record
}

func (b *busyStore) All(context.Context, string) ([]rejects.Record, []string) { return b.tuples, nil }

func (b *busyStore) Export(context.Context, string) (*fsm.State, error) {
	b.tuples = []rejects.Record{{ID: "kept"}, {ID: "new"}}
	return b.state, nil
}

func TestABackupKeepsATupleThatIsResentWhileItIsMade(t *testing.T) {
	b := &busyStore{state: &fsm.State{Kept: map[string]fsm.Kept{"t": {Store: "0"}}}, tuples: []rejects.Record{{ID: "resent"}, {ID: "kept"}}}
	contents, err := (&Manager{Shards: b, Rejected: b}).gatherBackup(t.Context(), b.state, "")
	if want := []rejects.Record{{ID: "resent"}, {ID: "kept"}, {ID: "new"}}; err != nil || !reflect.DeepEqual(contents.Rejected["t"], want) {
		t.Errorf("got %+v and %v", contents.Rejected, err)
	}
}
