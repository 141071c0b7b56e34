package api

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gale/gale/transport"
)

func TestTheTokenGoesOnlyToAServerThatHoldsIt(t *testing.T) {
	authority, err := transport.NewAuthority(transport.NewToken())
	if err != nil {
		t.Fatal(err)
	}
	for _, secure := range []bool{false, true} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			t.Error("a stranger got a request")
		}))
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		if server.TLS, err = authority.APIServer(); err != nil {
			t.Fatal(err)
		}
		if secure {
			server.StartTLS()
		} else {
			server.Start()
		}
		client, err := NewClient(server.Listener.Addr().String(), transport.NewToken().Reveal())
		if err != nil {
			t.Fatal(err)
		}
		if _, err := client.Nodes(t.Context()); err == nil || transport.IsWrongToken(err) != secure {
			t.Errorf("with TLS %v: %v", secure, err)
		}
		server.Close()
	}
}
