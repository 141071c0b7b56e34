package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gale/gale/consensus/backup"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/api"
)

// Backup gathers all that can fail before anything is written, while it can still say why. Write works until ctx ends.
func (m *Manager) Backup(ctx context.Context, options api.BackupOptions) (write func(io.Writer) error, _ error) {
	spool, err := m.Shards.Spool()
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = os.RemoveAll(spool) }) // a restart of the node clears what is left
	before, err := m.Log.Sync(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := keptUnder(before, options.Only); err != nil && options.Only != "" {
		return nil, err
	}
	contents, err := m.gatherBackup(ctx, spool, options.Only)
	if err != nil {
		return nil, err
	}
	code := map[string]string{}
	for hash, running := range contents.State.Blobs() {
		if path, err := m.Blobs.Fetch(ctx, hash); err == nil {
			code[hash] = path
		} else if running { // the loss of an earlier version's code must not stop all backups
			return nil, err
		}
	}
	return func(w io.Writer) error { return backup.Write(w, contents, code) }, nil
}

// gatherBackup takes state and rejected tuples as of one entry of the log.
func (m *Manager) gatherBackup(ctx context.Context, spool, only string) (backup.Contents, error) {
	if err := errors.Join(m.Rejected.AwaitMigration(ctx, m.Alive())...); err != nil {
		return backup.Contents{}, err
	}
	state, err := m.Shards.Export(ctx, spool, only)
	if err != nil {
		return backup.Contents{}, err
	}
	if state.Rotation.UnderWay() { // the file would need two tokens, and give the new one to holders of the old
		return backup.Contents{}, failure(Conflict, "the token is being changed; make the backup when that is done")
	}
	if only != "" {
		state = new(*state)
		state.Secrets = m.secretsOf(state, only)
	}
	contents := backup.Contents{State: state, Shards: spool, Rejected: map[string][]rejects.Record{}}
	for name, kept := range state.Kept {
		if contents.Rejected[name], err = m.Rejected.Exported(spool, kept.Rejections()); err != nil {
			return contents, fmt.Errorf("back up the rejected tuples of %q: %w", name, err)
		}
	}
	return contents, nil
}
