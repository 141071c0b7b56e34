package daemon

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const housekeepingInterval, repairInterval = 10 * time.Second, time.Second

// collectGarbage makes this node's disk follow the state, until ctx ends.
func (p *parts) collectGarbage(ctx context.Context, logger *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(housekeepingInterval):
		}
		if p.log.Leader() == "" { // the state may be far behind
			continue
		}
		for node := range p.log.State().Removed {
			p.members.Forget(node)
		}
		err := errors.Join(p.keepCode(ctx), p.discardRejected(ctx), p.supervisor.Collect(time.Now()))
		if err != nil && ctx.Err() == nil {
			logger.Warn("housekeeping will be tried again", "error", err)
		}
	}
}

// repairRejected has a short interval, since a second loss before it has run would be final.
func (p *parts) repairRejected(ctx context.Context, logger *slog.Logger) {
	pauses := backoff.ExponentialBackOff{InitialInterval: repairInterval, Multiplier: 2, MaxInterval: housekeepingInterval}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pauses.NextBackOff()):
		}
		if err := p.rejected.Repair(ctx); err == nil {
			pauses.Reset()
		} else if ctx.Err() == nil {
			logger.Warn("cannot copy rejected tuples for now", "error", err)
		}
	}
}

// awaitRemoval returns true once this node has been removed, and the cluster no longer needs its vote.
func (p *parts) awaitRemoval(ctx context.Context) bool {
	for !p.log.State().Removed[p.self] || slices.Contains(p.log.Voters(), p.self) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(time.Second):
		}
	}
	return true
}

// keepCode gives every voter all code that is in use, so that a majority has it however the voters change.
func (p *parts) keepCode(ctx context.Context) error {
	voter := slices.Contains(p.log.Voters(), p.self)
	inUse := map[string]bool{}
	var errs []error
	for _, run := range p.log.State().Runs {
		for _, hash := range run.Code.Blobs() {
			if inUse[hash] = true; voter {
				_, err := p.blobs.Fetch(ctx, hash)
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(append(errs, p.blobs.Collect(inUse, time.Now()))...)
}

// discardRejected removes purged stores. A peer may have begun a store that this node's state does not name yet,
// so only a state that is newer than the listing can show that one is unused.
func (p *parts) discardRejected(ctx context.Context) error {
	stores, err := p.rejected.Stores()
	dropNamed := func() {
		for _, kept := range p.log.State().Kept {
			stores = slices.DeleteFunc(stores, func(store string) bool { return store == kept.RejectStore() })
		}
	}
	if dropNamed(); err != nil || len(stores) == 0 {
		return err
	}
	if _, err := p.log.Sync(ctx); err != nil {
		return err
	}
	dropNamed()
	var errs []error
	for _, store := range stores {
		errs = append(errs, p.rejected.Discard(store))
	}
	return errors.Join(errs...)
}
