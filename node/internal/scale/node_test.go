package scale

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/consensus"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/internal/figures"
	"github.com/gale/gale/node/internal/lifecycle"
	"github.com/gale/gale/node/internal/members"
	"github.com/gale/gale/node/internal/nimbus"
	"github.com/gale/gale/transport"
	"github.com/gale/gale/transport/peer"
)

const platform = "linux/amd64"

// node is a daemon's control plane, wired as package daemon wires it.
type node struct {
	*port
	log        *consensus.Log
	members    *members.List
	supervisor *supervisor
	manager    *lifecycle.Manager
	stop       func()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startNode founds a cluster if it is given no seeds.
func startNode(t *testing.T, p *port, keys *transport.Keyring, seeds []string) *node {
	n, dir, logger := &node{port: p}, t.TempDir(), slog.New(slog.DiscardHandler)
	var err error
	if len(seeds) == 0 {
		check(t, consensus.Found(dir, p.id, logger))
	}
	n.members, err = members.Start(members.Options{Endpoint: p, Advertise: p.address.String(), File: filepath.Join(dir, "peers.json"), Seeds: seeds, Logger: logger})
	check(t, err)
	calls := peer.New(p, transport.Calls, n.members.Address)
	n.log, err = consensus.Open(consensus.Options{
		Dir: dir, Endpoint: p, Directory: n.members.Address, Calls: calls, Logger: logger, Fatal: func(err error) { t.Error(err) },
	})
	check(t, err)
	n.supervisor = &supervisor{port: p, log: n.log}
	peers := func() []string {
		return slices.DeleteFunc(n.members.Alive(), func(id string) bool { return id == p.id })
	}
	gatherer := figures.New(p.id, n.supervisor.Figures, calls, peers)
	n.manager = &lifecycle.Manager{
		Node: p.id, Keys: func() *transport.Keyring { return keys }, Log: n.log, Blobs: noCode{}, Alive: n.members.Alive, Address: n.members.Address,
		Gather: gatherer.Gather, GatherOf: gatherer.GatherOf,
	}
	planner := nimbus.Nimbus{
		Log: n.log, DeadFor: n.members.DeadFor, Lost: n.members.Lost, SilentFor: n.log.SilentFor, Gather: gatherer.GatherFrom,
		WorkerAnswers: n.workerAnswers, Renew: n.manager.Renew, Logger: logger,
	}
	n.manager.Planner = planner

	ctx, cancel := context.WithCancel(context.Background())
	var loops sync.WaitGroup
	loops.Go(func() { n.members.Run(ctx) })
	loops.Go(func() { n.supervisor.run(ctx) })
	loops.Go(func() {
		n.log.WhileLeader(ctx, func(term context.Context) {
			var leading sync.WaitGroup
			leading.Go(func() { n.log.ManageVoters(term, n.members) })
			leading.Go(func() { n.manager.ScheduleSavepoints(term, logger) })
			planner.Run(term)
			leading.Wait()
		})
	})
	loops.Go(func() {
		register := fsm.Register{Node: fsm.Node{ID: p.id, Address: p.address.String(), Platform: platform}}
		for n.log.Propose(ctx, register) != nil && ctx.Err() == nil {
			time.Sleep(time.Second)
		}
	})
	n.stop = func() {
		cancel()
		loops.Wait()
		if err := errors.Join(n.log.Close(), calls.Close(), n.members.Close()); err != nil {
			t.Error(err)
		}
	}
	return n
}

func (n *node) workerAnswers(ctx context.Context, _, address string) bool {
	if n.reaches(n.network.byAddress[address]) {
		return true
	}
	<-ctx.Done()
	return false
}
