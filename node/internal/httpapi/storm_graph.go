package httpapi

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/gale/gale/conf"
)

// stormGraph is what Storm's page draws a topology from: each component with its load and its inputs.
func (c *Cluster) stormGraph(r *http.Request) (object, error) {
	state, run, window, view, err := c.stormViewed(r)
	if err != nil {
		return nil, err
	}
	graph := object{}
	for _, component := range c.figuresOf(r, state, run, view).Components {
		latency, inputs, transferred := component.Execute, []object{}, object{}
		if component.Kind == conf.Spout {
			latency = component.Complete
		}
		if described := run.Topology.Component(component.ID); described != nil {
			for _, in := range described.Inputs {
				inputs = append(inputs, object{":component": in.From, ":stream": in.Stream, ":sani-stream": in.Stream, ":grouping": strings.ReplaceAll(string(in.Grouping), "-", "_")})
			}
		}
		for _, out := range component.Outputs {
			transferred[out.Stream] = out.Transferred
		}
		graph[component.ID] = object{":type": component.Kind, ":capacity": component.Capacity, ":latency": milliseconds(latency), ":transferred": component.Transferred,
			":inputs": inputs, ":stats": []object{{":transferred": object{window.name: transferred}}},
			":link": "/api/v1/topology/" + url.PathEscape(r.PathValue("id")) + "/component/" + url.PathEscape(component.ID)}
	}
	return graph, nil
}
