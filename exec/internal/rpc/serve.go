package rpc

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/task"
)

// Handler answers one request from outside the cluster.
type Handler func(ctx context.Context, body []byte) ([]byte, error)

// services holds the handlers of a worker's tasks, each for as long as the instance that gave it.
type services struct {
	mu          sync.Mutex
	byComponent map[string][]*service
	turn        int
}

type service struct {
	handler Handler
	ctx     context.Context
}

// Serve gives the current instance its share of the requests for its component.
func Serve(t *task.Task, handler Handler) {
	instance := t.Context()
	serve(t, func(ctx context.Context, body []byte) ([]byte, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(instance, cancel)()
		return handler(ctx, body)
	})
}

// serve takes a handler that returns by itself when its instance ends.
func serve(t *task.Task, handler Handler) {
	all, s, id := &task.FeatureOf[Feature](t.Shared()).services, &service{handler, t.Context()}, t.Component.ID
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byComponent == nil {
		all.byComponent = map[string][]*service{}
	}
	all.byComponent[id] = append(slices.DeleteFunc(all.byComponent[id], (*service).ended), s)
}

func (s *service) ended() bool { return s.ctx.Err() != nil }

// handle gives a panic to the caller, since the same request would bring it about again.
func (s *service) handle(ctx context.Context, body []byte) (answer []byte, err error) {
	if panicked := task.Guarded(func() error { answer, err = s.handler(ctx, body); return nil }); panicked != nil {
		return nil, &control.Refusal{Kind: control.Failed, Message: task.Clipped(panicked.Error())}
	}
	return answer, err
}

func (all *services) next(component string) *service {
	all.mu.Lock()
	defer all.mu.Unlock()
	candidates := all.byComponent[component]
	for range candidates {
		if all.turn++; !candidates[all.turn%len(candidates)].ended() {
			return candidates[all.turn%len(candidates)]
		}
	}
	return nil
}

// Serve has the tasks of a component answer requests in turn.
func (f *Feature) Serve(ctx context.Context, component string, body []byte) ([]byte, error) {
	s := f.services.next(component)
	if s == nil || !f.worker.Active.Load() {
		return nil, &control.Refusal{Kind: control.Gone, Message: fmt.Sprintf("%q is not running in worker %d", component, f.worker.Flow.ID)}
	}
	answer, err := s.handle(ctx, body)
	if err != nil && s.ended() {
		err = &control.Refusal{Kind: control.Gone, Message: fmt.Sprintf("a task of %q stopped before it had answered", component)}
	}
	return answer, err
}
