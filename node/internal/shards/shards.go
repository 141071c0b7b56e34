// Package shards keeps each topology's managed state and rejected tuples on several nodes' disks.
//
// The ledger in Raft says which nodes hold each shard. A transaction's changes are staged on those, and its commit
// drops any that missed them. The leader then has another node join, which gets new changes while it fetches the old.
// A Writer does the same for changes that belong to no transaction.
package shards

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/store"
	"github.com/gale/gale/transport/peer"
	"github.com/gale/gale/transport/rpc"
)

// callLimit bounds a stage or a read on one node. It is less than what a worker waits, so that another can still be tried.
const callLimit = 6 * time.Second

// alivePoll is how often a call that is under way looks whether its node is still alive.
const alivePoll = 50 * time.Millisecond

// Log is the replicated state.
type Log interface {
	Watch() (*fsm.State, <-chan struct{})
	Current() bool
	Leader() string
	Sync(context.Context) (*fsm.State, error)
	Await(context.Context, func(*fsm.State) bool) (*fsm.State, error)
	Propose(context.Context, fsm.Command) error
}

// Options is what a Manager needs.
type Options struct {
	Dir, Self string
	// Memory is the node's, in bytes.
	Memory  int
	Log     Log
	Network *peer.Network
	// Alive lists the live nodes, with this one.
	Alive  func() []string
	Logger *slog.Logger
	// Fatal is told when the folder is damaged. The node must stop.
	Fatal func(error)
}

// Manager holds this node's copies of shards, and reaches those of other nodes.
type Manager struct {
	Options
	db      *store.DB
	saved   *savepoints
	storage *Writer[storageWrite]
	pins    pins

	mu sync.Mutex
	// fetching holds the copies that are being imported, and releases ends what each backup retains, by its id.
	fetching map[store.Copy]bool
	releases map[string]func()
}

type staging struct {
	Store string
	Stage control.Stage
}

type reading struct {
	Store   string          `json:"store"`
	Ledger  conf.Ledger     `json:"ledger"`
	Queries []control.Query `json:"queries"`
	// Page, unless 0, ends the answers once they have that many bytes together.
	Page int `json:"page,omitempty"`
}

type answers struct {
	Answers []control.Answer
	// Number is the last transaction that any of the copies has.
	Number uint64
	// Unfinished means that the page ended within the last of the answers.
	Unfinished bool
}

func (staging) Bulky() {}
func (answers) Bulky() {}

const (
	stageCall = rpc.Method[staging, struct{}]("stage-state")
	// A daemon that does not know deleted ranges would store one as a key. It lacks this call, and so stops being a holder.
	stageRangesCall = rpc.Method[staging, struct{}]("stage-state-with-ranges")
	readCall        = rpc.Method[reading, answers]("read-state")
)

// Open starts to serve the folder.
func Open(options Options) (*Manager, error) {
	m := &Manager{Options: options, db: store.New(filepath.Join(options.Dir, "db"), true), fetching: map[store.Copy]bool{}, releases: map[string]func(){}}
	m.db.FitMemory(options.Memory)
	stageCall.Handle(m.Network, m.stageHere)
	stageRangesCall.Handle(m.Network, m.stageHere)
	readCall.Handle(m.Network, m.readHere)
	exportCall.Handle(m.Network, m.exportHere)
	retainCall.Handle(m.Network, m.retainHere)
	canWriteCall.Handle(m.Network, canWrite)
	m.storage = NewWriter(m, "write-storage", planStorage)
	m.pins.held = map[string]map[int]*store.Snapshot{}
	pinCall.HandleWriting(m.Network, m.pinHere)
	readPinnedCall.Handle(m.Network, m.readPinnedHere)
	m.serveSavepoints()
	return m, os.RemoveAll(m.spool())
}

// Close waits for the calls under way.
func (m *Manager) Close() error {
	m.pins.release(func(string) bool { return true })
	return m.db.Close()
}

// call makes a call on a node, which may be this one. It gives up as soon as gossip does.
func call[In, Out any](ctx context.Context, m *Manager, node string, method rpc.Method[In, Out], here func(context.Context, In) (Out, error), in In) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	watch := time.AfterFunc(alivePoll, func() {
		defer cancel()
		for ctx.Err() == nil && (node == m.Self || slices.Contains(m.Alive(), node)) {
			time.Sleep(alivePoll)
		}
	})
	defer watch.Stop()
	return callPatiently(ctx, m, node, method, here, in)
}

