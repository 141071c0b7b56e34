package local

import (
	"context"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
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

// closeState only warns of an error, since all that counts was synced when it committed.
func (n *node) closeState() {
	if err := n.state.Close(); err != nil {
		n.warn(err)
	}
	n.sweeping.Wait()
}
