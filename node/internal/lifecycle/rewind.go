package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
)

// rewinding is one rewind that has been planned.
type rewinding struct {
	state *fsm.State
	to    fsm.Savepoint
	kept  fsm.Kept
	// old has no ID if the name is not running. topology is then the last version that a savepoint knows of, or nil.
	old      fsm.Run
	topology *conf.Topology
	command  fsm.Rewind
}

// Rewind gives today's code a savepoint's state and positions. The state is copied into a new store while the topology runs on,
// and one entry of the log switches to that. So a failure at any point leaves the old state or the savepoint's.
func (m *Manager) Rewind(ctx context.Context, name string, options api.RewindOptions) (out api.Rewound, _ error) {
	r, err := m.planRewind(ctx, name, options.To)
	if err != nil {
		return out, err
	}
	out = api.Rewound{To: describeSavepoint(r.state, r.to, m.Alive()), Effects: []api.Effect{}}
	if out.To.Unusable != "" {
		return out, failure(Conflict, "savepoint %q cannot be used: %s", r.to.Label, out.To.Unusable)
	}
	if r.topology != nil {
		out.Effects = effectsOf(r.topology, r.kept, r.to)
	}
	next, err := m.rewoundRun(r, options)
	if err == nil {
		err = checkDuplicates(r, out.Effects, options.AllowDuplicates)
	}
	if options.DryRun {
		if err != nil {
			out.Refusal = err.Error()
		}
		m.countRejected(ctx, r, &out)
		return out, nil
	} else if err != nil {
		return out, err
	}
	return out, m.carryOut(ctx, r, next, &out)
}

func (m *Manager) planRewind(ctx context.Context, name, to string) (r rewinding, err error) {
	if r.state, err = m.Log.Sync(ctx); err != nil {
		return r, err
	}
	if _, running := r.state.Named(name); running {
		if r.state, r.old, err = m.replaceable(ctx, name); err != nil {
			return r, err
		}
		r.topology = &r.old.Topology
	}
	if r.to, err = savepointAt(r.state, name, to); err != nil {
		return r, err
	}
	for _, p := range slices.Backward(r.state.SavepointsOf(name)) {
		r.topology = cmp.Or(r.topology, p.Topology)
	}
	r.kept = r.state.Kept[name]
	r.command = fsm.Rewind{Savepoint: r.to.ID, From: r.kept.Store, To: transport.NewID()}
	if r.topology != nil {
		for _, c := range r.topology.Components {
			if !fedBy(r.topology, c.ID, r.kept, emitsOnce) {
				r.command.Replayed = append(r.command.Replayed, c.ID)
			}
		}
	}
	return r, nil
}

// savepointAt returns the savepoint with a label, or the last one before a time.
func savepointAt(state *fsm.State, name, to string) (fsm.Savepoint, error) {
	if labelPattern.MatchString(to) {
		return labelled(state, name, to)
	}
	at, err := time.Parse(time.RFC3339, to)
	if err != nil {
		return fsm.Savepoint{}, failure(Invalid, "%q is neither a savepoint's label nor a time such as 2006-01-02T15:04:05Z", to)
	}
	if _, err := keptUnder(state, name); err != nil {
		return fsm.Savepoint{}, err
	}
	for _, p := range slices.Backward(state.SavepointsOf(name)) {
		if !p.Time.After(at) {
			return p, nil
		}
	}
	return fsm.Savepoint{}, failure(NotFound, "%q has no savepoint from before %s; `gale history %[1]s` lists those that it has", name, to)
}

// rewoundRun makes the run that is to take over with the savepoint's state, if the name is running.
func (m *Manager) rewoundRun(r rewinding, options api.RewindOptions) (next fsm.Run, _ error) {
	if r.old.ID == "" {
		return next, nil
	}
	version, err := m.deploymentOf(r.state, r.old)
	if err != nil {
		return next, err
	}
	if next, err = m.successor(r.state, r.old, version, api.DeployOptions{WaitSecs: options.WaitSecs, DropState: options.DropState}); err != nil {
		return next, err
	}
	next.Rewind = &r.command
	return next, r.state.CheckSwap(next)
}

func checkDuplicates(r rewinding, effects []api.Effect, allowed bool) error {
	var sinks []string
	for _, e := range effects {
		if e.Duplicates {
			sinks = append(sinks, strconv.Quote(e.Component))
		}
	}
	switch {
	case allowed:
	case r.topology == nil:
		return failure(Conflict, "nothing was rewound: %q is not running, so what its sinks would write twice is not known; "+
			"first `gale submit --inactive` it, or pass --allow-duplicates", r.to.Name)
	case staleSinks(r.topology) != "":
		return failure(Conflict, "nothing was rewound: %s; empty those sinks and `gale submit --fresh`, or accept that with --allow-duplicates", staleSinks(r.topology))
	case len(sinks) > 0:
		return failure(Conflict, "nothing was rewound: %s would append a second time what came after the savepoint; "+
			"delete that output, or accept it twice, and then pass --allow-duplicates", strings.Join(sinks, " and "))
	}
	return nil
}

func (m *Manager) carryOut(ctx context.Context, r rewinding, next fsm.Run, out *api.Rewound) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if r.command.Holders, err = m.Shards.Load(ctx, r.state, r.to, r.command.To); err != nil {
		return fmt.Errorf("nothing was rewound: %w", err)
	}
	out.Savepoint, out.Warnings = m.saveBefore(ctx, r.state, r.to.Name, "rewind")
	m.countRejected(ctx, r, out)
	if err := ctx.Err(); err != nil {
		return err
	}
	// From here the cluster finishes the switch, so this node finishes the rest, even if the caller goes away.
	finishing := context.WithoutCancel(ctx)
	if r.old.ID == "" {
		return m.Log.Propose(finishing, r.command)
	}
	next.Rewind = &r.command
	swapped, err := m.replace(finishing, r.old, next)
	if err == nil {
		out.Status = &swapped.Status
	}
	return err
}

// countRejected says how the stored tuples would change if the rewind came now. It leaves out those that cannot be read, which hold up no rewind.
func (m *Manager) countRejected(ctx context.Context, r rewinding, out *api.Rewound) {
	today := m.Log.State().Kept[r.to.Name].Rejections()
	before, _ := m.Rejected.List(ctx, today)
	after, _ := m.Rejected.List(ctx, today.RewoundTo(r.to, r.command.Replayed))
	ids := slices.Concat(rejects.IDs(before), rejects.IDs(after))
	slices.Sort(ids)
	either := len(slices.Compact(ids))
	out.Rejected, out.Returning = either-len(after), either-len(before)
}
