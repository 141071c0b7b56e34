package gateway

import (
	"errors"
	"net/http"
	"slices"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

func serving(id string, phase fsm.Phase) fsm.Run {
	calls := []conf.Executor{{Component: "calls"}}
	return fsm.Run{
		ID: id, Phase: phase,
		Topology: conf.Topology{Name: "t", Components: []conf.Component{{ID: "calls", Function: "f"}, {ID: "in", Ingests: true}}},
		Assignment: conf.Assignment{Workers: []conf.Worker{
			{ID: 1, Node: "a", Executors: calls}, {ID: 2, Node: "b", Executors: calls}, {ID: 3, Node: "dead", Executors: calls},
			{ID: 4, Node: "a", Executors: []conf.Executor{{Component: "in"}}},
		}},
	}
}

func TestLocate(t *testing.T) {
	active, inactive, next := serving("1", fsm.Active), serving("1", fsm.Active), serving("2", fsm.Standby)
	inactive.Inactive, next.Replaces = true, "1"
	f := target{function: "f"}
	for name, c := range map[string]struct {
		runs    []fsm.Run
		target  target
		workers []int
		status  int
	}{
		"a function":             {runs: []fsm.Run{active, next}, target: f, workers: []int{1, 2}},
		"an http spout":          {runs: []fsm.Run{active}, target: target{topology: "t", component: "in"}, workers: []int{4}},
		"starting":               {runs: []fsm.Run{serving("1", fsm.Starting)}, target: f},
		"between two versions":   {runs: []fsm.Run{serving("1", fsm.Draining), next}, target: f},
		"inactive":               {runs: []fsm.Run{inactive}, target: f, status: http.StatusServiceUnavailable},
		"being killed":           {runs: []fsm.Run{serving("1", fsm.Draining)}, target: f, status: http.StatusServiceUnavailable},
		"an unknown function":    {runs: []fsm.Run{active}, target: target{function: "g"}, status: http.StatusNotFound},
		"ingesting to functions": {runs: []fsm.Run{active}, target: target{topology: "t", component: "calls"}, status: http.StatusNotFound},
	} {
		runs := map[string]fsm.Run{}
		for _, run := range c.runs {
			runs[run.ID] = run
		}
		s, err := locate(runs, c.target, []string{"a", "b"})
		var workers []int
		for _, p := range s.places {
			workers = append(workers, p.Worker)
		}
		status := 0
		if f, failed := errors.AsType[*failure](err); failed {
			status = f.status
		}
		if status != c.status || !slices.Equal(workers, c.workers) || (status == 0) != (s.timeout > 0) {
			t.Errorf("%s: got %+v, %v", name, s, err)
		}
	}
}

func TestChooseStaysNearAndThenTriesEveryWorker(t *testing.T) {
	s := site{places: []place{{Worker: 1, Node: "a"}, {Worker: 2, Node: "b"}, {Worker: 3, Node: "b"}}}
	near, far, retried := map[int]bool{}, map[int]bool{}, map[int]bool{}
	for i := range 3 {
		near[s.choose("b", uint64(i), 0).Worker], far[s.choose("c", uint64(i), 0).Worker], retried[s.choose("b", 0, i+1).Worker] = true, true, true
	}
	if near[1] || len(near) != 2 || len(far) != 3 || len(retried) != 3 {
		t.Errorf("near %v, from a node with none %v, retried %v", near, far, retried)
	}
}
