package gateway

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

// target is a function, or else a topology's component that ingests.
type target struct{ function, topology, component string }

func (t target) String() string {
	if t.function != "" {
		return fmt.Sprintf("function %q", t.function)
	}
	return fmt.Sprintf("spout %q of topology %q", t.component, t.topology)
}

func (t target) in(topology *conf.Topology) *conf.Component {
	for i := range topology.Components {
		c := &topology.Components[i]
		if t.function != "" && c.Function == t.function || c.Ingests && c.ID == t.component && topology.Name == t.topology {
			return c
		}
	}
	return nil
}

// place is a worker that has tasks of a component.
type place struct {
	Run, Component string
	Worker         int
	Node           string
}

// site is where a target runs now. It has no places while its topology starts, moves or is swapped.
type site struct {
	places  []place
	timeout time.Duration
}

// locate fails for a target that no amount of waiting will bring.
func locate(runs map[string]fsm.Run, t target, alive []string) (site, error) {
	var found site
	var stopped error
	for _, run := range runs {
		c := t.in(&run.Topology)
		switch {
		case c == nil:
		case run.Emits():
			return site{placesOf(run, c.ID, alive), run.Topology.Timeout()}, nil
		case !run.Inactive && (run.Phase == fsm.Active || run.Phase == fsm.Starting || run.Replaces != ""):
			found.timeout = run.Topology.Timeout()
		default:
			stopped = &failure{http.StatusServiceUnavailable, fmt.Sprintf("%s takes no requests, because the topology is %s", t, run.Status())}
		}
	}
	switch {
	case found.timeout != 0:
		return found, nil
	case stopped != nil:
		return site{}, stopped
	case t.function != "":
		return site{}, &failure{http.StatusNotFound, fmt.Sprintf("no running topology serves %s", t)}
	}
	return site{}, &failure{http.StatusNotFound, fmt.Sprintf("no running topology %q has an http spout %q", t.topology, t.component)}
}

func placesOf(run fsm.Run, component string, alive []string) (places []place) {
	for _, w := range run.Assignment.Workers {
		if slices.Contains(alive, w.Node) && slices.ContainsFunc(w.Executors, func(x conf.Executor) bool { return x.Component == component }) {
			places = append(places, place{run.ID, component, w.ID, w.Node})
		}
	}
	return places
}

// choose tries this node's workers first, which saves a hop, and after a failure all workers in turn.
func (s site) choose(self string, turn uint64, try int) place {
	places := s.places
	if len(places) == 1 {
		return places[0]
	} else if near := slices.DeleteFunc(slices.Clone(places), func(p place) bool { return p.Node != self }); try == 0 && len(near) > 0 {
		places = near
	}
	return places[(turn+uint64(try))%uint64(len(places))]
}
