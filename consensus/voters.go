package consensus

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gale/gale/transport/rpc"
)

const (
	voterInterval = 100 * time.Millisecond
	// lostAfter is how long a dead voter keeps its vote.
	lostAfter = 10 * time.Second
	// maxLag is how many entries behind a node may be and still count as caught up.
	maxLag = 64
)

// progressCall asks a node for the last index in its log.
const progressCall = rpc.Method[struct{}, uint64]("progress")

// Members tells which nodes are alive.
type Members interface {
	// Alive lists them in order.
	Alive() []string
	// DeadFor says how long a node has been dead.
	DeadFor(node string) time.Duration
}

// ManageVoters adds live nodes to Raft and gives out votes, until ctx ends. Only the leader runs it.
func (l *Log) ManageVoters(ctx context.Context, members Members) {
	defer l.followers.SetNonvoters(nil)
	for ctx.Err() == nil {
		nodes := l.memberStates(ctx, members)
		change, node := nextChange(nodes)
		nonvoters := map[string]bool{}
		for _, n := range nodes {
			if n.listed && !n.voter && (change != promote || n.id != node) {
				nonvoters[n.id] = true
			}
		}
		l.followers.SetNonvoters(nonvoters)
		if change == stay || !l.reconfigure(change, node) {
			select {
			case <-ctx.Done():
			case <-time.After(voterInterval):
			}
		}
	}
}

func (l *Log) reconfigure(change step, node string) (done bool) {
	id, address := raft.ServerID(node), raft.ServerAddress(node)
	var future raft.Future
	var news string
	switch change {
	case addNonvoter:
		future, news = l.raft.AddNonvoter(id, address, 0, attemptLimit), "a node joined"
	case promote:
		future, news = l.raft.AddVoter(id, address, 0, attemptLimit), "a node now votes"
	case handOver:
		future, news = l.raft.LeadershipTransferToServer(id, address), "handed the lead to a node"
	case expel:
		future, news = l.raft.RemoveServer(id, 0, attemptLimit), "a removed node is gone"
	default:
		future, news = l.raft.DemoteVoter(id, 0, attemptLimit), "a node no longer votes"
	}
	if err := future.Error(); err != nil {
		l.logger.Warn("cannot change the voters", "node", node, "error", err)
		return false
	}
	l.logger.Info(news, "node", node)
	return true
}

func (l *Log) memberStates(ctx context.Context, members Members) []member {
	alive, state := members.Alive(), l.State()
	var nodes []member
	listed := map[string]bool{}
	for _, server := range l.raft.GetConfiguration().Configuration().Servers {
		id := string(server.ID)
		_, isAlive := slices.BinarySearch(alive, id)
		listed[id] = true
		nodes = append(nodes, member{id: id, leader: id == l.self, listed: true, voter: server.Suffrage == raft.Voter, alive: isAlive})
	}
	for _, id := range alive {
		if !listed[id] {
			nodes = append(nodes, member{id: id, alive: true})
		}
	}
	for i := range nodes {
		n := &nodes[i]
		n.lost, n.removed = members.DeadFor(n.id) >= lostAfter, state.Removed[n.id]
		n.drained = state.Nodes[n.id].Drained || state.Nodes[n.id].Trouble != ""
		n.caughtUp = n.listed
	}
	if change, _ := nextChange(nodes); change != stay && change != addNonvoter { // neither depends on progress, so they cost no traffic
		l.askProgress(ctx, nodes)
	}
	return nodes
}

func (l *Log) askProgress(ctx context.Context, nodes []member) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	ours := l.raft.LastIndex()
	var asking sync.WaitGroup
	for i := range nodes {
		if n := &nodes[i]; n.listed && n.alive && !n.voter {
			asking.Go(func() {
				theirs, err := progressCall.Call(ctx, l.calls, n.id, struct{}{})
				n.caughtUp = err == nil && theirs > 0 && theirs+maxLag >= ours
			})
		}
	}
	asking.Wait()
}
