package shards

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/store"
)

// Sizes returns about the bytes of each shard of a store that this node holds.
func (m *Manager) Sizes(id string) (sizes [conf.Shards]int64) {
	state, _ := m.Log.Watch()
	for _, kept := range state.Kept {
		for index, shard := range kept.Ledger.Shards {
			if kept.Store == id && slices.Contains(shard.Holders, m.Self) {
				sizes[index], _ = m.db.Size(store.Copy{Store: id, Shard: index}) // the other holder has it too
			}
		}
	}
	return sizes
}
