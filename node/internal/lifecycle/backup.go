package lifecycle

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/gale/gale/consensus/backup"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/api"
)

// Backup gathers all that can fail before anything is written, while it can still say why. Write works until ctx ends.
func (m *Manager) Backup(ctx context.Context, options api.BackupOptions) (write func(io.Writer) error, warnings []string, _ error) {
	spool, err := m.Shards.Spool()
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(ctx, func() { _ = os.RemoveAll(spool) }) // a restart of the node clears what is left
	before, err := m.Log.Sync(ctx)
	if err != nil {
		return nil, nil, err
	}
	if _, err := keptUnder(before, options.Only); err != nil && options.Only != "" {
		return nil, nil, err
	}
	dead := m.dead(before)
	contents, err := m.gatherBackup(ctx, before.ForBackup(options.Only), spool, options.Only)
	if err != nil {
		return nil, nil, err
	}
	dead = slices.Compact(slices.Sorted(slices.Values(append(dead, m.dead(contents.State)...))))
	code := map[string]string{}
	for name := range contents.State.Kept {
		run, _ := contents.State.Named(name)
		for _, hash := range run.Code.Blobs() {
			if code[hash], err = m.Blobs.Fetch(ctx, hash); err != nil {
				return nil, nil, err
			}
		}
	}
	return func(w io.Writer) error { return backup.Write(w, contents, code) }, unreadCopies(contents.State, dead), nil
}

// gatherBackup reads rejected tuples both before the state and after it. One that is resent meanwhile
// leaves its store, though the state may lack its effect.
func (m *Manager) gatherBackup(ctx context.Context, before *fsm.State, spool, only string) (backup.Contents, error) {
	byStore, seen := map[string][]rejects.Record{}, map[[2]string]bool{}
	read := func(state *fsm.State) error {
		for name, kept := range state.Kept {
			stored, warnings := m.Rejected.List(ctx, kept.RejectStore())
			if len(warnings) > 0 {
				return fmt.Errorf("the rejected tuples of %q cannot all be read: %s", name, strings.Join(warnings, "; "))
			}
			stored = slices.DeleteFunc(stored, func(t rejects.Summary) bool { return seen[[2]string{kept.RejectStore(), t.ID}] })
			for page, err := range m.Rejected.Read(ctx, kept.RejectStore(), stored) {
				if err != nil {
					return fmt.Errorf("the rejected tuples of %q cannot all be read: %w", name, err)
				}
				for _, tuple := range page {
					byStore[kept.RejectStore()], seen[[2]string{kept.RejectStore(), tuple.ID}] = append(byStore[kept.RejectStore()], tuple), true
				}
			}
		}
		return nil
	}
	if err := read(before); err != nil {
		return backup.Contents{}, err
	}
	state, err := m.Shards.Export(ctx, spool, only)
	if err != nil {
		return backup.Contents{}, err
	}
	if state.Rotation.UnderWay() { // the file would need two tokens, and give the new one to holders of the old
		return backup.Contents{}, failure(Conflict, "the token is being changed; make the backup when that is done")
	}
	contents := backup.Contents{State: state, Shards: spool, Rejected: map[string][]rejects.Record{}}
	err = read(state)
	for name, kept := range state.Kept {
		contents.Rejected[name] = byStore[kept.RejectStore()]
	}
	return contents, err
}
