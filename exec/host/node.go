// Package host is the one implementation of what a worker asks of its node.
// A cluster's node gives it Raft and replicated state, a local run gives it a data folder,
// and the test kit gives it the state machine and stores in memory. It links neither Raft nor a database.
package host

import (
	"context"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
)

// Log holds runs and what is kept under their names. A host proposes only SavePositions, Commit and RollBack.
type Log interface {
	Watch() (*fsm.State, <-chan struct{})
	// Current is false until the state has caught up with a leader's.
	Current() bool
	Sync(context.Context) (*fsm.State, error)
	Propose(context.Context, fsm.Command) error
}

// Shards is the way to managed state.
type Shards interface {
	Stage(context.Context, *fsm.State, fsm.Kept, control.Stage) (conf.Receipt, error)
	Read(ctx context.Context, state *fsm.State, name string, queries []control.Query) ([]control.Answer, error)
	// Write commits changes outside any transaction. If it refuses, the log's state has then caught up with the reason.
	Write(ctx context.Context, kept fsm.Kept, author fsm.Author, changes map[int]control.Entries) error
}

// Supervisor is what starts, watches and stops the workers.
type Supervisor interface {
	// Directions returns those of one worker, and a channel that is closed when they may have changed.
	Directions(state *fsm.State, run string, worker int) (Directions, <-chan struct{})
	Report(run string, worker int, report stats.Report) error
	// HoldExit keeps a worker's run from ending until release is called.
	HoldExit(run string, worker int) (release func())
	// Concealer returns a function that takes a run's secrets out of text.
	Concealer(run string) func(string) string
}

// Directions is the part of a worker's orders that its supervisor decides.
type Directions struct {
	// Paused holds its spouts back.
	Paused, Stop bool
	// Urgent has the orders given even while the log is not current.
	Urgent    bool
	Resend    []rejects.Record
	Resending bool
}

// StoreRejected makes tuples durable, unless limit bytes of them are stored already.
type StoreRejected func(ctx context.Context, kept fsm.Kept, tuples []rejects.Record, limit int) error

// Node is all that the hosts of one node's workers need.
type Node struct {
	Log           Log
	Shards        Shards
	Supervisor    Supervisor
	StoreRejected StoreRejected
	// TransactionRun returns the control.Attempt's Run for the transactions that are kept under a name.
	TransactionRun func(fsm.Kept) string
}

// Host returns the host of one worker.
func (n *Node) Host(run string, worker int) control.Host { return host{n, run, worker} }

type host struct {
	node   *Node
	run    string
	worker int
}
