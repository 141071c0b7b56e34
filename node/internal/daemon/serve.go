package daemon

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/consensus"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/node/internal/blobs"
	"github.com/gale/gale/node/internal/figures"
	"github.com/gale/gale/node/internal/gateway"
	"github.com/gale/gale/node/internal/httpapi"
	"github.com/gale/gale/node/internal/lifecycle"
	"github.com/gale/gale/node/internal/members"
	"github.com/gale/gale/node/internal/nimbus"
	"github.com/gale/gale/node/internal/program"
	"github.com/gale/gale/node/internal/rejected"
	"github.com/gale/gale/node/internal/shards"
	"github.com/gale/gale/node/internal/supervisor"
	"github.com/gale/gale/transport"
	"github.com/gale/gale/transport/peer"
)

// drainLimit is how long --stop-workers waits for tuples in flight: within a container's usual ten seconds.
const drainLimit = 5 * time.Second

// parts is a member of a cluster.
type parts struct {
	self           string
	members        *members.List
	log            *consensus.Log
	blobs          *blobs.Exchange
	rejected       *rejected.Store
	shards         *shards.Manager
	supervisor     *supervisor.Supervisor
	figures        *figures.Gatherer
	metricsStore   *figures.Store
	clusterMetrics *figures.Cluster
	nimbus         nimbus.Nimbus
	api            *httpapi.Cluster
}

// peers lists the other live nodes.
func (p *parts) peers() []string {
	return slices.DeleteFunc(p.members.Alive(), func(id string) bool { return id == p.self })
}

func (d *daemon) serve(ctx context.Context, ready func()) error {
	// The loops outlast ctx, since stopping workers needs them.
	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	var loops sync.WaitGroup
	defer loops.Wait()
	defer stop(nil)
	p, err := d.assemble(stop)
	if err != nil {
		return err
	}
	loops.Go(func() { p.members.Run(running) })
	loops.Go(func() { p.supervisor.Run(running) })
	loops.Go(func() { p.shards.Reconcile(running) })
	loops.Go(func() { p.keepFigures(running, d.folder.path(metricsFile), d.logger) })
	loops.Go(func() { p.log.WhileLeader(running, p.lead) })
	loops.Go(func() {
		if d.register(running, p.log) {
			ready()
			loops.Go(func() { d.watchDisk(running, p.log) })
			loops.Go(func() { d.followRotations(running, p.log) })
			loops.Go(func() { p.rejected.Migrate(running) })
			p.collectGarbage(running, d.logger)
		}
	})
	removed := make(chan struct{})
	loops.Go(func() {
		if p.awaitRemoval(running) {
			close(removed)
		}
	})
	d.cluster.Store(p.api)

	select {
	case <-running.Done():
		return context.Cause(running)
	case <-removed:
		p.supervisor.StopWorkers(0)
		return fmt.Errorf("this node has been removed from its cluster; to join as a new node, empty %s", d.folder.dir)
	case <-ctx.Done():
	}
	if d.config.StopWorkers {
		d.logger.Info("draining and stopping this node's workers")
		p.supervisor.StopWorkers(drainLimit)
	} else if left := len(p.supervisor.Figures().Workers); left > 0 {
		d.logger.Info("workers keep running, and the next start adopts them; --stop-workers would stop them", "workers", left)
	}
	return nil
}

