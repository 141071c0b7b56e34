package httpapi

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
	"github.com/gale/gale/ui"
)

// Guard lets through only the requests that their token or their session allows. It serves the UI, and signing in to it.
func Guard(keys func() *transport.Keyring, next http.Handler) http.Handler {
	auth, origins := &authenticator{keys: keys}, http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, presented, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		hasToken := strings.EqualFold(scheme, "Bearer")
		current := func() transport.Role {
			if hasToken {
				return keys().RoleOf(presented)
			}
			return auth.roleOf(r)
		}
		role := current()
		switch {
		case r.TLS == nil && !isLoopback(r.RemoteAddr):
			refuse(w, failure(http.StatusUnauthorized, "use https: plain HTTP is served on loopback only"))
		case !hasToken && origins.Check(r) != nil:
			refuse(w, failure(http.StatusForbidden, "a page of another site may not act here"))
		case ui.Public(r.URL.Path):
			auth.ServeHTTP(w, r)
		case role == "" && strings.Contains(r.Header.Get("Accept"), "text/html"):
			w.Header().Set("WWW-Authenticate", "Bearer")
			ui.Refuse(w)
		case role == "":
			refuse(w, failure(http.StatusUnauthorized, "send the header `Authorization: Bearer TOKEN`; `gale token` on a node prints the token"))
		case r.URL.Path == invitationsPath && r.Method == http.MethodPost && hasToken:
			auth.invite(w, r, role)
		case forPage(r) && role != transport.Call:
			ui.Serve(w, r)
		case !allows(role, r):
			refuse(w, failure(http.StatusForbidden, "a %s token does not allow %s %s", role, r.Method, r.URL.Path))
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), passKey{}, pass{role, current})))
		}
	})
}

// pass is what Guard has found for a request: its role when it came, and a way to ask again.
type pass struct {
	role    transport.Role
	current func() transport.Role
}

type passKey struct{}

// roleOf returns the role that Guard has found for a request.
func roleOf(r *http.Request) transport.Role {
	p, _ := r.Context().Value(passKey{}).(pass)
	return p.role
}

var errLapsed = errors.New("the cluster's token has changed, or the session has ended")

// whileAllowed runs an answer that has no end of its own, and ends it within a second of its token or its session.
func whileAllowed(r *http.Request, tell func(any) error, answer func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	p, _ := ctx.Value(passKey{}).(pass)
	go func() {
		for p.current() == p.role {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
		}
		cancel(errLapsed)
	}()
	if err := answer(ctx); !errors.Is(context.Cause(ctx), errLapsed) {
		return err
	}
	return tell(api.Observation{Warning: errLapsed.Error()}) // a line of a log has that field too
}

// figuresOnly matches the requests whose answers hold no data, or withhold it from a metrics token.
var figuresOnly = func() *http.ServeMux {
	mux := http.NewServeMux()
	for _, pattern := range []string{sessionPattern, nodesPattern, overviewsPattern, figuresPattern, componentPattern, historyPattern, prometheusPattern} {
		mux.Handle(pattern, http.NotFoundHandler())
	}
	for pattern := range stormFigures {
		mux.Handle(pattern, http.NotFoundHandler())
	}
	return mux
}()

// allows keeps a backup from readers, since it holds code and sealed secrets.
func allows(role transport.Role, r *http.Request) bool {
	method, path := r.Method, r.URL.Path
	switch role {
	case transport.Metrics:
		_, pattern := figuresOnly.Handler(r)
		return pattern != "" && !forGateway(path)
	case transport.Call:
		return forGateway(path)
	case transport.Read:
		return method == http.MethodGet && !forGateway(path) && path != "/api/v1/backup"
	}
	return role == transport.Admin
}

func forGateway(path string) bool {
	return strings.HasPrefix(path, "/drpc/") || strings.HasPrefix(path, "/ingest/")
}

func isLoopback(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	return err == nil && parsed.Addr().IsLoopback()
}