// callPatiently is call with no limit but that of ctx.
func callPatiently[In, Out any](ctx context.Context, m *Manager, node string, method rpc.Method[In, Out], here func(context.Context, In) (Out, error), in In) (Out, error) {
	if node == m.Self {
		return here(ctx, in)
	}
	return method.Call(ctx, m.Network, node, in)
}

// Stage syncs changes on the live nodes that hold or are joining their shards. It fails unless each shard's are on a holder.
func (m *Manager) Stage(ctx context.Context, state *fsm.State, kept fsm.Kept, stage control.Stage) (conf.Receipt, error) {
	part, _ := state.Part(kept.Store)
	return m.stage(ctx, state, part, stage)
}

func (m *Manager) stage(ctx context.Context, state *fsm.State, part fsm.Part, stage control.Stage) (conf.Receipt, error) {
	alive, parts, holders := m.Alive(), map[string]map[int]control.Entries{}, map[int][]string{}
	first := sync.OnceValue(func() map[int][]string { return spreadOf(state, part, usable(state, alive)).fresh() })
	for index, entries := range stage.Changes {
		shard, written := part.Ledger.Shards[index]
		if !written {
			shard.Holders = first()[index]
		}
		holders[index] = shard.Holders
		for _, node := range slices.AppendSeq(slices.Clone(shard.Holders), maps.Keys(shard.Joiners)) {
			if !slices.Contains(alive, node) {
				continue
			}
			if parts[node] == nil {
				parts[node] = map[int]control.Entries{}
			}
			parts[node][index] = entries
		}
	}
	var calls sync.WaitGroup
	var mu sync.Mutex
	var errs []error
	receipt := conf.Receipt{}
	for node, changes := range parts {
		calls.Go(func() {
			in := staging{part.Store, stage}
			in.Stage.Changes = changes
			_, err := call(ctx, m, node, stageCallFor(changes), m.stageHere, in)
			mu.Lock()
			defer mu.Unlock()
			for index := range changes {
				if err == nil {
					receipt.Sign(index, node)
				}
			}
			errs = append(errs, err)
		})
	}
	calls.Wait()
	for index, nodes := range holders {
		if !slices.ContainsFunc(nodes, func(node string) bool { return slices.Contains(receipt[index].Nodes, node) }) {
			return nil, errUnreachable(state, nodes, errors.Join(errs...))
		}
	}
	return receipt, nil
}

func stageCallFor(changes map[int]control.Entries) rpc.Method[staging, struct{}] {
	for _, entries := range changes {
		for key, value := range entries.All() {
			if _, _, is := control.DeletedRange(key, value); is {
				return stageRangesCall
			}
		}
	}
	return stageCall
}

func errUnreachable(state *fsm.State, holders []string, cause error) error {
	where := "node " + strings.Join(holders, " and node ")
	if !slices.ContainsFunc(holders, func(node string) bool { return !state.Removed[node] }) || len(holders) == 1 && isIncomplete(cause) {
		return fmt.Errorf("every copy of some of the state is gone (it was on %s); `gale restore` a backup, or `gale kill` and `gale submit --fresh`", where)
	}
	return fmt.Errorf("some of the state is only on %s, and nothing goes on until it can be had from there: %w", where, cmp.Or(cause, errors.New("not alive")))
}

// stageHere first applies what has committed, which holds a topology to the pace of the disk.
func (m *Manager) stageHere(_ context.Context, in staging) (struct{}, error) {
	state, _ := m.Log.Watch()
	if part, ok := state.Part(in.Store); ok {
		for index := range in.Stage.Changes {
			_, _ = m.advanceHeld(store.Copy{Store: in.Store, Shard: index}, part.Ledger) // Reconcile deals with a bad copy
		}
	}
	defer m.saved.record(in)
	return struct{}{}, m.db.Stage(in.Store, in.Stage)
}

// advanceHeld advances a copy if the ledger names this node as its holder.
func (m *Manager) advanceHeld(c store.Copy, ledger conf.Ledger) (v conf.Version, err error) {
	if !slices.Contains(ledger.Shards[c.Shard].Holders, m.Self) {
		return v, nil
	}
	err = m.whole(c, func() error {
		v, err = m.db.Advance(c, ledger)
		return err
	})
	return v, err
}

