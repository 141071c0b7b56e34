package shards

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/store"
	"github.com/gale/gale/transport/rpc"
)

const (
	// stepLimit bounds each of a node's two steps in taking a savepoint.
	stepLimit = 20 * time.Second
	// takeLimit is when a node gives up a savepoint that is still unfinished.
	takeLimit = 4 * stepLimit
	// maxRecorded bounds the bytes of changes that a node holds in memory for a savepoint.
	maxRecorded = 256 << 20
)

// taking is a savepoint between this node's checkpoint and the choice of its commit.
type taking struct {
	store string
	// whole holds the shards of which the checkpoint has every commit, or which had none.
	whole []int
	// stages are all that this node has staged since before the checkpoint, unless size has passed maxRecorded.
	stages []control.Stage
	size   int
}

type begun struct {
	ID    string `json:"id"`
	Store string `json:"store"`
}

const (
	beginCall  = rpc.Method[begun, struct{}]("begin-savepoint")
	finishCall = rpc.Method[begun, []int]("finish-savepoint")
)

// Save takes a savepoint, and pauses nothing. Each node makes a checkpoint of its copies, and records what it stages from then on.
// The log then chooses the commit, which no checkpoint can have passed, and each node adds its record to its checkpoint.
func (m *Manager) Save(ctx context.Context, command fsm.BeginSavepoint) (err error) {
	in := begun{command.ID, command.Store}
	ready, failures := callEach(ctx, m, m.Alive(), beginCall, m.beginHere, in)
	for node, err := range failures {
		// Any other answer may be from a gale with no savepoints, which the command would stop.
		if answer, answered := errors.AsType[rpc.Error](err); answered && answer.Code != checkpointCode {
			return fmt.Errorf("node %s is still starting, or has a gale that is too old for savepoints: %w", node, err)
		}
	}
	command.Time = time.Now().UTC()
	if err := m.Log.Propose(ctx, command); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = m.Log.Propose(context.WithoutCancel(ctx), fsm.DeleteSavepoint{ID: command.ID}) // or else it expires
		}
	}()
	state, _ := m.Log.Watch()
	p, _ := state.Savepoint(command.ID)
	held, unfinished := callEach(ctx, m, slices.Collect(maps.Keys(ready)), finishCall, m.finishHere, in)
	maps.Copy(failures, unfinished)
	holders := map[int][]string{}
	for _, node := range slices.Sorted(maps.Keys(held)) {
		for _, index := range held[node] {
			holders[index] = append(holders[index], node)
		}
	}
	for index, shard := range p.Ledger.Shards {
		if len(holders[index]) == 0 {
			return errUnsaved(shard.Holders, failures)
		}
	}
	return m.Log.Propose(ctx, fsm.FinishSavepoint{ID: command.ID, Holders: holders})
}

func errUnsaved(holders []string, failures map[string]error) error {
	var errs []error
	for _, node := range holders {
		errs = append(errs, fmt.Errorf("node %s: %w", node, cmp.Or(failures[node], errors.New("it is dead, or has no whole copy"))))
	}
	return fmt.Errorf("no node could keep some of the state: %w", errors.Join(errs...))
}

// callEach makes a call on some nodes at once, and returns by node the answers and the failures.
func callEach[In, Out any](ctx context.Context, m *Manager, nodes []string, method rpc.Method[In, Out],
	here func(context.Context, In) (Out, error), in In,
) (map[string]Out, map[string]error) {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	answers, failures := map[string]Out{}, map[string]error{}
	var calls sync.WaitGroup
	var mu sync.Mutex
	for _, node := range nodes {
		calls.Go(func() {
			out, err := callPatiently(ctx, m, node, method, here, in)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures[node] = err
			} else {
				answers[node] = out
			}
		})
	}
	calls.Wait()
	return answers, failures
}

// checkpointCode marks a node's failure to make its checkpoint.
const checkpointCode = "checkpoint"

func (m *Manager) beginHere(_ context.Context, in begun) (none struct{}, _ error) {
	t := &taking{store: in.Store}
	m.saved.setTaking(in.ID, t)
	time.AfterFunc(takeLimit, func() { m.saved.setTaking(in.ID, nil) })
	whole, err := m.checkpoint(in)
	if err != nil {
		m.saved.setTaking(in.ID, nil)
		return none, rpc.Error{Code: checkpointCode, Err: err}
	}
	m.saved.mu.Lock()
	defer m.saved.mu.Unlock()
	t.whole = whole
	return none, nil
}

func (m *Manager) checkpoint(in begun) (whole []int, _ error) {
	state, _ := m.Log.Watch()
	if trouble := state.Nodes[m.Self].Trouble; trouble != "" {
		return nil, errors.New(trouble)
	}
	part, _ := state.Part(in.Store)
	ledger := part.Ledger
	for index := range conf.Shards {
		shard, written := ledger.Shards[index]
		if _, err := m.advanceHeld(store.Copy{Store: in.Store, Shard: index}, ledger); !written || err == nil && slices.Contains(shard.Holders, m.Self) {
			whole = append(whole, index)
		}
	}
	copies, err := m.db.Copies()
	for c := range copies {
		if c.Store == in.Store {
			return whole, m.db.Checkpoint(in.Store, m.saved.path(in.ID))
		}
	}
	return whole, err
}

// finishHere returns the shards that this node now has as they were at the savepoint's commit.
func (m *Manager) finishHere(ctx context.Context, in begun) (held []int, _ error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return nil, err
	}
	t, err := m.saved.stopRecording(in.ID)
	if err != nil {
		return nil, err
	}
	defer m.saved.setTaking(in.ID, nil)
	p, _ := state.Savepoint(in.ID)
	held = slices.DeleteFunc(t.whole, func(index int) bool { return !slices.Contains(p.Ledger.Shards[index].Holders, m.Self) })
	if len(held) == 0 {
		return nil, nil
	}
	return held, m.saved.use(in.ID, func(db *store.DB) error {
		for _, stage := range t.stages {
			if stage.Number > p.Ledger.Number {
				continue
			}
			if err := db.Stage(in.Store, stage); err != nil {
				return err
			}
		}
		for _, index := range held {
			if v, err := db.Advance(store.Copy{Store: in.Store, Shard: index}, p.Ledger); err != nil {
				return err
			} else if v != p.Ledger.Shards[index].Version {
				return errors.New("its copy has commits that the cluster lost in `gale recover`")
			}
		}
		return nil
	})
}

func (s *savepoints) setTaking(id string, t *taking) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taking[id] = t; t == nil {
		delete(s.taking, id)
	}
}

// record must follow the write of a stage and come before its answer. Then each stage of a commit is in the checkpoint or the record.
func (s *savepoints) record(in staging) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.taking {
		if t.store != in.Store || t.size > maxRecorded {
			continue
		}
		stage := in.Stage
		stage.Changes = map[int]control.Entries{}
		for index, entries := range in.Stage.Changes {
			stage.Changes[index], t.size = bytes.Clone(entries), t.size+len(entries)
		}
		t.stages = append(t.stages, stage)
	}
}

func (s *savepoints) stopRecording(id string) (taking, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.taking[id]
	if t == nil {
		return taking{}, errors.New("it has restarted, or has waited too long")
	}
	s.taking[id] = new(taking) // which still keeps the folder
	if t.size > maxRecorded {
		return taking{}, fmt.Errorf("more than %d MiB changed while it was being taken", maxRecorded>>20)
	}
	return *t, nil
}
