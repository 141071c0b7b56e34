package httpapi

import (
	"net/http"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/lifecycle"
)

// Local serves the part of the API that a local run has: its gateway, and its topology's knobs.
func Local(gateway http.Handler, run lifecycle.LocalRun) http.Handler {
	routes := http.NewServeMux()
	none := func() *Cluster { return new(Cluster) }
	route(routes, none, listKnobsPattern, func(_ *Cluster, r *http.Request) ([]api.KnobStatus, error) { return run.Knobs(r.PathValue("name")) })
	route(routes, none, setKnobPattern, localCommand(run.SetKnob))
	route(routes, none, resetKnobPattern, localCommand(run.ResetKnob))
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

func localCommand[In, Out any](do func(name string, in In) (Out, error)) func(*Cluster, *http.Request) (Out, error) {
	return func(_ *Cluster, r *http.Request) (out Out, _ error) {
		in, err := decode[In](r)
		if err != nil {
			return out, err
		}
		return do(r.PathValue("name"), in)
	}
}
