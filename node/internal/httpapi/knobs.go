package httpapi

import (
	"net/http"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

const knobsPattern = "POST /api/v1/topologies/{name}/knobs"

func knobOf(r *http.Request, t *conf.Topology) (api.Knob, error) {
	knob, err := decode[api.Knob](r)
	if err != nil {
		return knob, err
	} else if err := t.CheckKnob(knob.Key, knob.Value); err != nil {
		return knob, failure(http.StatusBadRequest, "%v", err)
	}
	return knob, nil
}

func (c *Cluster) setKnob(r *http.Request) (knob api.Knob, err error) {
	state, run, err := c.Running(r.Context(), r.PathValue("name"))
	if err == nil {
		knob, err = knobOf(r, &run.Topology)
	}
	if err != nil {
		return knob, err
	}
	return knob, c.Log.Propose(r.Context(), fsm.SetKnob{Origin: run.Origin, Key: knob.Key, Value: knob.Value, Seen: state.Index})
}

// Local serves the part of the API that a local run has: its gateway, and its topology's knobs.
func Local(gateway http.Handler, t *conf.Topology, set func(key, value string) error) http.Handler {
	routes := http.NewServeMux()
	route(routes, func() *Cluster { return new(Cluster) }, knobsPattern, func(_ *Cluster, r *http.Request) (api.Knob, error) {
		if name := r.PathValue("name"); name != t.Name {
			return api.Knob{}, failure(http.StatusNotFound, "this is a local run of %q, not of %q", t.Name, name)
		}
		knob, err := knobOf(r, t)
		if err != nil {
			return knob, err
		}
		return knob, set(knob.Key, knob.Value)
	})
	routes.HandleFunc("/api/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, failure(http.StatusNotFound, "this is a local run of %q, and that needs a cluster: see `gale server`", t.Name))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := routes.Handler(r); pattern != "" && !forGateway(r.URL.Path) {
			routes.ServeHTTP(w, r)
		} else {
			gateway.ServeHTTP(w, r)
		}
	})
}
