// Package httpapi serves the cluster's HTTP API on any node.
package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/lifecycle"
	"github.com/gale/gale/transport"
)

// maxRequest bounds a JSON request, in bytes.
const maxRequest = 4 << 20

const (
	nodesPattern = "GET /api/v1/nodes"
	tokensPath   = "/api/v1/tokens"
	describePath = "/api/v1/describe"
)

// Cluster is what the API acts on.
type Cluster struct {
	lifecycle.Manager
	Observer
	Gateway http.Handler
}

// Handler serves the API. Until cluster returns one, the node is alive but not ready.
func Handler(keys func() *transport.Keyring, cluster func() *Cluster) http.Handler {
	routes := http.NewServeMux()
	route(routes, cluster, nodesPattern, (*Cluster).nodes)
	route(routes, cluster, "POST /api/v1/nodes/{name}/drain", command((*lifecycle.Manager).Drain))
	route(routes, cluster, "POST /api/v1/nodes/{name}/remove", command((*lifecycle.Manager).Remove))
	route(routes, cluster, "GET /api/v1/backup", (*Cluster).backup)
	route(routes, cluster, "POST /api/v1/restore", (*Cluster).restore)
	route(routes, cluster, "POST /api/v1/token", (*Cluster).rotate)
	route(routes, cluster, "GET "+tokensPath, listing((*lifecycle.Manager).Tokens))
	route(routes, cluster, "POST "+tokensPath, request((*lifecycle.Manager).AddToken))
	route(routes, cluster, "POST "+tokensPath+"/{name}/revoke", command((*lifecycle.Manager).RevokeToken))
	route(routes, cluster, "GET /api/v1/secrets", listing((*lifecycle.Manager).Secrets))
	route(routes, cluster, "PUT /api/v1/secrets/{name}", command((*lifecycle.Manager).SetSecret))
	route(routes, cluster, "POST /api/v1/secrets/{name}/delete", command((*lifecycle.Manager).DeleteSecret))
	route(routes, cluster, "POST "+describePath, request((*lifecycle.Manager).Describe))
	route(routes, cluster, "PUT /api/v1/blobs/{hash}", (*Cluster).upload)
	route(routes, cluster, "GET /api/v1/topologies", listing((*lifecycle.Manager).List))
	route(routes, cluster, "POST /api/v1/topologies", request((*lifecycle.Manager).Submit))
	route(routes, cluster, "GET /api/v1/topologies/{name}", (*Cluster).status)
	route(routes, cluster, "GET /api/v1/topologies/{name}/rejected", (*Cluster).rejected)
	route(routes, cluster, "GET /api/v1/topologies/{name}/rejected/groups", (*Cluster).rejectedGroups)
	route(routes, cluster, "GET /api/v1/rejected", (*Cluster).rejectedCounts)
	route(routes, cluster, "GET /api/v1/topologies/{name}/state/{component}", (*Cluster).get)
	route(routes, cluster, "GET /api/v1/topologies/{name}/state/{component}/keys", (*Cluster).scan)
	route(routes, cluster, "POST /api/v1/topologies/{name}/rejected/resend", command((*lifecycle.Manager).Resend))
	route(routes, cluster, "POST /api/v1/topologies/{name}/rejected/discard", command((*lifecycle.Manager).Discard))
	route(routes, cluster, "POST /api/v1/topologies/{name}/kill", command((*lifecycle.Manager).Kill))
	route(routes, cluster, "POST /api/v1/topologies/{name}/activate", (*Cluster).activate)
	route(routes, cluster, "POST /api/v1/topologies/{name}/deactivate", (*Cluster).deactivate)
	route(routes, cluster, listKnobsPattern, (*Cluster).knobs)
	route(routes, cluster, setKnobPattern, command((*lifecycle.Manager).SetKnob))
	route(routes, cluster, resetKnobPattern, command((*lifecycle.Manager).ResetKnob))
	route(routes, cluster, "POST /api/v1/topologies/{name}/apply", command((*lifecycle.Manager).Apply))
	route(routes, cluster, "POST /api/v1/topologies/{name}/rollback", command((*lifecycle.Manager).Rollback))
	route(routes, cluster, "POST /api/v1/topologies/{name}/swap", command((*lifecycle.Manager).Swap))
	route(routes, cluster, "POST /api/v1/topologies/{name}/rebalance", command((*lifecycle.Manager).Rebalance))
	route(routes, cluster, "GET /api/v1/topologies/{name}/timeline", (*Cluster).timeline)
	route(routes, cluster, "POST /api/v1/topologies/{name}/savepoints", command((*lifecycle.Manager).Savepoint))
	route(routes, cluster, "POST /api/v1/topologies/{name}/savepoints/delete", command((*lifecycle.Manager).DeleteSavepoint))
	route(routes, cluster, "POST /api/v1/topologies/{name}/rewind", command((*lifecycle.Manager).Rewind))
	routeObserver(routes, cluster)
	routeStorm(routes, cluster)

	guarded := Guard(AccessTo(keys, cluster), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch c := cluster(); {
		case !forGateway(r.URL.Path):
			dispatch(routes, w, r)
		case c == nil:
			refuse(w, errNotJoined)
		default:
			c.Gateway.ServeHTTP(w, r)
		}
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/healthz", r.URL.Path == "/readyz" && cluster().ready():
			fmt.Fprintln(w, "ok")
		case r.URL.Path == "/readyz":
			http.Error(w, "no leader", http.StatusServiceUnavailable)
		default:
			guarded.ServeHTTP(w, r)
		}
	})
}

