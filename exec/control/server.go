package control

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/gale/gale/transport/rpc"
)

// Hosts finds the Host for one worker of one run.
type Hosts func(run string, worker int) (Host, error)

// Handler serves workers' calls. Mount it on a listener from Listen.
func Handler(hosts Hosts) http.Handler {
	mux := hostMux{http.NewServeMux(), hosts}
	serve(mux, ordersCall, Host.Orders)
	serve(mux, positionsCall, Host.Positions)
	serve(mux, readCall, func(h Host, ctx context.Context, read Read) (answered, error) { return h.Read(ctx, read) })
	serve(mux, stageCall, Host.Stage)
	serve(mux, reportCall, unanswered(Host.Report))
	serve(mux, savePositionsCall, unanswered(Host.SavePositions))
	serve(mux, storeRejectedCall, unanswered(Host.StoreRejected))
	serve(mux, commitCall, unanswered(Host.Commit))
	serve(mux, rollBackCall, unanswered(Host.RollBack))
	serve(mux, fetchCall, func(h Host, ctx context.Context, queries Queries) (answered, error) { return h.Fetch(ctx, queries) })
	serve(mux, writeCall, unanswered(Host.Write))
	return mux.routes
}

// hostMux routes calls whose path starts with a run and a worker, and puts that worker's Host in their context.
type hostMux struct {
	routes *http.ServeMux
	hosts  Hosts
}

type hostKey struct{}

func (m hostMux) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	m.routes.HandleFunc(strings.Replace(pattern, "/", "/{run}/{worker}/", 1), func(w http.ResponseWriter, r *http.Request) {
		var host Host
		worker, err := strconv.Atoi(r.PathValue("worker"))
		if err == nil {
			host, err = m.hosts(r.PathValue("run"), worker)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		handler(w, r.WithContext(context.WithValue(r.Context(), hostKey{}, host)))
	})
}

func unanswered[In any](method func(Host, context.Context, In) error) func(Host, context.Context, In) (none, error) {
	return func(h Host, ctx context.Context, in In) (none, error) { return none{}, method(h, ctx, in) }
}

func serve[In, Out any](mux hostMux, call rpc.Method[In, Out], method func(Host, context.Context, In) (Out, error)) {
	call.Handle(mux, func(ctx context.Context, in In) (Out, error) { return method(ctx.Value(hostKey{}).(Host), ctx, in) })
}
