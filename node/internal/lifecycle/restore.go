package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/backup"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
)

// restoring is one name of a backup, and the name that it is to have.
type restoring struct {
	from, to string
	// version is nil unless it was running, as run.
	version *deployment
	run     fsm.Run
}

// Restore brings back all that a backup has, or one topology, and starts those that were running.
func (m *Manager) Restore(ctx context.Context, file io.Reader, options api.RestoreOptions) (api.Restored, error) {
	restored := api.Restored{Names: []string{}, Started: []api.Status{}, Failed: map[string]string{}}
	if err := conf.ValidateName(options.As); err != nil && options.As != "" {
		return restored, failure(Invalid, "%v", err)
	}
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
	plan, err := m.planRestore(contents.State, state, options)
	if err != nil {
		return restored, err
	}
	secrets := contents.State.Secrets
	if options.Only != "" {
		secrets = m.secretsOf(contents.State, options.Only)
	}
	if restored.Secrets, err = m.restoreSecrets(ctx, state, secrets); err != nil {
		return restored, err
	}
	for _, r := range plan {
		if err := m.restoreKept(ctx, r, contents); err != nil {
			return restored, fmt.Errorf("restore %q: %w; purge the names that were restored, and try again", r.to, err)
		}
		restored.Names = append(restored.Names, r.to)
	}
	for _, r := range plan {
		if r.version == nil {
			continue
		}
		r.run.Inactive = r.run.Inactive || options.Inactive
		if status, err := m.resubmit(ctx, state, r.run, *r.version); err != nil {
			restored.Failed[r.to] = r.version.Source.Conceal(err.Error())
		} else {
			restored.Started = append(restored.Started, status)
		}
	}
	return restored, nil
}

// planRestore chooses what to take from a backup's state, or lists all that stands in its way.
func (m *Manager) planRestore(saved, state *fsm.State, options api.RestoreOptions) (plan []restoring, _ error) {
	names := slices.Sorted(maps.Keys(saved.Kept))
	switch {
	case slices.Contains(names, options.Only):
		names = []string{options.Only}
	case options.Only != "":
		return nil, failure(NotFound, "the backup has no topology %q; it has %q", options.Only, names)
	case options.As != "" && len(names) != 1:
		return nil, failure(Invalid, "--as names one topology, and the backup has %q; choose with --only", names)
	}
	var conflicts []string
	for _, name := range names {
		r := restoring{from: name, to: cmp.Or(options.As, name)}
		if _, used := state.Kept[r.to]; used {
			conflicts = append(conflicts, fmt.Sprintf("the name %q is in use; `gale kill %[1]s --purge` frees it, or --as gives another", r.to))
		}
		if stale := staleSinks(m.lastTopology(saved, name)); stale != "" && !options.AllowStale {
			conflicts = append(conflicts, fmt.Sprintf("in %q, %s. If it has written nothing since the backup, pass --allow-stale; "+
				"if it has, add --inactive too, kill it, empty those sinks and `gale submit --fresh`", name, stale))
		}
		if run, ok := saved.Named(name); ok && !wasEnding(saved, run) {
			version, err := m.deploymentOf(saved, run)
			if err != nil {
				conflicts = append(conflicts, fmt.Sprintf("%q cannot be opened: %v; start the cluster with the GALE_TOKEN that the backup was made under", name, err))
			}
			run.Topology.Name, version.Topology.Name = r.to, r.to
			if err := state.CheckFunctions(run); err != nil {
				conflicts = append(conflicts, fmt.Sprintf("%q cannot start: %v", r.to, err))
			}
			r.run, r.version = run, &version
		}
		plan = append(plan, r)
	}
	if len(conflicts) == 0 {
		return plan, nil
	}
	message := "nothing was restored:\n  " + strings.Join(conflicts, "\n  ")
	if len(names) > 1 {
		message += fmt.Sprintf("\nThe backup has %q; --only NAME restores one of them.", names)
	}
	return nil, failure(Conflict, "%s", message)
}

// wasEnding reports whether a run had been killed, and was not just making way for another version.
func wasEnding(state *fsm.State, run fsm.Run) bool {
	next, _ := state.Successor(run.ID)
	return (run.Phase == fsm.Draining || run.Phase == fsm.Stopping) && next.Phase != fsm.Standby
}

func (m *Manager) restoreKept(ctx context.Context, r restoring, contents backup.Contents) error {
	old := contents.State.Kept[r.from]
	kept := fsm.Kept{Store: transport.NewID(), Positions: old.Positions, Starts: old.Starts, Knobs: old.Knobs}
	err := m.Shards.Import(contents.Shards, old, kept.Store, func(ledger conf.Ledger) error {
		kept.Ledger = ledger
		for _, command := range fsm.Restores(r.to, kept, contents.State.History(r.from)...) {
			if err := m.Log.Propose(ctx, command); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.Rejected.Restore(ctx, kept, contents.Rejected[r.from])
}

// resubmit starts a run of a backup. If the node that took its submit is not in this cluster, this node stands in.
func (m *Manager) resubmit(ctx context.Context, state *fsm.State, old fsm.Run, version deployment) (api.Status, error) {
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
