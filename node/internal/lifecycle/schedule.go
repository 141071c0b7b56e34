package lifecycle

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/gale/gale/consensus/fsm"
)

const (
	// periodicLife is how long a savepoint lasts that was taken by the clock, and changeLife one taken before a swap or a rewind.
	periodicLife, changeLife = 24 * time.Hour, 7 * 24 * time.Hour
	// maxAutomatic is how many automatic savepoints a name keeps.
	maxAutomatic = 64
	// pendingLife is when an unfinished savepoint has surely been given up.
	pendingLife = 5 * time.Minute
	// retryAfter is the longest pause after a periodic savepoint has failed.
	retryAfter   = 5 * time.Minute
	scheduleTick = time.Second
)

// ScheduleSavepoints runs on the leader. It takes each topology's periodic savepoints and deletes those that have expired, until ctx ends.
func (m *Manager) ScheduleSavepoints(ctx context.Context, logger *slog.Logger) {
	// notBefore is by origin. It keeps a savepoint that a full disk has deleted from being taken again at once.
	notBefore := map[string]time.Time{}
	for tick(ctx, scheduleTick) {
		for _, id := range expired(m.Log.State(), time.Now()) {
			_ = m.Log.Propose(ctx, fsm.DeleteSavepoint{ID: id}) // the next round tries again
		}
		maps.DeleteFunc(notBefore, func(_ string, t time.Time) bool { return time.Now().After(t) })
		for _, run := range m.Log.State().Runs {
			state, pause := m.Log.State(), run.Topology.Settings().Savepoints
			if _, waiting := notBefore[run.Origin]; waiting || !savepointDue(state, run, time.Now()) || ctx.Err() != nil {
				continue
			}
			if _, err := m.saveAutomatic(ctx, state, run.Topology.Name, "periodic", max(periodicLife, 2*pause)); err != nil {
				logger.Warn("cannot take a savepoint for now", "topology", run.Topology.Name, "error", err)
				pause = min(pause, retryAfter)
			}
			notBefore[run.Origin] = time.Now().Add(pause)
		}
	}
}

// savepointDue reports whether a run has gone for its interval with no automatic savepoint.
func savepointDue(state *fsm.State, run fsm.Run, now time.Time) bool {
	interval := run.Topology.Settings().Savepoints
	recent := func(p fsm.Savepoint) bool {
		return p.Name == run.Topology.Name && p.Automatic() && now.Sub(p.Time) < interval
	}
	return interval > 0 && run.Phase == fsm.Active && now.Sub(run.Submitted) >= interval && !slices.ContainsFunc(state.Savepoints, recent)
}

// expired returns the ids of the savepoints to delete. Of a name's that are too many, those go that would have expired first.
func expired(state *fsm.State, now time.Time) (ids []string) {
	lastToExpire := slices.SortedFunc(slices.Values(state.Savepoints), func(a, b fsm.Savepoint) int { return b.Expires.Compare(a.Expires) })
	kept := map[string]int{}
	for _, p := range lastToExpire {
		switch {
		case p.Pending && now.Sub(p.Time) > pendingLife:
			ids = append(ids, p.ID)
		case p.Pending || !p.Automatic() || state.RewindsTo(p.ID):
		case now.After(p.Expires) || kept[p.Name] == maxAutomatic:
			ids = append(ids, p.ID)
		default:
			kept[p.Name]++
		}
	}
	return ids
}