var errFetching = errors.New("the copy is being fetched anew")

// whole makes a call that may advance a copy.
func (m *Manager) whole(c store.Copy, call func() error) error {
	if m.isFetching(c) {
		return errFetching
	}
	return call()
}

func (m *Manager) isFetching(c store.Copy) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fetching[c]
}

// Read answers queries from copies that are at least as far on as a topology's ledger in a state.
func (m *Manager) Read(ctx context.Context, state *fsm.State, name string, queries []control.Query) ([]control.Answer, error) {
	return m.ReadPart(ctx, state, state.StatePart(name), queries)
}

// ReadPart is Read for any part of a state.
func (m *Manager) ReadPart(ctx context.Context, state *fsm.State, part fsm.Part, queries []control.Query) ([]control.Answer, error) {
	alive := m.Alive()
	// Queries with the same holders go together.
	groups := map[string][]int{}
	for i, q := range queries {
		if shard, written := part.Ledger.Shards[q.Shard]; written {
			key := strings.Join(m.nearestFirst(shard.Holders, alive), " ")
			groups[key] = append(groups[key], i)
		}
	}
	all, errs := make([]control.Answer, len(queries)), make(chan error, len(groups))
	for _, indexes := range groups {
		go func() {
			in := reading{Store: part.Store, Ledger: conf.Ledger{Epochs: part.Ledger.Epochs, Shards: map[int]conf.Shard{}}}
			for _, i := range indexes {
				in.Queries, in.Ledger.Shards[queries[i].Shard] = append(in.Queries, queries[i]), part.Ledger.Shards[queries[i].Shard]
			}
			got, err := m.readAny(ctx, state, part, alive, in)
			for n, answer := range got {
				all[indexes[n]] = answer
			}
			errs <- err
		}()
	}
	var err error
	for range groups {
		err = cmp.Or(err, <-errs)
	}
	return all, err
}

// nearestFirst returns the holders that are alive, with this node first.
func (m *Manager) nearestFirst(holders, alive []string) (nodes []string) {
	for _, node := range holders {
		if node == m.Self {
			nodes = slices.Insert(nodes, 0, node)
		} else if slices.Contains(alive, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (m *Manager) readAny(ctx context.Context, state *fsm.State, part fsm.Part, alive []string, in reading) ([]control.Answer, error) {
	holders := in.Ledger.Shards[in.Queries[0].Shard].Holders
	var last error
	for _, node := range m.nearestFirst(holders, alive) {
		got, err := readInPages(in, readPage, func(in reading) (answers, error) { return call(ctx, m, node, readCall, m.readHere, in) })
		if err == nil && got.Number > part.Ledger.Number {
			err = m.checkCommitted(ctx, part.Store, got.Number)
		}
		if last = err; err == nil {
			return got.Answers, nil
		}
	}
	return nil, errUnreachable(state, holders, last)
}

// checkCommitted refuses a copy that has a commit which the cluster has forgotten. Its positions would not match.
func (m *Manager) checkCommitted(ctx context.Context, store string, number uint64) error {
	has := func(state *fsm.State) bool {
		part, kept := state.Part(store)
		return !kept || part.Ledger.Number >= number
	}
	state, _ := m.Log.Watch()
	if has(state) {
		return nil
	}
	state, err := m.Log.Sync(ctx)
	if err == nil && !has(state) {
		err = errors.New("its copy has commits that the cluster lost in `gale recover`")
	}
	return err
}

func (m *Manager) readHere(_ context.Context, in reading) (answers, error) {
	out, err := answerPage(in, func(q control.Query) (answer control.Answer, v conf.Version, err error) {
		err = m.whole(store.Copy{Store: in.Store, Shard: q.Shard}, func() error {
			answer, v, err = m.db.Read(in.Store, in.Ledger, q)
			return err
		})
		return answer, v, err
	})
	if errors.Is(err, store.ErrIncomplete) {
		err = rpc.Error{Code: incompleteCode, Err: err}
	}
	return out, err
}

// incompleteCode is how store.ErrIncomplete crosses between nodes.
const incompleteCode = "incomplete"

func isIncomplete(err error) bool {
	coded, _ := errors.AsType[rpc.Error](err)
	return coded.Code == incompleteCode
}
