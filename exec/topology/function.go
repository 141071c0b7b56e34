package topology

import (
	"errors"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/rpc"
	"github.com/gale/gale/exec/internal/task"
)

// Request is the tuple that a call of a function starts as.
type Request struct {
	Args string `gale:"args"`
}

// AddFunction adds a spout that serves a function, which is Storm's DRPC. A bolt answers with Out.Reply, and the
// caller gets that once all the request's tuples are processed. An error from any bolt goes to the caller at once.
// After the loss of a worker the request starts again.
func AddFunction(t *Topology, id string, parallelism int, function string) *Component[None, Request] {
	c := newComponent[None, Request](t, id, conf.Spout, parallelism)
	if c.node.description.Function, c.node.code.New = function, rpc.NewFunction; function == "" {
		c.node.report(errors.New("its function needs a name"))
	}
	return c.Stateless()
}

// Completer is a bolt that gathers the tuples of each request. Complete is called on every task, whether or not it had any,
// once all of them have been processed and every Completer upstream has had its turn. Its emits belong to the request,
// and its error fails it. A tuple that is held is not yet processed.
//
// Round is 0, except in a cycle. There, for as long as any task emits in Complete and nobody has replied, all are called again
// with the next round once that has been processed. A task may get tuples that others emit in a round before its own call.
type Completer[O any] interface {
	Complete(round int, out *Out[O]) error
}

func (o *outputs) requests() *rpc.Requests { return task.Part[rpc.Requests](o.task) }

// Reply answers the request under way, in Process or Complete. Of several answers, the first to arrive counts.
func (o *Out[O]) Reply(answer string) { o.requests().Reply(answer) }

// InRequest reports whether the input under way came of a request.
func (o *Out[O]) InRequest() bool {
	_, ok := o.requests().Current()
	return ok
}

// PerRequest returns the task's T for the request under way, in Process or Complete. It is zero at first,
// and is freed however the request ends, after a call of its Forget() method if it has one. It panics for an input that came of no request.
func PerRequest[T, O any](out *Out[O]) *T {
	values := out.requests().Memory()
	for _, value := range *values {
		if found, ok := value.(*T); ok {
			return found
		}
	}
	made := new(T)
	*values = append(*values, made)
	return made
}
