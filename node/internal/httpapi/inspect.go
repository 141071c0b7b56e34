package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tapfilter"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
)

const (
	maxLogLines       = 10_000
	maxProfileSeconds = 300
	maxConditions     = 16
)

// Inspector reaches every node's logs, and every worker's socket.
type Inspector interface {
	Logs(ctx context.Context, name string, options api.LogOptions, tell func(api.LogLine) error) error
	Watch(ctx context.Context, origin string, watch tracing.Watch, tell func(api.Observation) error) error
	Profile(ctx context.Context, run string, worker conf.Worker, profile control.Profile) (io.ReadCloser, error)
}

// jsonLines is an answer that comes a line of JSON at a time, for as long as it likes.
type jsonLines func(tell func(any) error) error

func (lines jsonLines) reply(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Content-Type-Options", "nosniff") // or a browser holds the first lines back
	w.Header().Set("Cache-Control", "no-store")
	encoder, control := json.NewEncoder(w), http.NewResponseController(w)
	if control.Flush() != nil || lines(func(line any) error { return errors.Join(encoder.Encode(line), control.Flush()) }) != nil {
		panic(http.ErrAbortHandler)
	}
}

// number reads a parameter from least to most.
func number(r *http.Request, name string, unset, least, most float64) (float64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return unset, nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n >= least && n <= most) {
		return 0, failure(http.StatusBadRequest, "%s is %q, but must be a number from %v to %v", name, text, least, most)
	}
	return n, nil
}

func (c *Cluster) logs(r *http.Request) (jsonLines, error) {
	lines, badLines := number(r, "lines", 100, 0, maxLogLines)
	worker, badWorker := number(r, "worker", 0, 0, math.MaxInt32)
	follow, badFollow := flag(r, "follow")
	if err := cmp.Or(badLines, badWorker, badFollow); err != nil {
		return nil, err
	}
	// The secrets of a topology that has ended are no longer known, and so cannot be taken out.
	name := r.PathValue("name")
	if _, _, err := c.observed(r); err != nil && (roleOf(r) != transport.Admin || conf.ValidateName(name) != nil || !c.hasLogs(r.Context(), name)) {
		return nil, err
	}
	options := api.LogOptions{Lines: int(lines), Follow: follow, Worker: int(worker), Match: r.URL.Query().Get("match")}
	return func(tell func(any) error) error {
		return whileAllowed(r, tell, func(ctx context.Context) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			return c.Inspector.Logs(ctx, name, options, func(line api.LogLine) error {
				if _, running := c.State().Named(name); !running && roleOf(r) != transport.Admin {
					cancel()
					return nil
				}
				return tell(line)
			})
		})
	}, nil
}

// hasLogs is true also of a topology that failed to start.
func (c *Cluster) hasLogs(ctx context.Context, name string) (found bool) {
	_ = c.Inspector.Logs(ctx, name, api.LogOptions{Lines: 1}, func(line api.LogLine) error { // only this function could fail it
		found = found || line.Warning == ""
		return nil
	})
	_, kept := c.State().Kept[name]
	return found || kept
}

func (c *Cluster) tap(r *http.Request) (jsonLines, error) {
	return c.watch(r, tracing.Watch{Rate: 100})
}
func (c *Cluster) trace(r *http.Request) (jsonLines, error) {
	return c.watch(r, tracing.Watch{Rate: 1, Trace: true})
}

func (c *Cluster) watch(r *http.Request, watch tracing.Watch) (jsonLines, error) {
	_, run, err := c.observed(r)
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	if watch.Rate, err = number(r, "rate", watch.Rate, 0.001, tracing.MaxWatchRate); err != nil {
		return nil, err
	} else if len(query["where"]) > maxConditions {
		return nil, failure(http.StatusBadRequest, "a filter may have at most %d conditions", maxConditions)
	}
	watch.Component, watch.Stream, watch.Where = query.Get("component"), query.Get("stream"), query["where"]
	if _, err := tapfilter.Compile(watch, &run.Topology); err != nil {
		return nil, failure(http.StatusBadRequest, "%v", err)
	}
	return func(tell func(any) error) error {
		return whileAllowed(r, tell, func(ctx context.Context) error {
			return c.Inspector.Watch(ctx, run.Origin, watch, func(o api.Observation) error { return tell(o) })
		})
	}, nil
}

func (c *Cluster) profile(r *http.Request) (download, error) {
	_, run, err := c.observed(r)
	if err != nil {
		return nil, err
	}
	id, _ := strconv.Atoi(r.PathValue("worker")) // no worker has the id 0
	worker, kind := run.Assignment.Worker(id), cmp.Or(r.URL.Query().Get("kind"), "cpu")
	seconds, err := number(r, "seconds", 10, 0.1, maxProfileSeconds)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(api.ProfileKinds(), kind):
		return nil, failure(http.StatusBadRequest, "kind is %q, but must be one of %s", kind, api.ProfileKinds())
	case worker == nil:
		var ids []int
		for _, w := range run.Assignment.Workers {
			ids = append(ids, w.ID)
		}
		return nil, failure(http.StatusNotFound, "topology %q has no worker %q; its workers are %v", run.Topology.Name, r.PathValue("worker"), ids)
	}
	profile, err := c.Inspector.Profile(r.Context(), run.ID, *worker, control.Profile{Kind: kind, Length: time.Duration(seconds * float64(time.Second))})
	if err != nil {
		return nil, err
	}
	return func(w io.Writer) error {
		defer profile.Close()
		_, err := io.Copy(w, profile)
		return err
	}, nil
}
