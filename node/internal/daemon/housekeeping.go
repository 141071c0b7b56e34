package daemon

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"
)

const housekeepingInterval = 10 * time.Second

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
		err := errors.Join(p.keepCode(ctx), p.supervisor.Collect(time.Now()))
		if err != nil && ctx.Err() == nil {
			logger.Warn("housekeeping will be tried again", "error", err)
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

// keepCode gives every voter all code that is in use or in a history, so that a majority has it however the voters change.
func (p *parts) keepCode(ctx context.Context) error {
	voter := slices.Contains(p.log.Voters(), p.self)
	inUse := map[string]bool{}
	var errs []error
	for hash, running := range p.log.State().Blobs() {
		if inUse[hash] = true; !voter {
			continue
		}
		if _, err := p.blobs.Fetch(ctx, hash); running { // a rollback reports an earlier version's code that is lost
			errs = append(errs, err)
		}
	}
	return errors.Join(append(errs, p.blobs.Collect(inUse, time.Now()))...)
}
