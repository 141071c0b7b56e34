// Package consensus runs Raft: its storage, proposals from any node, and the choice of voters.
package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/transport"
	"github.com/gale/gale/transport/peer"
	"github.com/gale/gale/transport/raftnet"
)

// electionTimeout is also the heartbeat time-out and the leader's lease.
const electionTimeout = 500 * time.Millisecond

// cachedEntries is how many of the latest entries stay in memory, so that the leader does not read each again for every follower.
const cachedEntries = 256

// Options is what a Log needs.
type Options struct {
	Dir       string
	Endpoint  transport.Network
	Directory transport.Directory
	Calls     *peer.Network
	Logger    *slog.Logger
	// Fatal is told when the log holds something that this binary cannot apply, or Raft is stuck. The node must stop.
	Fatal func(error)
}

// Log is this node's copy of the replicated log, and the state that it yields.
type Log struct {
	machine   *fsm.Machine
	raft      *raft.Raft
	storage   *storage
	followers raftnet.Followers
	self      string
	calls     *peer.Network
	logger    *slog.Logger
	fatal     func(error)
	// current is set once the state has caught up with a leader's.
	current atomic.Bool
}

func raftConfig(node string, logger *slog.Logger) *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(node)
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	config.ShutdownOnRemove = false
	config.MaxAppendEntries, config.BatchApplyCh = raftnet.MaxBatch, true
	config.Logger = raftLogger(logger)
	return config
}

// Found writes, in an empty folder, the log of a new cluster whose only voter is node.
func Found(dir, node string, logger *slog.Logger) error {
	config := raftConfig(node, logger)
	s, err := openStorage(dir, config.Logger)
	if err != nil {
		return err
	}
	_, unused := raft.NewInmemTransport(raft.ServerAddress(node))
	return errors.Join(raft.BootstrapCluster(config, s, s, s.snapshots, unused, soleVoter(node)), s.Close())
}

// Recover makes node the only voter of the log in dir, and commits all that the log holds. Raft must not be running.
func Recover(dir, node string, logger *slog.Logger) (*fsm.State, error) {
	config := raftConfig(node, logger)
	s, err := openStorage(dir, config.Logger)
	if err != nil {
		return nil, err
	}
	_, unused := raft.NewInmemTransport(raft.ServerAddress(node))
	replay := &applier{machine: fsm.NewMachine(), fatal: func(error) {}} // the snapshot that follows returns the error
	err = raft.RecoverCluster(config, replay, s, s, s.snapshots, unused, soleVoter(node))
	return replay.machine.State(), errors.Join(err, s.Close())
}

func soleVoter(node string) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(node), Address: raft.ServerAddress(node)}}}
}

// Open starts Raft. With an empty folder it waits for a leader to add it.
func Open(o Options) (*Log, error) {
	l := &Log{machine: fsm.NewMachine(), self: o.Endpoint.Node(), calls: o.Calls, logger: o.Logger, fatal: o.Fatal}
	config := raftConfig(l.self, o.Logger)
	var err error
	if l.storage, err = openStorage(o.Dir, config.Logger); err != nil {
		return nil, err
	}
	network := raftnet.New(o.Endpoint, o.Directory, &l.followers, config.Logger)
	recent, _ := raft.NewLogCache(cachedEntries, l.storage) // it fails only for a size of 0
	l.raft, err = raft.NewRaft(config, &applier{machine: l.machine, fatal: o.Fatal}, recent, l.storage, l.storage.snapshots, network)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start Raft in %s: %w", o.Dir, err), network.Close(), l.storage.Close())
	}
	proposeCall.Handle(o.Calls, func(_ context.Context, entry []byte) (outcome, error) { return l.commit(entry) })
	progressCall.Handle(o.Calls, func(context.Context, struct{}) (uint64, error) { return l.raft.LastIndex(), nil })
	return l, nil
}

// Close stops Raft.
func (l *Log) Close() error { return errors.Join(l.raft.Shutdown().Error(), l.storage.Close()) }

// State returns this node's state, which may trail the leader's. Until Current, it may trail this node's own past.
func (l *Log) State() *fsm.State { return l.machine.State() }

// Watch returns the state, and a channel that is closed when there is a newer one.
func (l *Log) Watch() (*fsm.State, <-chan struct{}) { return l.machine.Watch() }

// Await waits for a state that meets the condition.
func (l *Log) Await(ctx context.Context, condition func(*fsm.State) bool) (*fsm.State, error) {
	return l.machine.Await(ctx, condition)
}

// Current reports whether the state has caught up with a leader's since the node started.
func (l *Log) Current() bool { return l.current.Load() }

// Leader returns the leader's id, or "" if none is known.
func (l *Log) Leader() string {
	_, id := l.raft.LeaderWithID()
	return string(id)
}

// SilentFor returns how long a node has left this one's heartbeats unanswered. It means something only on the leader.
func (l *Log) SilentFor(node string) time.Duration { return l.followers.SilentFor(node) }

// Voters returns the ids of the nodes that vote.
func (l *Log) Voters() []string {
	var voters []string
	for _, server := range l.raft.GetConfiguration().Configuration().Servers {
		if server.Suffrage == raft.Voter {
			voters = append(voters, string(server.ID))
		}
	}
	slices.Sort(voters)
	return voters
}

// WhileLeader runs lead whenever this node becomes the leader, once its state holds every earlier term's commands.
// The context of lead ends with the term. WhileLeader returns when ctx ends, and may be called only once.
func (l *Log) WhileLeader(ctx context.Context, lead func(context.Context)) {
	resign := func() {}
	for {
		select {
		case <-ctx.Done():
			resign()
			return
		case leading := <-l.raft.LeaderCh():
			resign() // the channel skips changes, so two wins can come in a row
			resign = func() {}
			if leading && l.catchUpAsLeader(ctx) {
				l.logger.Info("this node is now the leader")
				resign = start(ctx, lead)
			}
		}
	}
}

// catchUpAsLeader waits until this node's state holds every earlier term's commands, and fails if it stops leading first.
// An interrupted hand-over can leave Raft sending heartbeats yet refusing every write. Only a restart ends that.
func (l *Log) catchUpAsLeader(ctx context.Context) bool {
	for since := time.Now(); ctx.Err() == nil && l.raft.State() == raft.Leader; time.Sleep(retryPause) {
		err := l.raft.Barrier(0).Error()
		if err == nil {
			return true
		}
		if errors.Is(err, raft.ErrLeadershipTransferInProgress) && time.Since(since) > proposeTimeout {
			l.fatal(fmt.Errorf("this node leads but cannot commit, so it stops for another to lead; start it again: %w", err))
			break
		}
	}
	return false
}

func start(ctx context.Context, job func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		job(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}
