package lifecycle

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/backup"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
)

// Restore brings back all that a backup has, and starts the topologies that were running.
func (m *Manager) Restore(ctx context.Context, file io.Reader, inactive bool) (api.Restored, error) {
	restored := api.Restored{Started: []api.Status{}, Failed: map[string]string{}}
	spool, err := m.Shards.Spool()
	if err != nil {
		return restored, err
	}
	defer os.RemoveAll(spool)
	contents, err := backup.Read(file, m.Blobs.Put, spool)
	if err != nil {
		return restored, failure(Invalid, "the file cannot be read as a whole gale backup: %v", err)
	}
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return restored, err
	}
	restored.Names = slices.Sorted(maps.Keys(contents.State.Kept))
	versions := map[string]api.Version{}
	for _, name := range restored.Names {
		if _, used := state.Kept[name]; used {
			return restored, failure(Conflict, "nothing was restored: the name %q is in use; `gale kill %[1]s --purge` frees it", name)
		}
		if run, ok := contents.State.Named(name); ok && !wasEnding(contents.State, run) {
			if versions[name], err = m.versionOf(run); err != nil {
				return restored, failure(Conflict, "nothing was restored: %v; start the cluster with the GALE_TOKEN that the backup was made under", err)
			}
		}
	}
	for _, name := range restored.Names {
		if err := m.restoreKept(ctx, name, contents); err != nil {
			return restored, fmt.Errorf("restore %q: %w; purge the names that were restored, and try again", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		old, _ := contents.State.Named(name)
		old.Inactive = old.Inactive || inactive
		if status, err := m.resubmit(ctx, state, old, versions[name]); err != nil {
			restored.Failed[name] = err.Error()
		} else {
			restored.Started = append(restored.Started, status)
		}
	}
	return restored, nil
}

// wasEnding reports whether a run had been killed, and was not just making way for another version.
func wasEnding(state *fsm.State, run fsm.Run) bool {
	next, _ := state.Successor(run.ID)
	return (run.Phase == fsm.Draining || run.Phase == fsm.Stopping) && next.Phase != fsm.Standby
}

func (m *Manager) restoreKept(ctx context.Context, name string, contents backup.Contents) error {
	kept := fsm.Kept{Store: transport.NewID(), Positions: contents.State.Kept[name].Positions, Knobs: contents.State.Kept[name].Knobs}
	err := m.Shards.Import(contents.Shards, contents.State.Kept[name], kept.Store, func(ledger conf.Ledger) error {
		kept.Ledger = ledger
		for _, command := range fsm.Restores(name, kept) {
			if err := m.Log.Propose(ctx, command); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.Rejected.Restore(ctx, kept.Store, contents.Rejected[name])
}

// resubmit starts a run of a backup. If the node that took its submit is not in this cluster, this node stands in.
func (m *Manager) resubmit(ctx context.Context, state *fsm.State, old fsm.Run, version api.Version) (api.Status, error) {
	home := old.Home
	if _, here := state.Nodes[home]; !here {
		home = m.Node
		for i := range version.Topology.Components {
			if on := &version.Topology.Components[i].On; on.Node == old.Home {
				on.Node = home
			}
		}
	}
	run, err := m.prepare(state, version, home)
	if err != nil {
		return api.Status{}, err
	}
	run.Inactive = old.Inactive
	return m.launch(ctx, run, fsm.Submit{Run: run}, "it")
}
