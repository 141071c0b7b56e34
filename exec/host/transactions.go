package host

import (
	"context"
	"errors"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
)

// attemptOf returns a run's attempt for its workers.
func (h host) attemptOf(state *fsm.State, run fsm.Run) control.Attempt {
	if run.Attempt.ID == 0 {
		return control.Attempt{}
	}
	kept := state.Kept[run.Topology.Name]
	attempt := control.Attempt{ID: run.Attempt.ID, Run: h.node.TransactionRun(kept), Base: run.Attempt.Base, OnTrial: run.Unproven()}
	if run.Replaces != "" {
		return attempt
	}
	return attempt.Opened(conf.Ledger{Number: run.Attempt.Base, Owing: run.Attempt.Owing, Numbered: run.Attempt.Numbered, Slots: state.LedgerOf(run).Slots})
}

func (h host) Read(ctx context.Context, read control.Read) ([]control.Answer, error) {
	for {
		state, changed := h.node.Log.Watch()
		if kept, err := h.kept(state); err != nil {
			return nil, err
		} else if kept.Ledger.Number >= read.AtLeast {
			return h.node.Shards.Read(ctx, state, state.Runs[h.run].Topology.Name, read.Queries)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, errNotCurrent
		}
	}
}

func (h host) Stage(ctx context.Context, stage control.Stage) (conf.Receipt, error) {
	state, _ := h.node.Log.Watch()
	if !h.node.Log.Current() {
		return nil, errNotCurrent
	}
	run := state.Runs[h.run]
	if run.Attempt.ID != stage.Attempt {
		return nil, fsm.ErrAttemptOver
	}
	return h.node.Shards.Stage(ctx, state, state.Kept[run.Topology.Name], stage)
}

// Commit first waits for the verdict on a run that is on trial.
func (h host) Commit(ctx context.Context, commit conf.Commit) error {
	for state, changed := h.node.Log.Watch(); state.Runs[h.run].OnTrial(); state, changed = h.node.Log.Watch() {
		select {
		case <-changed:
		case <-ctx.Done():
			return fsm.ErrOnTrial
		}
	}
	err := h.node.Log.Propose(ctx, fsm.Commit{Run: h.run, Commit: commit})
	if refusal, refused := errors.AsType[fsm.Refusal](err); refused && refusal != fsm.ErrAttemptOver {
		return errors.Join(err, h.RollBack(ctx, control.RollBack{Attempt: commit.Attempt, Cause: err.Error()}))
	}
	return err
}

func (h host) RollBack(ctx context.Context, rollback control.RollBack) error {
	if state, _ := h.node.Log.Watch(); h.node.Log.Current() && state.Runs[h.run].Attempt.ID > rollback.Attempt {
		return nil
	}
	return h.node.Log.Propose(ctx, fsm.RollBack{Run: h.run, Attempt: rollback.Attempt, Gained: rollback.Gained,
		Cause: h.node.Supervisor.Concealer(h.run)(rollback.Cause)})
}
