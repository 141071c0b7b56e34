package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
)

// hooks are started by whichever task opens first, so a hook that fails shows as tasks that cannot open.
type hooks struct {
	task.NoLifecycle
	worker *task.Worker
	// turn is held, as its one slot, while hooks run.
	turn      chan struct{}
	shutdowns []func() error
	resources sync.Map
}

func newHooks(w *task.Worker) *hooks { return &hooks{worker: w, turn: make(chan struct{}, 1)} }

// Resources holds what a worker's hooks have set, by name.
func Resources(w *task.Worker) *sync.Map { return &task.FeatureOf[hooks](w).resources }

// Threads asks the resource that has a JVM.
func (w *Worker) Threads(ctx context.Context) (string, error) {
	for _, resource := range Resources(w.Worker).Range {
		if jvm, ok := resource.(control.ThreadDumper); ok {
			return jvm.Threads(ctx)
		}
	}
	return "", errors.New("it has no JVM")
}

func (h *hooks) Attach(t *task.Task) { t.Extend(h) }

// Making starts, in order, those that have not started.
func (h *hooks) Making() error {
	running := h.worker.Flow.Context()
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-running.Done():
		return running.Err()
	}
	for _, start := range h.worker.Program.WorkerHooks[len(h.shutdowns):] {
		if err := running.Err(); err != nil {
			return err
		}
		var shutdown func() error
		err := task.Guarded(func() (err error) {
			shutdown, err = start(h.worker)
			return err
		})
		if err != nil {
			return fmt.Errorf("worker hook: %w", err)
		}
		h.shutdowns = append(h.shutdowns, shutdown)
	}
	return nil
}

// shutDown goes in reverse order, and waits a bounded time.
func (h *hooks) shutDown() {
	ctx, cancel := context.WithTimeout(context.Background(), dataflow.CloseLimit)
	defer cancel()
	go func() {
		defer cancel()
		h.turn <- struct{}{}
		defer func() { <-h.turn }()
		for _, shutdown := range slices.Backward(h.shutdowns) {
			if err := task.Guarded(shutdown); err != nil {
				h.worker.Log.Error("a worker hook did not shut down cleanly", "cause", err)
			}
		}
		h.shutdowns = nil
	}()
	if <-ctx.Done(); ctx.Err() == context.DeadlineExceeded {
		h.worker.Log.Warn("a worker hook did not shut down in time")
	}
}