func (d *daemon) assemble(fatal func(error)) (*parts, error) {
	p := &parts{self: d.folder.Node, metricsStore: figures.LoadStore(d.folder.path(metricsFile))}
	var err error
	p.members, err = members.Start(members.Options{
		Endpoint: d.endpoint, Advertise: d.advertise, File: d.folder.path("peers.json"), Logger: d.logger,
		Seeds: slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.config.Join, d.folder.Seeds)))),
	})
	if err != nil {
		return nil, err
	}
	calls, bulk := peer.New(d.endpoint, transport.Calls, p.members.Address), peer.New(d.endpoint, transport.Bulk, p.members.Address)
	d.opened = append(d.opened, p.members, calls, bulk)

	store, err := blobs.OpenStore(d.folder.path("blobs"))
	if err != nil {
		return nil, err
	}
	p.log, err = consensus.Open(consensus.Options{
		Dir: d.folder.path(raftDir), Endpoint: d.endpoint, Directory: p.members.Address, Calls: calls, Logger: d.logger, Fatal: fatal,
	})
	if err != nil {
		return nil, err
	}
	d.opened = append(d.opened, p.log)
	p.blobs = blobs.NewExchange(store, bulk, p.peers, p.log.Voters)
	p.shards, err = shards.Open(shards.Options{
		Dir: d.folder.path("state"), Memory: d.config.Capacity.Memory << 20, Self: p.self, Log: p.log, Network: bulk, Alive: p.members.Alive, Logger: d.logger, Fatal: fatal,
	})
	if err != nil {
		return nil, err
	}
	d.opened = append(d.opened, p.shards)
	p.rejected = rejected.Open(p.shards, d.folder.path("rejected"))

	gale, err := os.Executable()
	if err != nil {
		return nil, err
	}
	network := control.Network{FirstPort: d.config.FirstPort, LastPort: d.config.LastPort}
	network.BindHost, _, _ = net.SplitHostPort(d.config.Bind) // both were checked as they were set
	network.AdvertiseHost, _, _ = net.SplitHostPort(d.advertise)
	p.supervisor, err = supervisor.Open(supervisor.Options{
		Node: p.self, Cluster: d.folder.Cluster, Dir: d.folder.dir, Gale: gale, Network: network, Log: p.log, Logger: d.logger,
		Secrets: d.secrets, Credentials: d.workerCredentials, Memory: d.config.Capacity.Memory, MachineMemory: int64(machineCapacity().Memory) << 20,
		Fetch: p.blobs.Await, Unpack: program.Unpack, StoreRejected: p.rejected.Add, Shards: p.shards, Record: p.metricsStore.Record,
	})
	if err != nil {
		return nil, err
	}
	d.opened = append(d.opened, p.supervisor)
	p.figures = figures.New(p.self, p.supervisor.Figures, calls, p.peers)
	p.api = &httpapi.Cluster{Manager: lifecycle.Manager{
		Node: p.self, Keys: d.endpoint.Keys, Log: p.log, Blobs: p.blobs, Shards: p.shards, Address: p.members.Address,
		Alive: p.members.Alive, Gather: p.figures.Gather, GatherOf: p.figures.GatherOf, Rejected: p.rejected, LeaseResend: p.serveResendLeases(bulk), DescribeFile: p.supervisor.DescribeFile,
		Release: p.supervisor.Release,
	}}
	p.api.Observer = p.observer(bulk)
	p.api.Recent = p.clusterMetrics.Recent
	p.api.Gateway = gateway.New(gateway.Options{
		Self: p.self, Workers: control.NewWorkerClient(p.supervisor.SocketDir()), Network: bulk, Alive: p.members.Alive,
		ValidToken: httpapi.AccessTo(d.endpoint.Keys, d.cluster.Load).Valid,
		Runs:       func() map[string]fsm.Run { return p.log.State().Runs },
	})
	workerAnswers := func(ctx context.Context, run, address string) bool {
		authority, err := d.authorityOf(p.log.State().Runs[run])
		return err == nil && d.endpoint.WorkerAnswers(ctx, authority, run, address)
	}
	p.nimbus = nimbus.Nimbus{
		Log: p.log, DeadFor: p.members.DeadFor, Lost: p.members.Lost, SilentFor: p.log.SilentFor,
		Gather: p.figures.GatherFrom, WorkerAnswers: workerAnswers, Renew: p.api.Renew, Logger: d.logger,
	}
	p.api.Planner = p.nimbus
	return p, nil
}

func (p *parts) lead(term context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { p.log.ManageVoters(term, p.members) })
	loops.Go(func() { p.shards.Place(term) })
	loops.Go(func() { p.rejected.Collect(term) })
	loops.Go(func() { p.api.ScheduleSavepoints(term, p.nimbus.Logger) })
	loops.Go(func() { p.api.RetryReleases(term, p.nimbus.Logger) })
	loops.Go(func() { p.api.Autoscale(term, p.nimbus.Logger) })
	p.nimbus.Run(term)
	loops.Wait()
}
