package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/transport/rpc"
)

const (
	watchCall   = rpc.Stream[tracing.Watch]("watch")
	profileCall = rpc.Stream[Profile]("profile")
)

// Watcher is a worker that can be tapped and traced.
type Watcher interface {
	Watch(ctx context.Context, watch tracing.Watch, send func(tracing.Event) error) error
	ThreadDumper
}

// ThreadDumper gives the stacks of a JVM's threads.
type ThreadDumper interface {
	Threads(ctx context.Context) (string, error)
}

// JVMThreads is the kind of Profile that is the text of a ThreadDumper.
const JVMThreads = "jvm-threads"

// Profile asks for one of the runtime's profiles. Length is for the kind "cpu".
type Profile struct {
	Kind   string        `json:"kind"`
	Length time.Duration `json:"length"`
}

// WithInspection adds taps, traces and profiles to the handler of a worker's socket.
func WithInspection(handler http.Handler, worker Watcher) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", handler)
	watchCall.HandleWriting(mux, func(ctx context.Context, watch tracing.Watch, w io.Writer) error {
		encoder := json.NewEncoder(w)
		return worker.Watch(ctx, watch, func(event tracing.Event) error { return encoder.Encode(event) })
	})
	profileCall.HandleWriting(mux, func(ctx context.Context, p Profile, w io.Writer) error {
		if p.Kind != JVMThreads {
			return writeProfile(ctx, p, w)
		}
		text, err := worker.Threads(ctx)
		if err == nil {
			_, err = io.WriteString(w, text)
		}
		return err
	})
	return mux
}

func writeProfile(ctx context.Context, p Profile, w io.Writer) error {
	if p.Kind == "cpu" {
		if pprof.StartCPUProfile(w) != nil {
			return errors.New("a CPU profile of this worker is being taken already")
		}
		defer pprof.StopCPUProfile()
		select {
		case <-time.After(p.Length):
		case <-ctx.Done():
		}
		return nil
	}
	profile := pprof.Lookup(p.Kind)
	if profile == nil {
		return fmt.Errorf("there is no profile %q", p.Kind)
	} else if p.Kind == "heap" {
		runtime.GC() // it shows the heap as of the last collection
	}
	return profile.WriteTo(w, 0)
}

// Watch returns the events of a worker on this node, as lines of JSON.
func (c *WorkerClient) Watch(ctx context.Context, run string, worker int, watch tracing.Watch) (io.ReadCloser, error) {
	return inspect(ctx, c, run, worker, watchCall, watch)
}

// Profile returns a profile of a worker on this node, in pprof's format.
func (c *WorkerClient) Profile(ctx context.Context, run string, worker int, profile Profile) (io.ReadCloser, error) {
	return inspect(ctx, c, run, worker, profileCall, profile)
}

// Post makes it an rpc.Caller, whose targets are the names of the workers' sockets.
func (c *WorkerClient) Post(ctx context.Context, socket, name string, request []byte) (io.ReadCloser, error) {
	return rpc.Post(ctx, c.client, "http://"+socket+"/"+name, request)
}

func inspect[In any](ctx context.Context, c *WorkerClient, run string, worker int, call rpc.Stream[In], in In) (io.ReadCloser, error) {
	body, err := call.Open(ctx, c, socketName(run, worker), in)
	if _, unanswered := errors.AsType[rpc.Unreachable](err); unanswered {
		return nil, fmt.Errorf("worker %d does not answer", worker)
	} else if err != nil {
		return nil, fmt.Errorf("worker %d: %w", worker, err)
	}
	return body, nil
}
