package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/gale/gale/conf"
)

// Watcher is a worker that can be tapped and traced.
type Watcher interface {
	Watch(ctx context.Context, watch conf.Watch, send func(conf.Event) error) error
}

// Profile asks for one of the runtime's profiles. Length is for the kind "cpu".
type Profile struct {
	Kind   string        `json:"kind"`
	Length time.Duration `json:"length"`
}

// WithInspection adds taps, traces and profiles to a worker's side of its door.
func WithInspection(door http.Handler, worker Watcher) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", door)
	inspect(mux, "watch", func(ctx context.Context, w http.ResponseWriter, watch conf.Watch) error {
		encoder := json.NewEncoder(w)
		return worker.Watch(ctx, watch, func(event conf.Event) error {
			return errors.Join(encoder.Encode(event), http.NewResponseController(w).Flush())
		})
	})
	inspect(mux, "profile", writeProfile)
	return mux
}

func inspect[In any](mux *http.ServeMux, call string, answer func(context.Context, http.ResponseWriter, In) error) {
	mux.HandleFunc("POST /"+call, func(w http.ResponseWriter, r *http.Request) {
		var in In
		body, err := io.ReadAll(r.Body) // to its end, so that the server notices when the node hangs up
		if err == nil {
			err = json.Unmarshal(body, &in)
		}
		if err == nil {
			err = answer(r.Context(), w, in)
		}
		if err != nil && r.Context().Err() == nil {
			w.WriteHeader(http.StatusConflict)
			_, _ = io.WriteString(w, err.Error()) // the node has gone
		}
	})
}

func writeProfile(ctx context.Context, w http.ResponseWriter, p Profile) error {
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
func (d *Doors) Watch(ctx context.Context, run string, worker int, watch conf.Watch) (io.ReadCloser, error) {
	return d.inspect(ctx, run, worker, "watch", watch)
}

// Profile returns a profile of a worker on this node, in pprof's format.
func (d *Doors) Profile(ctx context.Context, run string, worker int, profile Profile) (io.ReadCloser, error) {
	return d.inspect(ctx, run, worker, "profile", profile)
}

func (d *Doors) inspect(ctx context.Context, run string, worker int, call string, in any) (io.ReadCloser, error) {
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+doorName(run, worker)+"/"+call, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := d.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("worker %d does not answer", worker)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // then there is still the worker to name
	return nil, fmt.Errorf("worker %d: %s", worker, reason)
}
