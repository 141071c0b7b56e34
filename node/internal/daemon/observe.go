package daemon

import (
	"context"
	"log/slog"
	"time"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/node/internal/figures"
	"github.com/gale/gale/node/internal/httpapi"
	"github.com/gale/gale/node/internal/inspect"
	"github.com/gale/gale/transport/peer"
)

const (
	metricsFile = "figures.json"
	// metricsSaveInterval is how much of a node's counts are lost with the node, or with its daemon and a worker together.
	metricsSaveInterval = 20 * time.Second
)

func (p *parts) observer(network *peer.Network) httpapi.Observer {
	p.clusterMetrics = figures.NewCluster(figures.Options{Self: p.self, Store: p.metricsStore, StateBytes: p.shards.Sizes, Concealer: p.supervisor.Concealer,
		Network: network, Peers: p.peers})
	return httpapi.Observer{State: p.log.State, Metrics: p.clusterMetrics, Inspector: inspect.New(inspect.Options{
		Self: p.self, Workers: control.NewWorkerClient(p.supervisor.SocketDir()), State: p.log.State, LogDir: p.supervisor.LogDir(),
		Concealer: p.supervisor.Concealer, ConcealLog: p.supervisor.ConcealLog, Network: network, Peers: p.peers,
	})}
}

// keepFigures makes the figures outlast this daemon, and the other nodes, until ctx ends.
func (p *parts) keepFigures(ctx context.Context, path string, logger *slog.Logger) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(metricsSaveInterval):
			if p.log.Current() {
				p.clusterMetrics.Refresh(p.log.State())
			}
		}
		if err := p.metricsStore.Save(path); err != nil {
			logger.Warn("the figures are not saved", "error", err)
		}
	}
}
