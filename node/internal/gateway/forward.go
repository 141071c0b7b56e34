package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/node/api"
)

// forward takes a request to another node's worker. The call's name is the run, the worker and the component.
func (g *Gateway) forward(ctx context.Context, p place, body []byte) ([]byte, error) {
	peers := &g.small
	if len(body) > api.MaxSharedCall {
		peers = &g.large
	}
	status, answer, err := peers.Call(ctx, p.Node, p.Run+" "+strconv.Itoa(p.Worker)+" "+p.Component, body)
	if err != nil {
		return nil, fmt.Errorf("the node that runs it does not answer: %w", err)
	}
	return control.FromStatus(status, answer)
}

func (g *Gateway) answerPeer(ctx context.Context, name string, body []byte) (status int, answer []byte) {
	run, rest, _ := strings.Cut(name, " ")
	number, component, _ := strings.Cut(rest, " ")
	worker, err := strconv.Atoi(number)
	if err != nil {
		return http.StatusBadRequest, fmt.Appendf(nil, "%.100q names no worker", name)
	}
	return control.WithStatus(g.Workers.Serve(ctx, run, worker, component, body))
}