// AccessTo returns the Access of a node, whose cluster is nil until it has joined.
func AccessTo(keys func() *transport.Keyring, cluster func() *Cluster) Access {
	return Access{Keys: keys, State: func() *fsm.State {
		if c := cluster(); c != nil && c.Log.Current() {
			return c.Log.State()
		}
		return nil
	}}
}

var errNotJoined = errors.New("this node has not joined a cluster yet; its log says what it waits for")

// dispatch words a request that has no route as every other failure is worded.
func dispatch(routes *http.ServeMux, w http.ResponseWriter, r *http.Request) {
	if _, pattern := routes.Handler(r); pattern != "" {
		routes.ServeHTTP(w, r)
		return
	}
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut} {
		if _, pattern := routes.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "" {
			w.Header().Add("Allow", method)
		}
	}
	if allowed := w.Header().Values("Allow"); len(allowed) > 0 {
		refuse(w, failure(http.StatusMethodNotAllowed, "%s takes %s, not %s", r.URL.Path, strings.Join(allowed, " or "), r.Method))
		return
	}
	refuse(w, failure(http.StatusNotFound, "this node's API has no path %s", r.URL.Path))
}

func (c *Cluster) ready() bool { return c != nil && c.Ready() }

func route[Out any](mux *http.ServeMux, cluster func() *Cluster, pattern string, answer func(*Cluster, *http.Request) (Out, error)) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		c := cluster()
		if c == nil {
			refuse(w, errNotJoined)
		} else if out, err := answer(c, r); err != nil {
			refuse(w, err)
		} else {
			reply(w, http.StatusOK, out)
		}
	})
}

func failure(status int, format string, args ...any) error {
	return &api.Error{StatusCode: status, Message: strings.TrimSpace(fmt.Sprintf(format, args...))}
}

func statusOf(err error) int {
	if known, ok := errors.AsType[*api.Error](err); ok {
		return known.StatusCode
	} else if failed, ok := errors.AsType[*lifecycle.Error](err); ok {
		return statuses[failed.Kind]
	} else if _, refused := errors.AsType[fsm.Refusal](err); refused {
		return http.StatusConflict
	}
	return http.StatusServiceUnavailable
}

func refuse(w http.ResponseWriter, err error) {
	status := statusOf(err)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	reply(w, status, api.Error{Message: err.Error()})
}

// download is an answer that is a file and not JSON.
type download func(io.Writer) error

// streamedJSON is an answer that may be too large to hold whole.
type streamedJSON func(io.Writer) error

// bulkLines is a download of JSON lines. Unlike jsonLines it does not send each line by itself.
type bulkLines func(io.Writer) error

func reply(w http.ResponseWriter, status int, body any) {
	if lines, ok := body.(jsonLines); ok {
		lines.reply(w)
		return
	}
	kind := "application/octet-stream"
	if write, ok := body.(streamedJSON); ok {
		kind, body = "application/json", download(write)
	} else if write, ok := body.(bulkLines); ok {
		kind, body = "application/x-ndjson", download(write)
	}
	if write, ok := body.(download); ok {
		w.Header().Set("Content-Type", kind)
		if write(w) != nil {
			panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
		}
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

// decode reads a request's JSON. An empty body is the zero value.
func decode[In any](r *http.Request) (in In, err error) {
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxRequest))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&in); err != nil && !errors.Is(err, io.EOF) {
		return in, failure(http.StatusBadRequest, "the request must be JSON of at most %d MiB: %v", maxRequest>>20, err)
	}
	return in, nil
}
