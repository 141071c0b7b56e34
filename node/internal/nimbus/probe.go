package nimbus

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

// probeLimit is how long a worker has to answer a probe, and how long its answer is trusted.
const probeLimit = time.Second

// probe asks the workers of each run that has no live daemon left to speak for it.
// It returns, for the runs whose workers all answer, when they did.
func (n Nimbus) probe(ctx context.Context, v view, earlier map[string]time.Time) map[string]time.Time {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	answered, silent := map[string]time.Time{}, map[string]*atomic.Bool{}
	var asking sync.WaitGroup
	for id, run := range v.state.Runs {
		workers := run.Assignment.Workers
		if run.Phase != fsm.Active || len(workers) == 0 || slices.ContainsFunc(workers, func(w conf.Worker) bool { return v.alive[w.Node] }) {
			continue
		}
		if time.Since(earlier[id]) < probeLimit {
			answered[id] = earlier[id]
			continue
		}
		anySilent := new(atomic.Bool)
		silent[id] = anySilent
		for _, worker := range workers {
			asking.Go(func() {
				if !n.WorkerAnswers(ctx, id, run.Endpoints[worker.ID].Address) {
					anySilent.Store(true)
				}
			})
		}
	}
	asking.Wait()
	for id, anySilent := range silent {
		if !anySilent.Load() {
			answered[id] = time.Now()
		}
	}
	return answered
}
