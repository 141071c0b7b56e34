package gateway

import (
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/transport/multiplex"
)

const (
	// maxHeld bounds the memory of the requests that are open on one node. Each costs its body and requestCost.
	maxHeld     = 256 << 20
	requestCost = 32 << 10
	// uploadLimit is how long a caller may take to send a body.
	uploadLimit = time.Minute
)

// failure is an answer other than 200.
type failure struct {
	status  int
	message string
}

func (f *failure) Error() string { return f.message }

// stormNames has the names that Storm's DRPC server gives its errors.
var stormNames = map[int]string{
	http.StatusBadRequest:            "FAILED_REQUEST",
	http.StatusRequestEntityTooLarge: "FAILED_REQUEST",
	http.StatusUnsupportedMediaType:  "FAILED_REQUEST",
	http.StatusNotFound:              "UNKNOWN_FUNCTION",
	http.StatusTooManyRequests:       "OVERLOADED",
	http.StatusServiceUnavailable:    "SERVER_SHUTDOWN",
	http.StatusGatewayTimeout:        "SERVER_TIMEOUT",
}

var (
	errCrowded  = &failure{http.StatusTooManyRequests, fmt.Sprintf("this node has %d MiB of requests open; try again shortly", maxHeld>>20)}
	errTooLarge = &failure{http.StatusRequestEntityTooLarge, fmt.Sprintf("a request may be at most %d MiB; send it in parts", control.MaxRequest>>20)}
)

// ServeHTTP answers /drpc/… and /ingest/…. The caller has checked the token.
// It splits paths itself, because a mux would clean arguments such as "http://a/b".
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	kind, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	name, tail, hasTail := strings.Cut(rest, "/")
	var answer []byte
	var err error
	switch drpc := kind == "drpc" && name != ""; {
	case kind == "drpc" && multiplex.Wanted(r):
		g.serveCalls(w, r)
		return
	case drpc && r.Method == http.MethodGet:
		answer, err = g.admit(w, r, target{function: name}, strings.NewReader(tail))
	case drpc && r.Method == http.MethodPost && !hasTail:
		answer, err = g.admit(w, r, target{function: name}, r.Body)
	case kind == "ingest" && r.Method == http.MethodPost && tail != "":
		answer, err = g.admit(w, r, target{topology: name, component: tail}, r.Body)
	default:
		err = &failure{http.StatusNotFound, "use POST /drpc/FUNCTION, GET /drpc/FUNCTION/ARGS or POST /ingest/TOPOLOGY/SPOUT"}
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if w.Header().Set("Content-Type", "application/json"); err != nil {
		refuse(w, err, kind == "drpc")
		return
	} else if kind == "drpc" {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	}
	_, _ = w.Write(answer) // the caller has gone
}

func failureOf(err error) *failure {
	if f, known := errors.AsType[*failure](err); known {
		return f
	}
	return &failure{http.StatusBadRequest, "the request's body could not be read: " + err.Error()}
}

func refuse(w http.ResponseWriter, err error, asStorm bool) {
	f := failureOf(err)
	body := map[string]string{"error": f.message}
	if asStorm {
		body = map[string]string{"error": stormNames[f.status], "errorMessage": f.message}
	}
	if f.status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(f.status)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}

// admit reads the whole body first, so that it can be sent again.
func (g *Gateway) admit(w http.ResponseWriter, r *http.Request, t target, from io.Reader) ([]byte, error) {
	if r.ContentLength > control.MaxRequest {
		return nil, errTooLarge
	}
	meter := &meter{gateway: g}
	defer meter.release()
	if err := meter.charge(requestCost); err != nil {
		return nil, err
	}
	deadlines := http.NewResponseController(w)
	_ = deadlines.SetReadDeadline(time.Now().Add(uploadLimit)) // on a closed connection the read fails anyway
	var err error
	if meter.from, err = decompress(from, r.Header); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(meter)
	if err != nil {
		return nil, err
	}
	_ = deadlines.SetReadDeadline(time.Time{}) // as above
	return g.serve(r.Context(), t, body)
}

// decompress undoes a body's Content-Encoding.
func decompress(body io.Reader, header http.Header) (io.Reader, error) {
	switch coding := strings.ToLower(strings.Join(header.Values("Content-Encoding"), ", ")); coding {
	case "", "identity":
		return body, nil
	case "gzip", "x-gzip":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	default:
		return nil, &failure{http.StatusUnsupportedMediaType, fmt.Sprintf("the Content-Encoding may be gzip or deflate, and not %.40q", coding)}
	}
}

// meter charges a body to the node's limit as it arrives, at its size once decompressed.
type meter struct {
	gateway *Gateway
	from    io.Reader
	charged int64
}

func (m *meter) charge(n int) error {
	m.charged += int64(n)
	switch held := m.gateway.held.Add(int64(n)); {
	case m.charged > requestCost+control.MaxRequest:
		return errTooLarge
	case held > maxHeld && n > 0:
		return errCrowded
	}
	return nil
}

func (m *meter) release() { m.gateway.held.Add(-m.charged) }

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	if over := m.charge(n); over != nil {
		return n, over
	}
	return n, err
}
