package topology

import (
	"context"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/rpc"
)

// Serve has handler answer this task's share of the requests for its spout, which must be marked with Ingests.
// Call it in Open. Each request has a goroutine of its own, and ctx ends when the caller gives up or the task stops.
// An error from Refuse or Busy goes to the caller. After any other, the request is sent again, to any task.
func (t *Task) Serve(handler func(ctx context.Context, body []byte) (answer []byte, err error)) {
	rpc.Serve(t.task, handler)
}

// Ingests makes a spout the target of POST /ingest/TOPOLOGY/COMPONENT, on every node. See Task.Serve.
func (c *Component[I, O]) Ingests() *Component[I, O] {
	c.node.description.Ingests = true
	return c
}

// Serves makes a spout the target of calls of a function, which its own handler takes. See Task.Serve.
func (c *Component[I, O]) Serves(function string) *Component[I, O] {
	c.node.description.Function = function
	return c
}

// AwaitAnswer calls start with a ticket, and waits until any task of the topology gives that to Answer. The topology must serve a function.
func (t *Task) AwaitAnswer(ctx context.Context, start func(ticket string)) ([]byte, error) {
	return rpc.AwaitAnswer(ctx, t.task, start)
}

// Answer ends the wait for a ticket, if that still lasts. With failed, the text is why the request has failed.
func (w *Worker) Answer(ticket, text string, failed bool) { rpc.Answer(w.worker, ticket, text, failed) }

// Refuse marks an error of a Task.Serve handler as the request's own fault. The caller gets status 400.
func Refuse(err error) error { return &control.Refusal{Kind: control.Failed, Message: err.Error()} }

// Busy marks an error of a Task.Serve handler that has taken none of the request. The caller gets status 429.
func Busy(err error) error { return &control.Refusal{Kind: control.Busy, Message: err.Error()} }
