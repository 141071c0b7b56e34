package topology

import (
	"context"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/worker"
)

// Discover returns a fact from outside on which the topology's shape depends, such as a table's columns. Find is called only when
// the program is asked to describe itself. Its answer becomes part of that version, so every worker gets the same. It must be no secret.
func (t *Topology) Discover(name string, find func() (string, error)) (fact string, err error) {
	launch, _ := worker.Launch() // Main reports its error
	fact, known := launch.Topology.Discovered[name]
	if !known {
		if fact, err = find(); err != nil {
			return "", err
		}
	}
	if t.discovered == nil {
		t.discovered = map[string]string{}
	}
	t.discovered[name] = fact
	return fact, nil
}

// Holds says that the component keeps something on a server, such as a replication slot, which what identifies. Release is called, in a process
// of its own, after `kill --purge` or a swap to a version in which the component does not hold the same. It is called until it succeeds, and may be again.
func (c *Component[I, O]) Holds(what string, release func(ctx context.Context, topology string) error) *Component[I, O] {
	c.node.description.Holds, c.node.code.Release = what, release
	return c
}

// CatchesUp says that a spout which is given an old position, as by a rewind or a restore, emits only how its source has changed since.
// Sinks would keep what they were given in between, so both are then refused unless the operator accepts that.
func (c *Component[I, O]) CatchesUp() *Component[I, O] {
	c.node.description.CatchesUp = true
	return c
}

// Listens declares addresses on which the component listens. Its tasks then stay on one node.
func (c *Component[I, O]) Listens(addresses ...string) *Component[I, O] {
	for _, address := range addresses {
		c.node.description.LocalPaths = append(c.node.description.LocalPaths, conf.LocalPath{Path: address, Listens: true})
	}
	return c
}

// Local reports whether the task runs under `gale run`, and not on a cluster.
func (t *Task) Local() bool { return strings.HasPrefix(t.Node(), control.LocalNode) }

// Temporary reports whether positions and state end with this run, as they do under `gale run` with no data folder.
func (t *Task) Temporary() bool {
	launch, _ := worker.Launch() // the test kit has none
	return t.Local() && !launch.Kept
}
