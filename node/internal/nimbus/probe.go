package nimbus

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

// probeLimit is how long a worker has to answer a probe, and how long its answer is trusted.
const probeLimit = time.Second

// suspect is a worker on a dead node, which may have outlived its daemon.
type suspect struct{ run, address string }

// suspects lists the workers of a run that only a probe can tell about: all of a run that has no live daemon
// to speak for it, and those that must be gone before another version may take over.
func (v view) suspects(run fsm.Run) (suspects []suspect) {
	unwatched := hasEmitted(run) && !slices.ContainsFunc(run.Assignment.Workers, func(w conf.Worker) bool { return v.alive[w.Node] })
	next, _ := v.state.Successor(run.ID)
	if !unwatched && (run.Phase != fsm.Stopping || next.Phase != fsm.Standby) {
		return nil
	}
	for _, w := range run.Assignment.Workers {
		if v.missing(w.Node) {
			suspects = append(suspects, suspect{run.ID, run.Endpoints[w.ID].Address})
		}
	}
	return suspects
}

func (v view) answers(s suspect) bool {
	_, answered := v.answered[s]
	return answered
}

// probe returns when each suspect that answers did so.
func (n Nimbus) probe(ctx context.Context, v view, earlier map[suspect]time.Time) map[suspect]time.Time {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	answered := map[suspect]time.Time{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, run := range v.state.Runs {
		for _, s := range v.suspects(run) {
			asking.Go(func() {
				when := earlier[s]
				if time.Since(when) >= probeLimit {
					if !n.WorkerAnswers(ctx, s.run, s.address) {
						return
					}
					when = time.Now()
				}
				mu.Lock()
				defer mu.Unlock()
				answered[s] = when
			})
		}
	}
	asking.Wait()
	return answered
}
