package lifecycle

import (
	"errors"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

func TestADeadNodeIsNotRemovedWithStateThatNoLiveOneHas(t *testing.T) {
	on := func(holders ...string) fsm.Kept {
		return fsm.Kept{Ledger: conf.Ledger{Shards: map[int]conf.Shard{0: {Holders: holders}}}}
	}
	m := &Manager{Node: "live", Alive: func() []string { return []string{"live"} }}
	state := &fsm.State{Kept: map[string]fsm.Kept{"alone": on("dead"), "both": on("dead", "gone"), "safe": on("dead", "live")}}
	err := m.tryRemoval(t.Context(), state, "dead", api.RemoveOptions{})
	if failed, ok := errors.AsType[*Error](err); !ok || failed.Kind != Conflict || !strings.Contains(err.Error(), "state of alone, both;") {
		t.Errorf("got %v", err)
	}
}
