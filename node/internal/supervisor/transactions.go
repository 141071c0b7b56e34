package supervisor

import (
	"context"
	"errors"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
)

// Shards is the way to managed state.
type Shards interface {
	Stage(context.Context, *fsm.State, fsm.Kept, control.Stage) (conf.Receipt, error)
	Read(ctx context.Context, state *fsm.State, name string, queries []control.Query) ([]control.Answer, error)
}

// attemptOf returns a run's attempt for its workers. The run id has the cluster's in it, since a recovered
// cluster, which has a new one, may have forgotten its last commits.
func (s *Supervisor) attemptOf(state *fsm.State, run fsm.Run) control.Attempt {
	if run.Attempt.ID == 0 {
		return control.Attempt{}
	}
	kept := state.Kept[run.Topology.Name]
	attempt := control.Attempt{ID: run.Attempt.ID, Run: kept.Store + "-" + s.Cluster, Base: run.Attempt.Base}
	if run.Replaces != "" {
		return attempt
	}
	return attempt.Opened(conf.Ledger{Number: run.Attempt.Base, Owing: run.Attempt.Owing, Slots: kept.Ledger.Slots})
}

func (h host) Read(ctx context.Context, read control.Read) ([]control.Answer, error) {
	for {
		state, changed := h.s.Log.Watch()
		if kept, err := h.kept(state); err != nil {
			return nil, err
		} else if kept.Ledger.Number >= read.AtLeast {
			return h.s.Shards.Read(ctx, state, state.Runs[h.Run].Topology.Name, read.Queries)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, errNotCurrent
		}
	}
}

func (h host) Stage(ctx context.Context, stage control.Stage) (conf.Receipt, error) {
	state, _ := h.s.Log.Watch()
	if !h.s.Log.Current() {
		return nil, errNotCurrent
	}
	run := state.Runs[h.Run]
	if run.Attempt.ID != stage.Attempt {
		return nil, fsm.ErrAttemptOver
	}
	return h.s.Shards.Stage(ctx, state, state.Kept[run.Topology.Name], stage)
}

func (h host) Commit(ctx context.Context, commit conf.Commit) error {
	err := h.s.Log.Propose(ctx, fsm.Commit{Run: h.Run, Commit: commit})
	if refusal, refused := errors.AsType[fsm.Refusal](err); refused && refusal != fsm.ErrAttemptOver {
		return errors.Join(err, h.RollBack(ctx, control.RollBack{Attempt: commit.Attempt, Cause: err.Error()}))
	}
	return err
}

func (h host) RollBack(ctx context.Context, rollback control.RollBack) error {
	if state, _ := h.s.Log.Watch(); h.s.Log.Current() && state.Runs[h.Run].Attempt.ID > rollback.Attempt {
		return nil
	}
	return h.s.Log.Propose(ctx, fsm.RollBack{Run: h.Run, Attempt: rollback.Attempt, Cause: h.s.Concealer(h.Run)(rollback.Cause)})
}
