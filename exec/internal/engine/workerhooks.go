package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// WorkerHook starts something that a worker's tasks share, and returns how to shut it down.
type WorkerHook func(e *Engine) (shutdown func() error, err error)

// workerHooks are started by whichever task opens first, so a hook that fails shows as tasks that cannot open.
type workerHooks struct {
	// turn is held, as its one slot, while hooks run.
	turn      chan struct{}
	shutdowns []func() error
	resources sync.Map
}

// Resources holds what worker hooks have set, by name.
func (e *Engine) Resources() *sync.Map { return &e.hooks.resources }

// Context ends when the worker starts to stop.
func (e *Engine) Context() context.Context { return e.ctx }

// startHooks starts, in order, those that have not started.
func (e *Engine) startHooks() error {
	h := &e.hooks
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-e.ctx.Done():
		return e.ctx.Err()
	}
	for _, start := range e.Program.WorkerHooks[len(h.shutdowns):] {
		if err := e.ctx.Err(); err != nil {
			return err
		}
		var shutdown func() error
		err := guarded(func() (err error) {
			shutdown, err = start(e)
			return err
		})
		if err != nil {
			return fmt.Errorf("worker hook: %w", err)
		}
		h.shutdowns = append(h.shutdowns, shutdown)
	}
	return nil
}

// shutDownHooks goes in reverse order, and waits a bounded time.
func (e *Engine) shutDownHooks() {
	ctx, cancel := context.WithTimeout(context.Background(), closeLimit)
	defer cancel()
	go func() {
		defer cancel()
		e.hooks.turn <- struct{}{}
		defer func() { <-e.hooks.turn }()
		for _, shutdown := range slices.Backward(e.hooks.shutdowns) {
			if err := guarded(shutdown); err != nil {
				e.Log.Error("a worker hook did not shut down cleanly", "cause", err)
			}
		}
		e.hooks.shutdowns = nil
	}()
	if <-ctx.Done(); ctx.Err() == context.DeadlineExceeded {
		e.Log.Warn("a worker hook did not shut down in time")
	}
}
