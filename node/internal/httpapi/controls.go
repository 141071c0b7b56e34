package httpapi

import (
	"net/http"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/lifecycle"
)

const sessionPattern = "GET /api/v1/session"

func (c *Cluster) session(r *http.Request) (api.Session, error) {
	return api.Session{Role: roleOf(r), Local: c.Log == nil}, nil
}

func (c *Cluster) controls(r *http.Request) (api.Controls, error) {
	state, run, err := c.observed(r)
	if err != nil {
		return api.Controls{}, err
	}
	return lifecycle.Controls(state, run), nil
}

const (
	listKnobsPattern = "GET /api/v1/topologies/{name}/knobs"
	setKnobPattern   = "POST /api/v1/topologies/{name}/knobs"
	resetKnobPattern = "POST /api/v1/topologies/{name}/knobs/reset"
)

func (c *Cluster) knobs(r *http.Request) ([]api.KnobStatus, error) {
	return c.Knobs(r.Context(), r.PathValue("name"))
}
