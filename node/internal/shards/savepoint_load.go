package shards

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/store"
	"github.com/gale/gale/transport/rpc"
)

// reservedFor is how long a node keeps a store for a rewind of which it has heard no more.
const reservedFor = time.Minute

// loading asks a node to keep a store for a rewind, and to put some shards of a savepoint in it.
type loading struct {
	Savepoint string `json:"savepoint"`
	Store     string `json:"store"`
	Shards    []int  `json:"shards,omitempty"`
}

const loadCall = rpc.Method[loading, struct{}]("load-savepoint")

// Load copies a savepoint's state into a new store, on the nodes that should hold that, and returns them by shard.
// They keep it until ctx ends, and from then on if a run or a ledger names it.
func (m *Manager) Load(ctx context.Context, state *fsm.State, p fsm.Savepoint, newStore string) (map[int][]string, error) {
	parts, wanted := map[string][]int{}, spreadOf(state, fsm.Part{Name: p.Name, Store: newStore}, usable(state, m.Alive())).fresh()
	for index := range p.Ledger.Shards {
		for _, node := range wanted[index] {
			parts[node] = append(parts[node], index)
		}
	}
	go func() {
		for ctx.Err() == nil {
			callEach(ctx, m, slices.Collect(maps.Keys(parts)), loadCall, m.loadHere, loading{Store: newStore})
			select {
			case <-ctx.Done():
			case <-time.After(reservedFor / 3):
			}
		}
	}()
	var calls sync.WaitGroup
	var mu sync.Mutex
	var errs []error
	holders := map[int][]string{}
	for node, shards := range parts {
		calls.Go(func() {
			_, err := callPatiently(ctx, m, node, loadCall, m.loadHere, loading{p.ID, newStore, shards})
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				errs = append(errs, fmt.Errorf("node %s: %w", node, err))
				return
			}
			for _, index := range shards {
				holders[index] = append(holders[index], node)
			}
		})
	}
	calls.Wait()
	if len(holders) < len(p.Ledger.Shards) {
		return nil, fmt.Errorf("the savepoint's state could not be copied: %w", errors.Join(errs...))
	}
	return holders, nil
}

func (m *Manager) loadHere(ctx context.Context, in loading) (none struct{}, _ error) {
	m.saved.reserve(in.Store)
	if len(in.Shards) == 0 {
		return none, nil
	}
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return none, err
	}
	p, known := state.Savepoint(in.Savepoint)
	if !known {
		return none, errors.New("the savepoint has been deleted or has expired")
	}
	for _, index := range in.Shards {
		if err := m.copySaved(ctx, p, index, m.db, in.Store); err != nil {
			return none, err
		}
	}
	return none, nil
}

// copySaved imports a shard of a savepoint from any of its holders.
func (m *Manager) copySaved(ctx context.Context, p fsm.Savepoint, index int, to *store.DB, as string) error {
	shard, what := p.Ledger.Shards[index], export{Copy: store.Copy{Store: p.Store, Shard: index}, Ledger: p.Ledger, Savepoint: p.ID}
	err := errors.New("no live node has it")
	for _, node := range m.nearestFirst(shard.Holders, m.Alive()) {
		err = m.download(ctx, node, what, func(r io.Reader) error {
			v, err := to.Import(store.Copy{Store: as, Shard: index}, io.TeeReader(r, roomGuard{m}))
			if err == nil && v != shard.Version {
				err = errors.New("it is of another commit")
			}
			return err
		})
		if err == nil {
			return nil
		}
	}
	return fmt.Errorf("copy shard %d of savepoint %q: %v", index, p.Label, err) //nolint:errorlint // damage there is none here
}

func (s *savepoints) reserve(store string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.reserved, func(_ string, until time.Time) bool { return time.Now().After(until) })
	s.reserved[store] = time.Now().Add(reservedFor)
}

// awaitsRewind reports whether a store that no ledger names is about to be named by one.
func (s *savepoints) awaitsRewind(state *fsm.State, store string) bool {
	if _, named := state.Part(store); named {
		return false
	}
	for _, run := range state.Runs {
		if run.Rewind != nil && run.Rewind.To == store {
			return true
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.reserved[store])
}
