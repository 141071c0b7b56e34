package httpapi

import (
	"net/http"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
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
	kept := state.Kept[run.Topology.Name]
	controls := api.Controls{Knobs: map[string]*string{}, StateKeys: map[string][]string{}}
	for _, key := range run.Topology.Knobs() {
		controls.Knobs[key] = nil
		if value, set := kept.Knobs[key]; set {
			controls.Knobs[key] = &value
		}
	}
	for _, slot := range kept.Ledger.Slots {
		if slot.Kind != conf.TimersState {
			controls.StateKeys[slot.Component] = append([]string{}, slot.Key...)
		}
	}
	return controls, nil
}
