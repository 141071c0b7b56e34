package httpapi

import (
	"net/http"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/lifecycle"
)

// Local serves the part of the API that a local run has: its gateway, and its topology's knobs.
func Local(gateway http.Handler, run lifecycle.LocalRun) http.Handler {
	routes := http.NewServeMux()
	route(routes, func() *Cluster { return new(Cluster) }, knobsPattern, func(_ *Cluster, r *http.Request) (api.Knob, error) {
		knob, err := decode[api.Knob](r)
		if err != nil {
			return knob, err
		}
		return run.SetKnob(r.PathValue("name"), knob)
	})
	routes.HandleFunc("/api/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, failure(http.StatusNotFound, "this is a local run of %q, and that needs a cluster: see `gale server`", run.Topology.Name))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := routes.Handler(r); pattern != "" && !forGateway(r.URL.Path) {
			routes.ServeHTTP(w, r)
		} else {
			gateway.ServeHTTP(w, r)
		}
	})
}
