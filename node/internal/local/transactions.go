package local

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/store"
)

// localStore names the one store of a data folder, and its one holder.
const localStore = "local"

var errAttemptOver = errors.New("the transaction's attempt is over")

// nextAttempt needs committing and mu. Ids are random, so that nothing which an earlier process staged is taken for this one's.
func (h *host) nextAttempt() {
	run, ledger := h.records.ledger()
	h.orders.Attempt = control.Attempt{ID: rand.Uint64()>>12 | 1, Run: run}.Opened(ledger)
}

func (h *host) Read(_ context.Context, read control.Read) ([]control.Answer, error) {
	_, ledger := h.records.ledger()
	answers := make([]control.Answer, len(read.Queries))
	for i, q := range read.Queries {
		var err error
		if answers[i], _, err = h.state.Read(localStore, ledger, q); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func (h *host) Stage(_ context.Context, stage control.Stage) (conf.Receipt, error) {
	receipt := conf.Receipt{}
	for shard := range stage.Changes {
		receipt.Sign(shard, localStore)
	}
	return receipt, h.state.Stage(localStore, stage)
}

func (h *host) Commit(_ context.Context, commit conf.Commit) error {
	h.committing.Lock()
	defer h.committing.Unlock()
	if orders, _ := h.current(); commit.Attempt != orders.Attempt.ID {
		return errAttemptOver
	}
	if err := h.records.commit(commit); err != nil {
		return err
	}
	_, ledger := h.records.ledger()
	for shard := range commit.Receipt {
		if _, err := h.state.Advance(store.Copy{Store: localStore, Shard: shard}, ledger); err != nil {
			return err
		}
	}
	if time.Since(h.swept) < store.SweepPeriod(ledger) {
		return nil
	}
	h.swept = time.Now()
	h.sweeping.Go(func() {
		for shard := range ledger.Shards {
			err := h.state.Sweep(store.Copy{Store: localStore, Shard: shard}, ledger, time.Now())
			if err != nil && !errors.Is(err, store.ErrClosed) {
				h.warn(fmt.Errorf("cannot free the room of expired state for now: %w", err))
				return
			}
		}
	})
	return nil
}

func (h *host) RollBack(_ context.Context, rollback control.RollBack) error {
	h.rollBackIf(func() bool {
		current := rollback.Attempt == h.orders.Attempt.ID && h.course.phase != stopping
		if current {
			h.course.rollBacks++
		}
		return current
	})
	return nil
}

// rollBackIf calls due with mu held.
func (h *host) rollBackIf(due func() bool) {
	h.committing.Lock()
	defer h.committing.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	if due() {
		h.nextAttempt()
		h.announce()
	}
}

// closeState only warns of an error, since all that counts was synced when it committed.
func (h *host) closeState() {
	if err := h.state.Close(); err != nil {
		h.warn(err)
	}
	h.sweeping.Wait()
}
