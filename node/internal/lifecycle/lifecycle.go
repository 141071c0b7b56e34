// Package lifecycle carries out an operator's commands: apply, submit, swap, rollback, rebalance, kill, get, set, resend, savepoint, rewind, backup, restore, and those on nodes.
// It checks each against the cluster's state, proposes it, and waits for the outcome. It knows nothing of HTTP.
package lifecycle

import (
	"context"
	"io"
	"iter"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/scheduler"
	"github.com/gale/gale/transport"
)

// Blobs stores code.
type Blobs interface {
	Put(hash string, content io.Reader) error
	Fetch(ctx context.Context, hash string) (path string, err error)
	Replicate(ctx context.Context, hash, self string, voters []string) error
}

// Rejected stores the tuples that were set aside.
type Rejected interface {
	// AwaitMigration says which of some nodes still have tuples in the files of an earlier gale.
	AwaitMigration(ctx context.Context, nodes []string) []error
	List(ctx context.Context, at fsm.Rejections) ([]rejects.Summary, error)
	Read(ctx context.Context, at fsm.Rejections, listed []rejects.Summary) iter.Seq2[[]rejects.Record, error]
	Exported(spool string, at fsm.Rejections) ([]rejects.Record, error)
	Restore(ctx context.Context, kept fsm.Kept, tuples []rejects.Record) error
	Discard(ctx context.Context, kept fsm.Kept, ids []string) error
	NoteResent(ctx context.Context, kept fsm.Kept, ids []string) error
	NoteRejectedAgain(ctx context.Context, kept fsm.Kept, ids []string) error
	RaiseLimit(ctx context.Context, kept fsm.Kept) error
	LowerLimit(ctx context.Context, kept fsm.Kept) error
}

// Planner says how Nimbus sees the cluster.
type Planner interface {
	Nodes(*fsm.State) []scheduler.Node
	Advice(*fsm.State, fsm.Run) string
	AwaitsRenewal(*fsm.State, fsm.Run) bool
}

// Shards is the way to managed state.
type Shards interface {
	Read(ctx context.Context, state *fsm.State, name string, queries []control.Query) ([]control.Answer, error)
	Snapshot(ctx context.Context, name string) (_ *fsm.State, read func(control.Query) (control.Answer, error), _ error)
	ReliantOn(state *fsm.State, node string) (topology string)
	Spool() (dir string, _ error)
	Export(ctx context.Context, dir, only string) (*fsm.State, error)
	Import(dir string, old fsm.Kept, newStore string, register func(conf.Ledger) error) error
	Save(ctx context.Context, command fsm.BeginSavepoint) error
	Load(ctx context.Context, state *fsm.State, p fsm.Savepoint, newStore string) (holders map[int][]string, _ error)
}

// Manager acts on the cluster from one node.
type Manager struct {
	// Node is this node's id.
	Node  string
	Keys  func() *transport.Keyring
	Log   *consensus.Log
	Blobs Blobs
	// Alive lists the live nodes.
	Alive   func() []string
	Address transport.Directory
	Gather  func(context.Context) stats.Figures
	// GatherOf asks only the nodes of some runs, and only about those.
	GatherOf func(context.Context, ...fsm.Run) stats.Figures
	// Recent returns a run's rates, and whether all its nodes have answered.
	Recent   func(*fsm.State, fsm.Run) (stats.Recent, bool)
	Rejected Rejected
	Shards   Shards
	Planner  Planner
	// DescribeFile returns what this node makes of a topology file in an archive.
	DescribeFile func(ctx context.Context, code fsm.Code, args []string, source *conf.Source) (conf.Topology, error)
	// Release has some components of a version give up what they hold on servers.
	Release func(ctx context.Context, code fsm.Code, version fsm.Secrets, components []string) error
	// LeaseResend gives a run's workers on a node tuples to resend, until ctx ends or the node is lost.
	LeaseResend func(ctx context.Context, node, run string, tuples []rejects.Record)
}

// Running returns the current state, and the run that has a name.
func (m *Manager) Running(ctx context.Context, name string) (*fsm.State, fsm.Run, error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return nil, fsm.Run{}, err
	}
	run, running := state.Named(name)
	if !running {
		return nil, run, NotRunning(state, name)
	}
	return state, run, nil
}

// NotRunning is the error for a name that no run has.
func NotRunning(state *fsm.State, name string) error {
	var names []string
	for _, run := range state.Runs {
		names = append(names, run.Topology.Name)
	}
	slices.Sort(names)
	advice := "`gale submit` starts one"
	if _, kept := state.Kept[name]; kept {
		advice = "`gale submit` resumes it"
	} else if len(names) > 0 {
		advice = conf.Suggest(name, names)
	}
	return failure(NotFound, "no topology named %q is running; %s", name, advice)
}

// keptUnder returns what is kept under a name, which need not be running.
func keptUnder(state *fsm.State, name string) (fsm.Kept, error) {
	kept, ok := state.Kept[name]
	if !ok {
		return kept, failure(NotFound, "there is no topology %q; `gale list` shows those that run", name)
	}
	return kept, nil
}
