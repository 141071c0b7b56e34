package httpapi

import (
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
		case !allows(role, r.Method, r.URL.Path):
			refuse(w, failure(http.StatusForbidden, "a %s token does not allow %s %s", role, r.Method, r.URL.Path))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// allows keeps a backup from readers, since it holds code and sealed secrets.
func allows(role transport.Role, method, path string) bool {
	switch role {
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
