package topologytest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/worker"
)

// Call calls one of the topology's functions as a node would: again after the loss of a worker, until the message time-out.
// Any goroutine of the test may call it.
func (c *Cluster) Call(function, args string) (string, error) {
	i := slices.IndexFunc(c.description.Components, func(c conf.Component) bool { return c.Function == function })
	if i < 0 || function == "" {
		return "", fmt.Errorf("the topology serves no function %q", function)
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.description.Settings().Timeout)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		for _, e := range c.engines.Range {
			answer, err := e.(*worker.Worker).Serve(ctx, c.description.Components[i].ID, []byte(args))
			if err == nil {
				return string(answer), nil
			} else if control.RefusalOf(err).Kind != control.Gone {
				return "", err
			}
		}
	}
	return "", fmt.Errorf("function %q did not answer: %w", function, ctx.Err())
}

// Set turns a knob, as `gale set` does, and returns once every task has had the chance to see it.
func (c *Cluster) Set(key, value string) {
	c.t.Helper()
	c.propose(fsm.SetKnob{Origin: origin, Key: key, Value: value, Seen: c.plane.State().Index})
	c.Advance(0)
}
