package control

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/gale/gale/conf"
)

// Hosts finds the Host for one worker of one run.
type Hosts func(run string, worker int) (Host, error)

// Handler serves workers' calls. Mount it on a listener from Listen.
func Handler(hosts Hosts) http.Handler {
	mux := http.NewServeMux()
	serve(mux, hosts, "orders", Host.Orders)
	serve(mux, hosts, "positions", Host.Positions)
	serve(mux, hosts, "report", func(h Host, ctx context.Context, r conf.Report) (any, error) {
		return nil, h.Report(ctx, r)
	})
	serve(mux, hosts, "save-positions", func(h Host, ctx context.Context, c PositionChange) (any, error) {
		return nil, h.SavePositions(ctx, c)
	})
	serve(mux, hosts, "store-rejected", func(h Host, ctx context.Context, r []conf.Rejected) (any, error) {
		return nil, h.StoreRejected(ctx, r)
	})
	return mux
}

func serve[In, Out any](mux *http.ServeMux, hosts Hosts, call string, method func(Host, context.Context, In) (Out, error)) {
	answer := func(r *http.Request) (out Out, err error) {
		worker, err := strconv.Atoi(r.PathValue("worker"))
		if err != nil {
			return out, err
		}
		var in In
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			return out, err
		}
		host, err := hosts(r.PathValue("run"), worker)
		if err != nil {
			return out, err
		}
		return method(host, r.Context(), in)
	}
	mux.HandleFunc("POST /{run}/{worker}/"+call, func(w http.ResponseWriter, r *http.Request) {
		out, err := answer(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(out) // a worker that misses the answer asks again
	})
}
