package httpapi

import (
	"context"
	"net/http"
	"net/netip"
	"strings"

	"github.com/gale/gale/transport"
)

// Guard lets through only the requests that their token allows.
func Guard(keys func() *transport.Keyring, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, presented, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		switch role := keys().RoleOf(presented); {
		case r.TLS == nil && !isLoopback(r.RemoteAddr):
			refuse(w, failure(http.StatusUnauthorized, "use https: plain HTTP is served on loopback only"))
		case !strings.EqualFold(scheme, "Bearer") || role == "":
			refuse(w, failure(http.StatusUnauthorized, "send the header `Authorization: Bearer TOKEN`; `gale token` on a node prints the token"))
		case !allows(role, r):
			refuse(w, failure(http.StatusForbidden, "a %s token does not allow %s %s", role, r.Method, r.URL.Path))
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), roleKey{}, role)))
		}
	})
}

type roleKey struct{}

// roleOf returns the role that Guard has found for a request.
func roleOf(r *http.Request) transport.Role {
	role, _ := r.Context().Value(roleKey{}).(transport.Role)
	return role
}

// figuresOnly matches the requests whose answers hold no data, or withhold it from a metrics token.
var figuresOnly = func() *http.ServeMux {
	mux := http.NewServeMux()
	for _, pattern := range []string{nodesPattern, overviewsPattern, figuresPattern, componentPattern, historyPattern, prometheusPattern} {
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
