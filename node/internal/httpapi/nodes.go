package httpapi

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

const (
	// vacateLimit is how long a node's workers have to exit, and its vote to pass to another.
	vacateLimit = time.Minute
	vacatePoll  = 100 * time.Millisecond
)

func (c *Cluster) drain(r *http.Request) (api.Vacated, error) {
	options, err := decode[api.DrainOptions](r)
	if err != nil {
		return api.Vacated{}, err
	}
	state, node, err := c.namedNode(r)
	if err == nil {
		err = c.Log.Propose(r.Context(), fsm.Drain{Node: node, Undo: options.Undo, Seen: state.Index})
	}
	if err != nil || options.Undo {
		return api.Vacated{Node: node}, err
	}
	return c.vacate(r.Context(), state, node)
}

func (c *Cluster) remove(r *http.Request) (api.Vacated, error) {
	state, node, err := c.namedNode(r)
	switch {
	case err != nil:
	case node == c.Node:
		err = failure(http.StatusConflict, "a node cannot remove itself; send the command to another with --addr")
	case slices.Contains(c.Alive(), node) && !state.Retired(node):
		err = failure(http.StatusConflict, "node %s is alive and in service; run `gale drain %[1]s` first", node)
	default:
		err = c.Log.Propose(r.Context(), fsm.Remove{Node: node})
	}
	if err != nil {
		return api.Vacated{}, err
	}
	return c.vacate(r.Context(), state, node)
}

// vacate waits until a retired node holds nothing that the cluster needs. Before is the state when it was in service.
func (c *Cluster) vacate(ctx context.Context, before *fsm.State, node string) (api.Vacated, error) {
	for deadline := time.Now().Add(vacateLimit); ; time.Sleep(vacatePoll) {
		state, err := c.Log.Sync(ctx)
		if err != nil {
			return api.Vacated{}, fmt.Errorf("the command was accepted, and will be finished by the next leader: %w", err)
		}
		var holds string
		switch {
		case !state.Retired(node):
			return api.Vacated{}, failure(http.StatusConflict, "node %s has been put back into service", node)
		case len(placedOn(state, node)) > 0 || len(c.Gather(ctx)[node].Workers) > 0:
			holds = "workers"
		case state.Removed[node] && slices.Contains(c.Log.Voters(), node):
			holds = "its vote"
		default:
			return vacated(before, state, node), nil
		}
		if time.Now().After(deadline) {
			return api.Vacated{}, fmt.Errorf("node %s is out of service, but still has %s after %s; see `gale nodes`", node, holds, vacateLimit)
		}
	}
}

// placedOn returns the components that have a task on a node, by topology.
func placedOn(state *fsm.State, node string) map[string][]conf.Component {
	placed := map[string][]conf.Component{}
	for _, run := range state.Runs {
		for _, c := range run.Topology.Components {
			here := func(w conf.Worker) bool {
				return w.Node == node && slices.ContainsFunc(w.Executors, func(e conf.Executor) bool { return e.Component == c.ID })
			}
			if slices.ContainsFunc(run.Assignment.Workers, here) {
				placed[run.Topology.Name] = append(placed[run.Topology.Name], c)
			}
		}
	}
	return placed
}

func vacated(before, after *fsm.State, node string) api.Vacated {
	v := api.Vacated{Node: node, LostMemory: map[string][]string{}, Waiting: map[string][]string{}}
	for name, components := range placedOn(before, node) {
		if ids := withMemory(components); len(ids) > 0 {
			v.LostMemory[name] = slices.Compact(slices.Sorted(slices.Values(ids)))
		}
	}
	for _, run := range after.Runs {
		for _, w := range run.Assignment.Waiting {
			if name := run.Topology.Name; !slices.Contains(v.Waiting[name], w.Executor.Component) {
				v.Waiting[name] = append(v.Waiting[name], w.Executor.Component)
			}
		}
	}
	return v
}

// namedNode returns the current state, and the id of the node that the request's path names.
func (c *Cluster) namedNode(r *http.Request) (*fsm.State, string, error) {
	state, err := c.Log.Sync(r.Context())
	if err != nil {
		return nil, "", err
	}
	name := r.PathValue("node")
	matches := slices.DeleteFunc(slices.Sorted(maps.Keys(state.Nodes)), func(id string) bool {
		return !strings.HasPrefix(id, name) && state.Nodes[id].Address != name
	})
	switch len(matches) {
	case 0:
		return nil, "", failure(http.StatusNotFound, "there is no node %q; `gale nodes` lists them", name)
	case 1:
		return state, matches[0], nil
	}
	return nil, "", failure(http.StatusConflict, "%q could be any of the nodes %s; give a whole id", name, strings.Join(matches, ", "))
}
