package httpapi

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gale/gale/transport"
)

func TestWhoIsServed(t *testing.T) {
	const near, far = "127.0.0.1:1", "192.0.2.1:1"
	token := transport.NewToken()
	right, wrong := "Bearer "+token.Reveal(), "Bearer "+transport.NewToken().Reveal()
	keys, err := transport.NewKeyring(token)
	if err != nil {
		t.Fatal(err)
	}
	handler := Handler(func() *transport.Keyring { return keys }, func() *Cluster { return nil })
	for _, c := range []struct {
		path, from, authorization string
		secure                    bool
		status                    int
	}{
		{"/healthz", far, "", false, http.StatusOK},
		{"/readyz", far, "", false, http.StatusServiceUnavailable},
		{"/api/v1/nodes", near, "", false, http.StatusUnauthorized},
		{"/api/v1/nodes", near, wrong, true, http.StatusUnauthorized},
		{"/unknown", near, "", false, http.StatusUnauthorized},
		{"/healthz/../api/v1/nodes", near, "", false, http.StatusUnauthorized},
		{"/unknown", far, right, false, http.StatusUnauthorized},
		{"/unknown", far, right, true, http.StatusNotFound},
		{"/unknown", near, right, false, http.StatusNotFound},
		{"/api/v1/topologies/t/kill", near, right, false, http.StatusMethodNotAllowed},
		{"/api/v1/nodes", near, right, false, http.StatusServiceUnavailable},
	} {
		request, response := httptest.NewRequest(http.MethodGet, c.path, nil), httptest.NewRecorder()
		request.RemoteAddr = c.from
		request.Header.Set("Authorization", c.authorization)
		if c.secure {
			request.TLS = new(tls.ConnectionState)
		}
		if handler.ServeHTTP(response, request); response.Code != c.status {
			t.Errorf("%+v: got %d", c, response.Code)
		}
		if strings.HasPrefix(c.authorization, "Bearer") && !strings.HasPrefix(response.Body.String(), `{"error":`) {
			t.Errorf("%+v: the failure is %q", c, response.Body)
		}
	}
}

func TestARestoreDoesNotGuessWhetherSpoutsMayEmit(t *testing.T) {
	_, err := new(Cluster).restore(httptest.NewRequest(http.MethodPost, "/api/v1/restore?inactive=yes", nil))
	if err == nil || !strings.Contains(err.Error(), `inactive is "yes"`) {
		t.Errorf("got %v", err)
	}
}
