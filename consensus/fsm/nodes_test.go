package fsm

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"

	"github.com/gale/gale/conf"
)

func TestADrainOutlastsARestartAndARemovalIsForGood(t *testing.T) {
	h := &history{t, new(State)}
	drain := Drain{Node: "a", Seen: 2}
	h.do(Register{Node{ID: "a"}}, Register{Node{ID: "b"}}, drain, drain, Register{Node{ID: "a", Address: "new"}})
	if !h.Retired("a") || h.Retired("b") {
		t.Errorf("the nodes are %+v", h.Nodes)
	}
	h.do(Drain{Node: "a", Undo: true, Seen: h.Index})
	h.refuses(drain, "same moment")
	h.do(Remove{Node: "a"}, Remove{Node: "a"})
	h.refuses(Register{Node{ID: "a"}}, "removed")
	h.refuses(Remove{Node: "b"}, "last")
}

func TestRemovalsThatTrustEachOtherCannotBothPass(t *testing.T) {
	h := &history{t, new(State)}
	h.do(Register{Node{ID: "a"}}, Register{Node{ID: "b"}}, Register{Node{ID: "c"}})
	h.Kept = map[string]Kept{"t": {Ledger: conf.Ledger{Shards: map[int]conf.Shard{0: {Holders: []string{"a", "b"}}}}}}
	first := Remove{Node: "a", Others: []string{"b", "c"}, KeepState: true}
	h.do(first, first)
	h.refuses(Remove{Node: "c", Others: []string{"a", "b"}}, "same moment")
	h.refuses(Remove{Node: "b", Others: []string{"c"}, KeepState: true}, "only copy")
	h.do(Remove{Node: "b", Others: []string{"c"}})
}

func TestPositionsOfAnySizeAreRestored(t *testing.T) {
	kept := Kept{Store: "new", Positions: map[string]conf.Positions{"s": {}, "other": {"p": []byte("1")}}}
	for i := range 600 {
		kept.Positions["s"][fmt.Sprint(i)] = bytes.Repeat([]byte("x"), 1000)
	}
	h := &history{t, new(State)}
	for _, command := range Restores("t", kept) {
		h.do(command)
	}
	if !reflect.DeepEqual(h.Kept["t"], kept) {
		t.Errorf("%d positions came back", len(h.Kept["t"].Positions["s"]))
	}
	h.refuses(Restore{Name: "t", Store: "another"}, "in use")
}

func TestANodeInTroubleTakesWorkOnlyIfNoOtherCan(t *testing.T) {
	s := &State{Nodes: map[string]Node{"full": {Trouble: "disk"}, "well": {}, "drained": {Drained: true}}}
	all, notWell := func(string) bool { return true }, func(id string) bool { return id != "well" }
	if s.CanWork("full", all) || !s.CanWork("well", all) || !s.CanWork("full", notWell) {
		t.Error("work goes to the wrong nodes")
	}
}
