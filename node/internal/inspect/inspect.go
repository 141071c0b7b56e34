// Package inspect shows a running topology from any node: its logs, its tuples, its trees and its workers' profiles.
package inspect

import (
	"context"
	"io"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/transport/peer"
	"github.com/gale/gale/transport/rpc"
)

// Options is what an inspector needs of its node.
type Options struct {
	Self    string
	Workers *control.WorkerClient
	State   func() *fsm.State
	// LogDir holds each worker's output as TOPOLOGY.WORKER.log, and what was last rotated out of that as TOPOLOGY.WORKER.log.1.
	LogDir string
	// Concealer returns a function that takes a run's secrets out of text.
	Concealer func(run string) func(string) string
	// ConcealLog takes out of a log's text the secrets of every run that has written to it.
	ConcealLog func(name, text string) string
	// Network and Peers, which lists the other live nodes, are nil for a node that has none.
	Network *peer.Network
	Peers   func() []string
}

// Inspector is one node's.
type Inspector struct{ Options }

// workerRequest is a request for a worker: a watch, or else a profile.
type workerRequest struct {
	Run     string          `json:"run"`
	Worker  int             `json:"worker"`
	Watch   *tracing.Watch  `json:"watch,omitempty"`
	Profile control.Profile `json:"profile"`
}

const (
	workerCall = rpc.Stream[workerRequest]("inspect/door")
	logsCall   = rpc.Method[logRequest, logAnswer]("inspect/logs")
)

// New returns an inspector, which begins to answer its peers.
func New(options Options) *Inspector {
	in := &Inspector{options}
	if in.Network != nil {
		workerCall.Handle(in.Network, in.callLocalWorker)
		logsCall.Handle(in.Network, func(_ context.Context, r logRequest) (logAnswer, error) { return in.readLogs(r) })
	}
	return in
}

func (in *Inspector) callLocalWorker(ctx context.Context, r workerRequest) (io.ReadCloser, error) {
	if r.Watch != nil {
		return in.Workers.Watch(ctx, r.Run, r.Worker, *r.Watch)
	}
	return in.Workers.Profile(ctx, r.Run, r.Worker, r.Profile)
}

func (in *Inspector) callWorker(ctx context.Context, node string, r workerRequest) (io.ReadCloser, error) {
	if node == in.Self {
		return in.callLocalWorker(ctx, r)
	}
	return workerCall.Open(ctx, in.Network, node, r)
}

// Profile returns one of a worker's profiles, in pprof's format.
func (in *Inspector) Profile(ctx context.Context, run string, worker conf.Worker, profile control.Profile) (io.ReadCloser, error) {
	return in.callWorker(ctx, worker.Node, workerRequest{Run: run, Worker: worker.ID, Profile: profile})
}
