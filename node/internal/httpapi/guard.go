package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/lifecycle"
	"github.com/gale/gale/transport"
	"github.com/gale/gale/ui"
)

// Guard lets through only the requests that their token or their session allows. It serves the UI, and signing in to it.
func Guard(access Access, next http.Handler) http.Handler {
	auth, origins := &authenticator{Access: access}, http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, presented, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		hasToken := strings.EqualFold(scheme, "Bearer")
		var who holder
		current := func() holder { return auth.sessionHolder(r) }
		if hasToken {
			who, current = access.admit(presented), func() holder { return access.holderOf(presented) }
		} else {
			who = current()
		}
		role := who.Role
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
			refuse(w, access.refusal(presented))
		case r.URL.Path == invitationsPath && r.Method == http.MethodPost && hasToken:
			auth.invite(w, r, who)
		case forPage(r) && role != transport.Call:
			ui.Serve(w, r)
		case !allows(role, r):
			refuse(w, failure(http.StatusForbidden, "a %s token does not allow %s %s", role, r.Method, r.URL.Path))
		default:
			ctx := context.WithValue(lifecycle.WithActor(r.Context(), cmp.Or(who.Name, role.SharedName())), passKey{}, pass{role, current})
			next.ServeHTTP(w, r.WithContext(ctx))
		}
	})
}

// pass is what Guard has found for a request: its role when it came, and a way to ask again.
type pass struct {
	role    transport.Role
	current func() holder
}

type passKey struct{}

// roleOf returns the role that Guard has found for a request.
func roleOf(r *http.Request) transport.Role {
	p, _ := r.Context().Value(passKey{}).(pass)
	return p.role
}

var (
	errLapsed      = errors.New("the cluster's token has changed, this one was revoked, or the session has ended")
	errNoToken     = failure(http.StatusUnauthorized, "send the header `Authorization: Bearer TOKEN`; `gale token` on a node prints the token")
	errRevoked     = failure(http.StatusUnauthorized, "this token has been revoked; `gale token --role ROLE --name NAME` makes a new one")
	errNotCaughtUp = errors.New("this node has had no leader since it started, so it cannot tell whether a limited token is still valid")
)

// whileAllowed runs an answer that has no end of its own, and ends it within a second of its token or its session.
func whileAllowed(r *http.Request, tell func(any) error, answer func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	p, _ := ctx.Value(passKey{}).(pass)
	go func() {
		for p.current().Role == p.role {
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
		return method == http.MethodGet && !forGateway(path) && path != "/api/v1/backup" && path != tokensPath
	case transport.Deploy:
		return allows(transport.Read, r) || forTopologies(path)
	}
	return role == transport.Admin
}

// forTopologies matches the paths by which topologies are uploaded, checked, started and changed.
func forTopologies(path string) bool {
	return path == describePath || strings.HasPrefix(path, "/api/v1/blobs/") || strings.HasPrefix(path+"/", "/api/v1/topologies/")
}

func forGateway(path string) bool {
	return strings.HasPrefix(path, "/drpc/") || strings.HasPrefix(path, "/ingest/")
}

func isLoopback(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	return err == nil && parsed.Addr().IsLoopback()
}
