package httpapi

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/lifecycle"
)

// Each handler here only reads its request, and calls package lifecycle.

// statuses holds the HTTP status of each kind of failed command.
var statuses = map[lifecycle.Kind]int{
	lifecycle.Invalid:     http.StatusBadRequest,
	lifecycle.NotFound:    http.StatusNotFound,
	lifecycle.Conflict:    http.StatusConflict,
	lifecycle.CannotStart: http.StatusUnprocessableEntity,
	lifecycle.TooLarge:    http.StatusRequestEntityTooLarge,
}

// command makes a handler of a command on the topology or node that the path names, with its options in the body.
func command[In, Out any](run func(*lifecycle.Manager, context.Context, string, In) (Out, error)) func(*Cluster, *http.Request) (Out, error) {
	return func(c *Cluster, r *http.Request) (out Out, err error) {
		options, err := decode[In](r)
		if err != nil {
			return out, err
		}
		return run(&c.Manager, r.Context(), r.PathValue("name"), options)
	}
}

// request makes a handler of a command that has all it needs in the body.
func request[In, Out any](run func(*lifecycle.Manager, context.Context, In) (Out, error)) func(*Cluster, *http.Request) (Out, error) {
	return command(func(m *lifecycle.Manager, ctx context.Context, _ string, in In) (Out, error) { return run(m, ctx, in) })
}

// listing makes a handler of a question with no options.
func listing[Out any](list func(*lifecycle.Manager, context.Context) (Out, error)) func(*Cluster, *http.Request) (Out, error) {
	return func(c *Cluster, r *http.Request) (Out, error) { return list(&c.Manager, r.Context()) }
}

func (c *Cluster) upload(r *http.Request) (struct{}, error) {
	if err := c.Blobs.Put(r.PathValue("hash"), r.Body); err != nil {
		return struct{}{}, failure(http.StatusBadRequest, "%v", err)
	}
	return struct{}{}, nil
}

func (c *Cluster) status(r *http.Request) (api.Status, error) {
	return c.Status(r.Context(), r.PathValue("name"))
}

func (c *Cluster) nodes(r *http.Request) ([]api.Node, error) { return c.Nodes(r.Context()), nil }

func (c *Cluster) get(r *http.Request) (api.KeyState, error) {
	return c.Get(r.Context(), r.PathValue("name"), r.PathValue("component"), r.URL.Query()["key"])
}

func (c *Cluster) scan(r *http.Request) (bulkLines, error) {
	limit, err := number(r, "limit", 0, 1, api.MaxScanLimit)
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	keys, err := c.Scan(r.Context(), r.PathValue("name"), r.PathValue("component"), api.ScanOptions{From: query["from"], To: query["to"], Limit: int(limit)})
	return func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		for key, err := range keys {
			if err != nil {
				return encoder.Encode(api.Error{Message: err.Error()})
			} else if err := encoder.Encode(key); err != nil {
				return err
			}
		}
		return nil
	}, err
}

func (c *Cluster) timeline(r *http.Request) (api.Timeline, error) {
	return c.Timeline(r.Context(), r.PathValue("name"))
}

func (c *Cluster) activate(r *http.Request) (api.Switched, error) {
	return c.SetActive(r.Context(), r.PathValue("name"), true)
}

func (c *Cluster) deactivate(r *http.Request) (api.Switched, error) {
	return c.SetActive(r.Context(), r.PathValue("name"), false)
}

func (c *Cluster) backup(r *http.Request) (download, error) {
	return c.Backup(r.Context(), api.BackupOptions{Only: r.URL.Query().Get("only")})
}

func (c *Cluster) restore(r *http.Request) (api.Restored, error) {
	inactive, err := flag(r, "inactive")
	if err != nil {
		return api.Restored{}, err
	}
	stale, err := flag(r, "allow_stale")
	if err != nil {
		return api.Restored{}, err
	}
	query := r.URL.Query()
	return c.Restore(r.Context(), r.Body, api.RestoreOptions{Only: query.Get("only"), As: query.Get("as"), Inactive: inactive, AllowStale: stale})
}

func (c *Cluster) rotate(r *http.Request) (none struct{}, err error) {
	rotation, err := decode[api.Rotation](r)
	if err != nil {
		return none, err
	}
	return none, c.Rotate(r.Context(), rotation)
}
