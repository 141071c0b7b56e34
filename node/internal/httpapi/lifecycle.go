package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/scheduler"
	"github.com/gale/gale/transport"
)

const (
	// maxWait is the longest that a kill may wait for tuples in flight.
	maxWait = 24 * time.Hour
	// leaderCheck is how often a request that waits makes sure that the cluster can still act.
	leaderCheck = 5 * time.Second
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
	run, err := c.prepare(ctx, submission)
	if err != nil {
		return api.Status{}, err
	}
	for _, hash := range run.Code.Blobs() {
		if err := c.Blobs.Replicate(ctx, hash, c.Node, c.Log.Voters()); err != nil {
			return api.Status{}, err
		}
	}
	if err := c.Log.Propose(ctx, fsm.Submit{Run: run, Fresh: submission.Fresh}); err != nil {
		return api.Status{}, err
	}
	state, err := c.await(ctx, func(s *fsm.State) bool {
		now, running := s.Runs[run.ID]
		return !running || now.Phase != fsm.Starting && now.Failure == ""
	})
	if err != nil {
		return api.Status{}, err
	}
	if started, running := state.Runs[run.ID]; running {
		return describe(started, state.Nodes, c.Gather(ctx)), nil
	}
	ending, _ := state.Ending(run.ID)
	return api.Status{}, failure(http.StatusUnprocessableEntity, "topology %q did not start: %s", run.Topology.Name, ending.Failure)
}

// prepare checks a submission against the cluster as it is now, and makes a run of it.
func (c *Cluster) prepare(ctx context.Context, s api.Submission) (fsm.Run, error) {
	if err := errors.Join(s.Topology.Validate(), checkCode(s)); err != nil {
		return fsm.Run{}, failure(http.StatusBadRequest, "%v", err)
	}
	state, err := c.Log.Sync(ctx)
	if err != nil {
		return fsm.Run{}, err
	}
	if err := state.CheckFree(s.Topology.Name); err != nil {
		return fsm.Run{}, err
	}
	alive := c.Alive()
	var nodes []scheduler.Node
	for id, node := range state.Nodes {
		nodes = append(nodes, scheduler.Node{ID: id, Labels: node.Labels, Alive: slices.Contains(alive, id)})
	}
	resolved, err := scheduler.Resolve(s.Topology, nodes, c.Node)
	if err != nil {
		return fsm.Run{}, failure(http.StatusUnprocessableEntity, "%v", err)
	}
	code, secrets := fsm.Code{Programs: s.Programs, Archive: s.Archive}, fsm.Secrets{Topology: resolved, Args: s.Args, Source: s.Source}
	run, err := fsm.NewRun(transport.NewID(), code, secrets, c.Token)
	run.Submitted = time.Now().UTC()
	return run, err
}

func checkCode(s api.Submission) error {
	switch isFile := s.Source != nil; {
	case isFile != (s.Archive != "") || isFile == (len(s.Programs) > 0):
		return errors.New("a submission needs either programs, or an archive and a source")
	case isFile && !filepath.IsLocal(s.Source.File):
		return fmt.Errorf("the source file %q must be inside the archive", s.Source.File)
	}
	return nil
}

func (c *Cluster) kill(r *http.Request) (killed api.Killed, err error) {
	ctx, name := r.Context(), r.PathValue("name")
	options, err := decode[api.KillOptions](r)
	if err != nil {
		return killed, err
	}
	if secs := options.WaitSecs; secs != nil && (*secs < 0 || *secs > maxWait.Seconds()) {
		return killed, failure(http.StatusBadRequest, "the wait is %v, but must be from 0 to %v seconds", *secs, maxWait.Seconds())
	}
	state, err := c.Log.Sync(ctx)
	if err != nil {
		return killed, err
	}
	run, running := state.Named(name)
	if !running {
		if kept, known := state.Kept[name]; known && options.Purge {
			return killed, c.Log.Propose(ctx, fsm.Purge{Name: name, Store: kept.Store})
		}
		return killed, notRunning(state, name)
	}
	wait := run.Topology.Settings().Timeout
	if options.WaitSecs != nil {
		wait = time.Duration(*options.WaitSecs * float64(time.Second))
	}
	store := state.Kept[name].Store
	if err := c.Log.Propose(ctx, fsm.Kill{Run: run.ID, Wait: wait, Purge: options.Purge}); err != nil {
		return killed, err
	}
	state, err = c.await(ctx, func(s *fsm.State) bool {
		_, running := s.Runs[run.ID]
		return !running
	})
	if err != nil {
		return killed, err
	}
	if options.Purge && state.Kept[name].Store == store { // another kill ended it before ours arrived
		err = c.Log.Propose(ctx, fsm.Purge{Name: name, Store: store})
	}
	ending, _ := state.Ending(run.ID)
	killed = api.Killed{WasRunning: true, Drained: ending.Drained}
	alive := c.Alive()
	for _, worker := range run.Assignment.Workers {
		if !slices.Contains(alive, worker.Node) && !slices.Contains(killed.Unreached, worker.Node) {
			killed.Unreached = append(killed.Unreached, worker.Node)
		}
	}
	return killed, err
}

// await waits for Nimbus, which has limits of its own, for as long as there is one.
func (c *Cluster) await(ctx context.Context, condition func(*fsm.State) bool) (*fsm.State, error) {
	for {
		turn, cancel := context.WithTimeout(ctx, leaderCheck)
		state, err := c.Log.Await(turn, condition)
		cancel()
		if err == nil {
			return state, nil
		}
		if _, err := c.Log.Sync(ctx); err != nil {
			return nil, fmt.Errorf("the command was accepted, and will be finished by the next leader: %w", err)
		}
	}
}
