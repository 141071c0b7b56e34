package control

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gale/gale/transport/multiplex"
)

// MaxRequest bounds the body of a request from outside, and of its answer, in bytes.
const MaxRequest = 16 << 20

// WorkerSocket is the Unix socket on which a worker takes requests from its node.
func WorkerSocket(folder, run string, worker int) string {
	return filepath.Join(folder, socketName(run, worker))
}

func socketName(run string, worker int) string { return run + "." + strconv.Itoa(worker) }

// Refusal is a task's answer that it has not served a request.
type Refusal struct {
	Kind    RefusalKind
	Message string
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

// WithStatus returns an answer or a refusal as it is sent.
func WithStatus(answer []byte, err error) (status int, body []byte) {
	if err != nil {
		refusal := RefusalOf(err)
		return int(refusal.Kind), []byte(refusal.Message)
	}
	return http.StatusOK, answer
}

// FromStatus reverses WithStatus.
func FromStatus(status int, body []byte) ([]byte, error) {
	if status != http.StatusOK {
		return nil, &Refusal{RefusalKind(status), string(body)}
	}
	return body, nil
}

// Server answers the requests for the components of one worker.
type Server interface {
	Serve(ctx context.Context, component string, body []byte) ([]byte, error)
}

// WorkerHandler serves requests on a worker's socket. The node's connections pass to calls.
func WorkerHandler(server Server, calls *multiplex.Server) http.Handler {
	serve := func(ctx context.Context, component string, body []byte) (int, []byte) {
		answer, err := server.Serve(ctx, component, body)
		if err == nil && len(answer) > MaxRequest {
			err = &Refusal{Failed, fmt.Sprintf("the answer is over the limit of %d MiB", MaxRequest>>20)}
		}
		return WithStatus(answer, err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /serve", func(w http.ResponseWriter, _ *http.Request) { calls.Serve(w, MaxRequest, serve) })
	return mux
}

// WorkerClient is how a node calls its workers, over their sockets.
type WorkerClient struct {
	client *http.Client
	calls  multiplex.Client
}

// NewWorkerClient returns a client of the workers whose sockets are in a folder.
func NewWorkerClient(folder string) *WorkerClient {
	dial := func(ctx context.Context, _, target string) (net.Conn, error) {
		name, _, _ := net.SplitHostPort(target)
		return dialSocket(ctx, filepath.Join(folder, name))
	}
	c := &WorkerClient{client: &http.Client{Transport: &http.Transport{DialContext: dial, DisableCompression: true, IdleConnTimeout: time.Minute}}}
	c.calls.Open = multiplex.At(c.client, "/serve")
	return c
}

// Serve has a worker on this node answer a request for one of its components.
func (c *WorkerClient) Serve(ctx context.Context, run string, worker int, component string, body []byte) ([]byte, error) {
	status, answer, err := c.calls.Call(ctx, socketName(run, worker), component, body)
	if err != nil {
		return nil, fmt.Errorf("worker %d does not answer", worker)
	}
	return FromStatus(status, answer)
}
