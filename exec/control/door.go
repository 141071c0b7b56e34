package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"time"
)

// MaxRequest bounds the body of a request from outside, and of its answer, in bytes.
const MaxRequest = 16 << 20

// DoorPath is the Unix socket on which a worker takes requests from its node.
func DoorPath(folder, run string, worker int) string {
	return filepath.Join(folder, fmt.Sprint(run, ".", worker))
}

// Refusal is a task's answer that it has not served a request.
type Refusal struct {
	Kind    RefusalKind `json:"kind"`
	Message string      `json:"message"`
}

func (r *Refusal) Error() string { return r.Message }

// RefusalKind says what the caller can do about a refusal. It is an HTTP status.
type RefusalKind int

// The kinds of refusal.
const (
	// Failed means that the same request would fail again.
	Failed RefusalKind = http.StatusBadRequest
	// Busy means that none of the request was taken, and that the caller should slow down.
	Busy RefusalKind = http.StatusTooManyRequests
	// Gone means that another task may serve it, or this one later. Some of it may have been processed.
	Gone RefusalKind = http.StatusServiceUnavailable
)

// RefusalOf returns err as a refusal. An error of no known kind is worth another try.
func RefusalOf(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	return &Refusal{Kind: Gone, Message: err.Error()}
}

// Server answers the requests for the components of one worker.
type Server interface {
	Serve(ctx context.Context, component string, body []byte) ([]byte, error)
}

// DoorHandler is a worker's side of its door.
func DoorHandler(server Server) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /serve", func(w http.ResponseWriter, r *http.Request) {
		answer, err := io.ReadAll(r.Body)
		if err == nil {
			answer, err = server.Serve(r.Context(), r.URL.Query().Get("component"), answer)
		}
		if err == nil && len(answer) > MaxRequest {
			err = &Refusal{Failed, fmt.Sprintf("the answer is over the limit of %d MiB", MaxRequest>>20)}
		}
		if err != nil {
			refusal := RefusalOf(err)
			w.WriteHeader(int(refusal.Kind))
			answer = []byte(refusal.Message)
		}
		_, _ = w.Write(answer) // the node has gone, and tries again
	})
	return mux
}

// Doors is a node's side of its workers' doors.
type Doors struct{ client *http.Client }

// NewDoors returns a client of the doors in a folder.
func NewDoors(folder string) *Doors {
	dial := func(ctx context.Context, _, target string) (net.Conn, error) {
		name, _, _ := net.SplitHostPort(target)
		return dialSocket(ctx, filepath.Join(folder, name))
	}
	return &Doors{&http.Client{Transport: &http.Transport{
		DialContext: dial, DisableCompression: true, MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute,
	}}}
}

// Serve has a worker on this node answer a request for one of its components.
func (d *Doors) Serve(ctx context.Context, run string, worker int, component string, body []byte) ([]byte, error) {
	target := "http://" + DoorPath("", run, worker) + "/serve?component=" + url.QueryEscape(component)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := d.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("worker %d does not answer", worker)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, &Refusal{RefusalKind(response.StatusCode), string(answer)}
	}
	return answer, err
}
