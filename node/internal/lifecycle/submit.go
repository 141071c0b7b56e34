package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/scheduler"
	"github.com/gale/gale/transport"
)

// Submit returns when a topology runs. If it cannot start, nothing of it is left running.
func (m *Manager) Submit(ctx context.Context, submission api.Submission) (_ api.Status, err error) {
	if submission.Version, err = m.withSecrets(ctx, submission.Version); err != nil {
		return api.Status{}, err
	}
	defer func() { err = concealed(err, submission.Version) }()
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return api.Status{}, err
	}
	if err := state.CheckFree(submission.Topology.Name); err != nil {
		return api.Status{}, err
	}
	d := m.newDeployment(ctx, state, submission.Version)
	keep := submission.KeepPositions && !submission.Fresh
	if err := d.decideRestarts(state.Kept[d.Topology.Name], new(conf.Topology), submission.DropPositions || submission.Fresh, keep); err != nil {
		return api.Status{}, err
	}
	run, err := m.prepare(state, d, m.Node)
	if err != nil {
		return api.Status{}, err
	}
	run.Inactive, run.DropsState, run.DropsOwed = submission.Inactive, submission.DropState, submission.DropState
	return m.launch(ctx, run, fsm.Submit{Run: run, Fresh: submission.Fresh}, fmt.Sprintf("topology %q", run.Topology.Name))
}

// prepare checks a version against the cluster as it is now, and makes a run of it.
func (m *Manager) prepare(state *fsm.State, v deployment, home string) (fsm.Run, error) {
	if err := checkVersion(v.Version); err != nil {
		return fsm.Run{}, err
	}
	nodes := m.Planner.Nodes(state)
	for i, node := range nodes {
		nodes[i].Alive = node.Alive && (len(v.Programs) == 0 || v.Programs[node.Platform] != "")
	}
	resolved, err := scheduler.Resolve(v.Topology, nodes, home)
	if err != nil {
		return fsm.Run{}, failure(CannotStart, "%v", err)
	}
	code, secrets := fsm.Code{Programs: v.Programs, Archive: v.Archive}, fsm.Secrets{Topology: resolved, Args: v.Args, Source: v.Source, Declared: v.declared}
	secrets.Authority = transport.NewToken().Reveal()
	run, err := fsm.NewRun(transport.NewID(), code, secrets, m.Keys().Issuer())
	run.Submitted, run.Home, run.Stamp, run.Restarts = time.Now().UTC(), home, v.stamp, v.restarts
	run.Stamp.Run = cmp.Or(run.Stamp.Run, run.ID)
	return run, err
}

func checkVersion(v api.Version) error {
	if err := errors.Join(v.Topology.Validate(), checkCode(v)); err != nil {
		return failure(Invalid, "%v", err)
	}
	return nil
}

func checkCode(v api.Version) error {
	switch isFile := v.Source != nil; {
	case isFile != (v.Archive != "") || !isFile && len(v.Programs) == 0:
		return errors.New("a submission needs programs, or an archive and a source, or all three")
	case isFile && !filepath.IsLocal(v.Source.File):
		return fmt.Errorf("the source file %q must be inside the archive", v.Source.File)
	}
	return nil
}

// launch makes a run's code durable, proposes the command that starts it, and waits until it is in service or gone.
func (m *Manager) launch(ctx context.Context, run fsm.Run, start fsm.Command, what string) (api.Status, error) {
	for _, hash := range run.Code.Blobs() {
		if err := m.Blobs.Replicate(ctx, hash, m.Node, m.Log.Voters()); err != nil {
			return api.Status{}, err
		}
	}
	if err := m.Log.Propose(ctx, start); err != nil {
		return api.Status{}, err
	}
	state, err := m.await(ctx, func(s *fsm.State) bool {
		now, running := s.Runs[run.ID]
		return !running || now.Phase != fsm.Starting && now.Replaces == "" && now.Failure == "" && !now.OnTrial()
	})
	if err != nil {
		return api.Status{}, err
	}
	if started, running := state.Runs[run.ID]; running {
		return describe(started, state, m.figuresOf(ctx, state, started)), nil
	}
	ending, _ := state.Ending(run.ID)
	return api.Status{}, failure(CannotStart, "%s did not start: %s", what, ending.Failure)
}
