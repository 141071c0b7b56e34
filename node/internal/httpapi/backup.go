package httpapi

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/backup"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
)

// backup gathers all that can fail before it answers, while it can still say why.
func (c *Cluster) backup(r *http.Request) (doubted, error) {
	ctx := r.Context()
	spool, err := c.Shards.Spool()
	if err != nil {
		return doubted{}, err
	}
	context.AfterFunc(ctx, func() { _ = os.RemoveAll(spool) }) // a restart of the node clears what is left
	before, err := c.Log.Sync(ctx)
	if err != nil {
		return doubted{}, err
	}
	dead := c.dead(before)
	contents, err := c.gatherBackup(ctx, before, spool)
	if err != nil {
		return doubted{}, err
	}
	dead = slices.Compact(slices.Sorted(slices.Values(append(dead, c.dead(contents.State)...))))
	code := map[string]string{}
	for name := range contents.State.Kept {
		run, _ := contents.State.Named(name)
		for _, hash := range run.Code.Blobs() {
			if code[hash], err = c.Blobs.Fetch(ctx, hash); err != nil {
				return doubted{}, err
			}
		}
	}
	return doubted{func(w io.Writer) error { return backup.Write(w, contents, code) }, unreadCopies(contents.State, dead)}, nil
}

// gatherBackup reads rejected tuples both before the state and after it. One that is resent meanwhile
// leaves its store, though the state may lack its effect.
func (c *Cluster) gatherBackup(ctx context.Context, before *fsm.State, spool string) (backup.Contents, error) {
	byStore, seen := map[string][]conf.Rejected{}, map[[2]string]bool{}
	read := func(state *fsm.State) error {
		for name, kept := range state.Kept {
			tuples, warnings := c.Rejected.All(ctx, kept.Store)
			if len(warnings) > 0 {
				return fmt.Errorf("the rejected tuples of %q cannot all be read: %s", name, strings.Join(warnings, "; "))
			}
			for _, tuple := range tuples {
				if key := [2]string{kept.Store, tuple.ID}; !seen[key] {
					byStore[kept.Store], seen[key] = append(byStore[kept.Store], tuple), true
				}
			}
		}
		return nil
	}
	if err := read(before); err != nil {
		return backup.Contents{}, err
	}
	state, err := c.Shards.Export(ctx, spool)
	if err != nil {
		return backup.Contents{}, err
	}
	if state.Rotation.UnderWay() { // the file would need two tokens, and give the new one to holders of the old
		return backup.Contents{}, failure(http.StatusConflict, "the token is being changed; make the backup when that is done")
	}
	contents := backup.Contents{State: state, Shards: spool, Rejected: map[string][]conf.Rejected{}}
	err = read(state)
	for name, kept := range state.Kept {
		contents.Rejected[name] = byStore[kept.Store]
	}
	return contents, err
}

func (c *Cluster) restore(r *http.Request) (api.Restored, error) {
	ctx, restored := r.Context(), api.Restored{Started: []api.Status{}, Failed: map[string]string{}}
	inactive, err := flag(r, "inactive")
	if err != nil {
		return restored, err
	}
	spool, err := c.Shards.Spool()
	if err != nil {
		return restored, err
	}
	defer os.RemoveAll(spool)
	contents, err := backup.Read(r.Body, c.Blobs.Put, spool)
	if err != nil {
		return restored, failure(http.StatusBadRequest, "the file cannot be read as a whole gale backup: %v", err)
	}
	state, err := c.Log.Sync(ctx)
	if err != nil {
		return restored, err
	}
	restored.Names = slices.Sorted(maps.Keys(contents.State.Kept))
	versions := map[string]api.Version{}
	for _, name := range restored.Names {
		if _, used := state.Kept[name]; used {
			return restored, failure(http.StatusConflict, "nothing was restored: the name %q is in use; `gale kill %[1]s --purge` frees it", name)
		}
		if run, ok := contents.State.Named(name); ok && !wasEnding(contents.State, run) {
			if versions[name], err = c.versionOf(run); err != nil {
				return restored, failure(http.StatusConflict, "nothing was restored: %v; start the cluster with the GALE_TOKEN that the backup was made under", err)
			}
		}
	}
	for _, name := range restored.Names {
		if err := c.restoreKept(ctx, name, contents); err != nil {
			return restored, fmt.Errorf("restore %q: %w; purge the names that were restored, and try again", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		old, _ := contents.State.Named(name)
		old.Inactive = old.Inactive || inactive
		if status, err := c.resubmit(ctx, state, old, versions[name]); err != nil {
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

func (c *Cluster) restoreKept(ctx context.Context, name string, contents backup.Contents) error {
	kept := fsm.Kept{Store: transport.NewID(), Positions: contents.State.Kept[name].Positions, Knobs: contents.State.Kept[name].Knobs}
	err := c.Shards.Import(contents.Shards, contents.State.Kept[name], kept.Store, func(ledger conf.Ledger) error {
		kept.Ledger = ledger
		for _, command := range fsm.Restores(name, kept) {
			if err := c.Log.Propose(ctx, command); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.Rejected.Restore(ctx, kept.Store, contents.Rejected[name])
}

// resubmit starts a run of a backup. If the node that took its submit is not in this cluster, this node stands in.
func (c *Cluster) resubmit(ctx context.Context, state *fsm.State, old fsm.Run, version api.Version) (api.Status, error) {
	home := old.Home
	if _, here := state.Nodes[home]; !here {
		home = c.Node
		for i := range version.Topology.Components {
			if on := &version.Topology.Components[i].On; on.Node == old.Home {
				on.Node = home
			}
		}
	}
	run, err := c.prepare(state, version, home)
	if err != nil {
		return api.Status{}, err
	}
	run.Inactive = old.Inactive
	return c.launch(ctx, run, fsm.Submit{Run: run}, "it")
}
