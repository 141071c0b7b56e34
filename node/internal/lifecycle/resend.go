package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

const (
	// resendPatience is how long a resend goes on while no tuple finishes, unless the request says otherwise.
	resendPatience = time.Minute
	resendPoll     = 50 * time.Millisecond
)

// Resend removes a tuple only after its worker has reported it done, so a failure at any point can only repeat some.
func (m *Manager) Resend(ctx context.Context, name string, options api.ResendOptions) (out api.Resent, err error) {
	state, run, err := m.Running(ctx, name)
	if err != nil {
		return out, err
	}
	patience, err := waitOf(options.WaitSecs, resendPatience)
	if err != nil {
		return out, err
	}
	if run.Phase != fsm.Active {
		return out, failure(Conflict, "topology %q is %s, so nothing can be resent now", run.Topology.Name, run.Phase)
	}
	store := state.Kept[run.Topology.Name].Store
	stored := m.readRejected(ctx, state, store)
	out.Total, out.Warnings = len(stored.Tuples), stored.Warnings
	for i := range stored.Tuples {
		stored.Tuples[i].Tuple = nil // workers need only Encoded
	}
	defer m.announceResend(ctx, run)()
	cleanUp := context.WithoutCancel(ctx)
	for chunk, rest := conf.NextChunk(stored.Tuples); len(chunk) > 0 && out.Unfinished == ""; chunk, rest = conf.NextChunk(rest) {
		outcomes, err := m.resendChunk(ctx, run.ID, chunk, patience)
		var done []string
		for id, outcome := range outcomes {
			if out.Note(outcome); outcome == "" {
				done = append(done, id)
			}
		}
		if err = errors.Join(err, m.Rejected.Remove(cleanUp, store, done)); err != nil {
			out.Unfinished = err.Error()
		}
	}
	if err := m.Rejected.Compact(cleanUp, store, slices.Collect(maps.Keys(m.Log.State().Nodes))); err != nil {
		out.Warnings = append(out.Warnings, fmt.Sprintf("the room of resent tuples is not freed until the next resend: %v", err))
	}
	return out, nil
}

// announceResend keeps an empty offer open at a run's nodes until end, so that no window closes between two chunks.
func (m *Manager) announceResend(ctx context.Context, run fsm.Run) (end func()) {
	var calls sync.WaitGroup
	ctx, withdraw := context.WithCancel(ctx)
	for _, w := range run.Assignment.Workers {
		calls.Go(func() { m.Offer(ctx, w.Node, run.ID, nil) })
	}
	return func() {
		withdraw()
		calls.Wait()
	}
}

// resendChunk keeps a chunk on offer at each node of the run, wherever its tasks move, and returns the outcomes by id.
func (m *Manager) resendChunk(ctx context.Context, id string, chunk []conf.Rejected, patience time.Duration) (map[string]string, error) {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	var offered sync.Map
	outcomes := map[string]string{}
	for progressed := time.Now(); len(outcomes) < len(chunk); {
		run := m.Log.State().Runs[id]
		switch {
		case run.Phase != fsm.Active:
			return outcomes, errors.New("the topology was killed or replaced meanwhile")
		case time.Since(progressed) > patience:
			return outcomes, fmt.Errorf("none finished for %s; `gale status %s` shows what their bolts wait for or fail on", patience, run.Topology.Name)
		}
		for _, w := range run.Assignment.Workers {
			if _, open := offered.LoadOrStore(w.Node, true); !open {
				calls.Go(func() {
					m.Offer(ctx, w.Node, id, chunk)
					offered.Delete(w.Node)
				})
			}
		}
		select {
		case <-ctx.Done():
			return outcomes, ctx.Err()
		case <-time.After(resendPoll):
		}
		before := len(outcomes)
		if noteOutcomes(outcomes, chunk, run, m.Gather(ctx)); len(outcomes) > before {
			progressed = time.Now()
		}
	}
	return outcomes, nil
}

func noteOutcomes(outcomes map[string]string, chunk []conf.Rejected, run fsm.Run, figures conf.Figures) {
	for _, w := range run.Assignment.Workers {
		f := figures.Of(run.ID, w)
		if f == nil || f.Report == nil {
			continue
		}
		for _, tuple := range chunk {
			if outcome, ended := f.Report.Resent[tuple.ID]; ended {
				outcomes[tuple.ID] = outcome
			}
		}
	}
}
