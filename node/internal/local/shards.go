package local

import (
	"context"
	"errors"
	"fmt"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/store"
)

// localStore names the one store of a data folder, and its one holder.
const localStore = "local"

func (n *node) Read(_ context.Context, _ *fsm.State, _ string, queries []control.Query) ([]control.Answer, error) {
	ledger := n.records.current().Ledger
	answers := make([]control.Answer, len(queries))
	for i, q := range queries {
		var err error
		if answers[i], _, err = n.state.Read(localStore, ledger, q); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func (n *node) Stage(_ context.Context, _ *fsm.State, _ fsm.Kept, stage control.Stage) (conf.Receipt, error) {
	receipt := conf.Receipt{}
	for shard := range stage.Changes {
		receipt.Sign(shard, localStore)
	}
	return receipt, n.state.Stage(localStore, stage)
}

// checkState refuses state that has lost commits. No other copy can repair it, so its bolts would wait for ever.
func (n *node) checkState(dir string) error {
	ledger := n.records.current().Ledger
	for shard := range ledger.Shards {
		_, err := n.state.Advance(store.Copy{Store: localStore, Shard: shard}, ledger)
		if errors.Is(err, store.ErrIncomplete) || errors.Is(err, store.ErrDamaged) {
			return fmt.Errorf("the state in %s has been damaged: %w; put back a copy of the whole folder, or remove it to start afresh", dir, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// closeState only warns of an error, since all that counts was synced when it committed.
func (n *node) closeState() {
	if err := n.state.Close(); err != nil {
		n.warn(err)
	}
	n.sweeping.Wait()
}
