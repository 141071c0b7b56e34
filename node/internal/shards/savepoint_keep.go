package shards

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/store"
)

const (
	keepInterval = time.Second
	// Copies of savepoints share no files, so automatic ones are not copied for a node that only restarts.
	automaticGrace = 5 * time.Minute
)

// keepSavepoints makes this node's savepoints follow the state and fit its disk, until ctx ends.
func (m *Manager) keepSavepoints(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() {
		m.every(ctx, spaceInterval, "tidy saved", func(ctx context.Context, state *fsm.State) error {
			return errors.Join(m.removeUnwanted(ctx), m.makeRoom(ctx, state))
		})
	})
	k := savepointKeeper{Manager: m, short: map[string]time.Time{}}
	m.every(ctx, keepInterval, "copy saved", func(ctx context.Context, state *fsm.State) error {
		if err := k.reportLosses(ctx, state); err != nil { // first, since a repair makes the folder again
			return err
		}
		for {
			state, _ = m.Log.Watch()
			if repaired, err := k.repairOne(ctx, state); !repaired {
				return err
			}
		}
	})
}

type savepointKeeper struct {
	*Manager
	// short says since when each savepoint has had too few copies.
	short map[string]time.Time
}

func (k *savepointKeeper) reportLosses(ctx context.Context, state *fsm.State) (err error) {
	for _, p := range state.Savepoints {
		if !p.Pending && p.HeldBy(k.Self) && !k.saved.sound(p.ID) {
			k.Logger.Warn("a savepoint's files are gone or damaged here", "topology", p.Name, "savepoint", p.Label)
			err = errors.Join(err, k.Log.Propose(ctx, fsm.LoseSavepoint{ID: p.ID, Node: k.Self}))
		}
	}
	return err
}

// removeUnwanted trusts only a state that is newer than its listing.
func (m *Manager) removeUnwanted(ctx context.Context) error {
	wanted := func(id string) bool {
		state, _ := m.Log.Watch()
		p, known := state.Savepoint(id)
		return known && (p.Pending || p.HeldBy(m.Self))
	}
	ids, err := m.saved.list()
	if ids = slices.DeleteFunc(ids, wanted); err != nil || len(ids) == 0 {
		return err
	}
	if _, err = m.Log.Sync(ctx); err != nil {
		return err
	}
	for _, id := range ids {
		err = errors.Join(err, m.saved.remove(id, wanted))
	}
	return err
}

// repairOne copies this node's share of one savepoint that has too few copies: labelled ones first, and of each kind the newest.
func (k *savepointKeeper) repairOne(ctx context.Context, state *fsm.State) (repaired bool, first error) {
	nodes, now, short := usable(state, k.Alive()), time.Now(), map[string]time.Time{}
	var labelled, automatic []fsm.Savepoint
	for _, p := range slices.Backward(state.Savepoints) {
		if p.Pending || k.saved.isDamaged(p.ID) || len(lacking(state, p, k.Self, nodes, k.Alive())) == 0 {
			continue
		}
		if short[p.ID] = cmp.Or(k.short[p.ID], now); !p.Automatic() {
			labelled = append(labelled, p)
		} else if now.Sub(short[p.ID]) >= automaticGrace || p.Copies(func(node string) bool { return !state.Retired(node) }) < state.Copies() {
			automatic = append(automatic, p)
		}
	}
	k.short = short
	for _, p := range slices.Concat(labelled, automatic) {
		err := k.repair(ctx, state, p, nodes)
		if err == nil {
			return true, nil
		}
		first = cmp.Or(first, err)
	}
	return false, first
}

func (k *savepointKeeper) repair(ctx context.Context, state *fsm.State, p fsm.Savepoint, nodes []string) error {
	if err := k.checkRoom(state, p); err != nil {
		return err
	}
	return k.saved.use(p.ID, func(db *store.DB) error {
		for _, index := range lacking(state, p, k.Self, nodes, k.Alive()) {
			if err := k.copySaved(ctx, p, index, db, p.Store); err != nil {
				return err
			}
			replaced := slices.DeleteFunc(slices.Clone(p.Ledger.Shards[index].Holders), func(node string) bool { return slices.Contains(nodes, node) })
			if err := k.Log.Propose(ctx, fsm.HoldSavepoint{ID: p.ID, Shard: index, Node: k.Self, Replaced: replaced}); err != nil {
				return err
			}
		}
		return nil
	})
}

// lacking returns the shards of a savepoint that a node should copy, and can. Unlike live state, none moves while it has enough usable holders.
func lacking(state *fsm.State, p fsm.Savepoint, self string, usable, alive []string) (shards []int) {
	for index, shard := range p.Ledger.Shards {
		staying := slices.DeleteFunc(slices.Clone(shard.Holders), func(node string) bool { return !slices.Contains(usable, node) })
		s := spread{state: state, store: p.Store, nodes: slices.Sorted(slices.Values(usable))}
		if added := s.filled(staying, s.ranked(index, conf.Shard{}, s.nodes))[len(staying):]; slices.Contains(added, self) && slices.ContainsFunc(shard.Holders, func(node string) bool { return slices.Contains(alive, node) }) {
			shards = append(shards, index)
		}
	}
	return shards
}
