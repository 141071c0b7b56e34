package multilang

import (
	"errors"
	"fmt"

	"github.com/gale/gale/exec/multilang/wire"
	"github.com/gale/gale/exec/topology"
)

var errForgotten = errors.New("the child that had the request was restarted")

// AddGatheringBolt adds a bolt whose child has memory for each request, and is told when one is complete, through gale's own storm modules.
func AddGatheringBolt(t *topology.Topology, id string, parallelism int, command Command,
	inputs ...topology.Input[topology.Tuple],
) *topology.Component[topology.Tuple, topology.Tuple] {
	return topology.AddBolt(t, id, parallelism, func() *gatherer {
		g := &gatherer{bolt: newBolt(command)}
		g.gatherer = g
		return g
	}, inputs...).Unfused()
}

// gatherer is a bolt whose child knows requests by numbers.
type gatherer struct {
	*bolt
	numbered uint64
}

// request is one that a child has been told of.
type request struct {
	child  *gatherer
	number uint64
}

// Forget leaves with the next heartbeat, at the latest.
func (r *request) Forget() {
	if g := r.child; g.over == nil {
		g.outgoing = wire.WithRequest(append(g.outgoing, wire.Forget...), r.number)
	}
}

func (g *gatherer) Open(task *topology.Task) error {
	if err := g.bolt.Open(task); err != nil || g.keepsState {
		return err
	}
	return errors.Join(fmt.Errorf("%s does not use gale's own storm module, which `completes` needs", g.program), g.Close())
}

// current returns the number of the request under way, or 0 for none. What an earlier child had gathered is lost, so that must start again.
func (g *gatherer) current(out *out) (uint64, error) {
	if !out.InRequest() {
		return 0, nil
	}
	r := topology.PerRequest[request](out)
	if r.child == nil {
		g.numbered++
		*r = request{g, g.numbered}
	} else if r.child != g {
		return 0, errForgotten
	}
	return r.number, nil
}

func (g *gatherer) Complete(round int, out *out) error {
	number, err := g.current(out)
	if held := g.relay.HoldCompletion(); err != nil || g.over != nil {
		g.relay.GiveBack(held, errors.Join(err, g.over))
	} else {
		g.window.Added++
		g.held[g.window.Added] = held
		g.outgoing = wire.WithRequest(wire.AppendComplete(g.outgoing, g.window.Added, round), number)
		g.mark()
	}
	g.task.Wake() // Flush deals with a child that is gone
	return nil
}
