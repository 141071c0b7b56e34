package lifecycle

import (
	"maps"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

func TestRebalanced(t *testing.T) {
	before := conf.Topology{Config: conf.Config{conf.KeyMaxParallelism: 10}, Components: []conf.Component{
		{ID: "free", Parallelism: 2}, {ID: "fixed", Parallelism: 2, Tasks: 4}, {ID: "each", On: conf.Placement{EveryNode: true}},
	}}
	for _, c := range []struct {
		id               string
		executors, tasks int
		refusal          string
	}{
		{"free", 1, 1, ""}, {"free", 9, 9, ""}, {"fixed", 3, 4, ""}, {"fixed", 9, 9, ""},
		{"free", 0, 0, "at least 1"}, {"free", 11, 0, conf.KeyMaxParallelism}, {"each", 2, 0, "every node"}, {"fre", 1, 0, "no component"},
	} {
		after, err := rebalanced(before, api.RebalanceOptions{Workers: 7, Executors: map[string]int{c.id: c.executors}})
		if c.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%+v gave %v", c, err)
			}
		} else if got := after.Component(c.id); err != nil || got.Parallelism != c.executors || after.TaskCount(got) != c.tasks || after.Settings().Workers != 7 {
			t.Errorf("%+v gave %+v, %v", c, after, err)
		}
	}
}

func TestAPinFollowsItsComponentToNewTaskIDs(t *testing.T) {
	version := func(parallelism int, zone string) *conf.Topology {
		return &conf.Topology{Components: []conf.Component{
			{ID: "a", Parallelism: parallelism},
			{ID: "b", Parallelism: 1, LocalPaths: []conf.LocalPath{{Path: "f"}}, On: conf.Placement{Labels: map[string]string{"zone": zone}}},
		}}
	}
	old := fsm.Run{Topology: *version(1, "x"), Assignment: conf.Assignment{Pins: map[int]string{2: "n"}}}
	if pins := inherit(old, version(3, "x")).Pins; !maps.Equal(pins, map[int]string{4: "n"}) {
		t.Errorf("the pins are %v", pins)
	}
	if pins := inherit(old, version(1, "y")).Pins; len(pins) > 0 {
		t.Errorf("with other labels the pins are %v", pins)
	}
}
