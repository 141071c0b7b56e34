package control

import (
	"context"
	"net/http"
	"strconv"

	"github.com/gale/gale/transport/message"
)

// Hosts finds the Host for one worker of one run.
type Hosts func(run string, worker int) (Host, error)

// Handler serves workers' calls. Mount it on a listener from Listen.
func Handler(hosts Hosts) http.Handler {
	mux := http.NewServeMux()
	serve(mux, hosts, "orders", Host.Orders)
	serve(mux, hosts, "positions", Host.Positions)
	serve(mux, hosts, "read", func(h Host, ctx context.Context, read Read) (answered, error) { return h.Read(ctx, read) })
	serve(mux, hosts, "stage", Host.Stage)
	serve(mux, hosts, "report", unanswered(Host.Report))
	serve(mux, hosts, "save-positions", unanswered(Host.SavePositions))
	serve(mux, hosts, "store-rejected", unanswered(Host.StoreRejected))
	serve(mux, hosts, "commit", unanswered(Host.Commit))
	serve(mux, hosts, "roll-back", unanswered(Host.RollBack))
	return mux
}

func unanswered[In any](method func(Host, context.Context, In) error) func(Host, context.Context, In) (any, error) {
	return func(h Host, ctx context.Context, in In) (any, error) { return nil, method(h, ctx, in) }
}

func serve[In, Out any](mux *http.ServeMux, hosts Hosts, call string, method func(Host, context.Context, In) (Out, error)) {
	answer := func(r *http.Request) (out Out, err error) {
		worker, err := strconv.Atoi(r.PathValue("worker"))
		if err != nil {
			return out, err
		}
		var in In
		if err := message.Read(r.Body, &in); err != nil {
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
		_ = message.Write(w, out) // a worker that misses the answer asks again
	})
}
