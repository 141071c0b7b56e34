package gateway

import (
	"context"
	"net/http"
	"strings"

	"github.com/gale/gale/node/api"
)

// serveCalls answers the calls that a Go client sends on one connection, which may outlive its token.
func (g *Gateway) serveCalls(w http.ResponseWriter, r *http.Request) {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	g.calls.Serve(w, api.MaxSharedCall, func(ctx context.Context, function string, args []byte) (int, []byte) {
		if !g.ValidToken(token) {
			return http.StatusUnauthorized, []byte("the token has been replaced or revoked; `gale token` on a node prints the new one")
		}
		answer, err := g.call(ctx, function, args)
		if err != nil {
			f := failureOf(err)
			return f.status, []byte(f.message)
		}
		return http.StatusOK, answer
	})
}

func (g *Gateway) call(ctx context.Context, function string, args []byte) ([]byte, error) {
	meter := meter{gateway: g}
	defer meter.release()
	if err := meter.charge(requestCost + len(args)); err != nil {
		return nil, err
	}
	return g.serve(ctx, target{function: function}, args)
}

// Shutdown lets the last answers leave on those connections, for which an http.Server does not wait.
func (g *Gateway) Shutdown(ctx context.Context) { g.calls.Shutdown(ctx) }
