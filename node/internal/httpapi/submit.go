package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/scheduler"
	"github.com/gale/gale/transport"
)

func (c *Cluster) upload(r *http.Request) (struct{}, error) {
	if err := c.Blobs.Put(r.PathValue("hash"), r.Body); err != nil {
		return struct{}{}, failure(http.StatusBadRequest, "%v", err)
	}
	return struct{}{}, nil
}

func (c *Cluster) submit(r *http.Request) (api.Status, error) {
	ctx := r.Context()
	submission, err := decode[api.Submission](r)
	if err != nil {
		return api.Status{}, err
	}
	state, err := c.Log.Sync(ctx)
	if err != nil {
		return api.Status{}, err
	}
	if err := state.CheckFree(submission.Topology.Name); err != nil {
		return api.Status{}, err
	}
	run, err := c.prepare(state, submission.Version, c.Node)
	if err != nil {
		return api.Status{}, err
	}
	run.Inactive, run.DropsState = submission.Inactive, submission.DropState
	return c.launch(ctx, run, fsm.Submit{Run: run, Fresh: submission.Fresh}, fmt.Sprintf("topology %q", run.Topology.Name))
}

// prepare checks a version against the cluster as it is now, and makes a run of it.
func (c *Cluster) prepare(state *fsm.State, v api.Version, home string) (fsm.Run, error) {
	if err := errors.Join(v.Topology.Validate(), checkCode(v)); err != nil {
		return fsm.Run{}, failure(http.StatusBadRequest, "%v", err)
	}
	nodes := c.Planner.Nodes(state)
	for i, node := range nodes {
		nodes[i].Alive = node.Alive && (len(v.Programs) == 0 || v.Programs[node.Platform] != "")
	}
	resolved, err := scheduler.Resolve(v.Topology, nodes, home)
	if err != nil {
		return fsm.Run{}, failure(http.StatusUnprocessableEntity, "%v", err)
	}
	code, secrets := fsm.Code{Programs: v.Programs, Archive: v.Archive}, fsm.Secrets{Topology: resolved, Args: v.Args, Source: v.Source}
	secrets.Authority = transport.NewToken().Reveal()
	run, err := fsm.NewRun(transport.NewID(), code, secrets, c.Keys().Issuer())
	run.Submitted, run.Home = time.Now().UTC(), home
	return run, err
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
func (c *Cluster) launch(ctx context.Context, run fsm.Run, start fsm.Command, what string) (api.Status, error) {
	for _, hash := range run.Code.Blobs() {
		if err := c.Blobs.Replicate(ctx, hash, c.Node, c.Log.Voters()); err != nil {
			return api.Status{}, err
		}
	}
	if err := c.Log.Propose(ctx, start); err != nil {
		return api.Status{}, err
	}
	state, err := c.await(ctx, func(s *fsm.State) bool {
		now, running := s.Runs[run.ID]
		return !running || now.Phase != fsm.Starting && now.Replaces == "" && now.Failure == ""
	})
	if err != nil {
		return api.Status{}, err
	}
	if started, running := state.Runs[run.ID]; running {
		return describe(started, state, c.Gather(ctx)), nil
	}
	ending, _ := state.Ending(run.ID)
	return api.Status{}, failure(http.StatusUnprocessableEntity, "%s did not start: %s", what, ending.Failure)
}
