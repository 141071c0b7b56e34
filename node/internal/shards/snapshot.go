package shards

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/store"
	"github.com/gale/gale/transport/rpc"
)

// pinning asks a node to keep its copies of a store as they are in a ledger.
type pinning struct {
	ID     string      `json:"id"`
	Store  string      `json:"store"`
	Ledger conf.Ledger `json:"ledger"`
}

type pinnedRead struct {
	ID    string
	Query control.Query
}

func (pinnedRead) Bulky() {}

const (
	// pinCall answers with a byte once the copies are held, and holds them for as long as it lasts. So a caller that dies leaves none behind.
	pinCall        = rpc.Stream[pinning]("pin-state")
	readPinnedCall = rpc.Method[pinnedRead, answers]("read-pinned-state")
)

// pins has this node's snapshots, by the id of their pinning and then by shard.
type pins struct {
	mu   sync.Mutex
	held map[string]map[int]*store.Snapshot
}

// Snapshot returns the cluster's state, and a function that reads a name's managed state as of that, until ctx ends.
// Commits go on meanwhile, and nothing is copied.
func (m *Manager) Snapshot(ctx context.Context, name string) (*fsm.State, func(control.Query) (control.Answer, error), error) {
	state, release, err := m.retain(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer release()
	part, alive := state.StatePart(name), m.Alive()
	in := pinning{rand.Text(), part.Store, part.Ledger}
	var calls sync.WaitGroup
	for _, node := range alive {
		for _, shard := range part.Ledger.Shards {
			if slices.Contains(shard.Holders, node) {
				calls.Go(func() { m.pin(ctx, node, in) })
				break
			}
		}
	}
	calls.Wait()
	var failed sync.Map
	return state, func(q control.Query) (control.Answer, error) {
		shard, written := part.Ledger.Shards[q.Shard]
		if !written {
			return control.Answer{}, nil
		}
		var last error
		for _, node := range m.nearestFirst(shard.Holders, m.Alive()) {
			if _, skip := failed.Load([2]any{node, q.Shard}); skip {
				continue
			}
			var got answers
			if got, last = call(ctx, m, node, readPinnedCall, m.readPinnedHere, pinnedRead{in.ID, q}); last == nil {
				return got.Answers[0], nil
			}
			failed.Store([2]any{node, q.Shard}, true) // so that it is not waited for at each page
		}
		return control.Answer{}, errUnreachable(state, shard.Holders, last)
	}, nil
}

// pin returns once a node holds its copies, or has failed to. A read from it then fails, and goes to another.
func (m *Manager) pin(ctx context.Context, node string, in pinning) {
	held := make(chan struct{})
	isHeld := sync.OnceFunc(func() { close(held) })
	go func() {
		defer isHeld()
		if node == m.Self {
			_ = m.pinHere(ctx, in, signal(isHeld))
		} else if body, err := pinCall.Open(ctx, m.Network, node, in); err == nil {
			defer body.Close()
			_, _ = io.Copy(signal(isHeld), body)
		}
	}()
	waiting, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	select {
	case <-held:
	case <-waiting.Done():
	}
}

// signal is called at each write.
type signal func()

func (s signal) Write(data []byte) (int, error) {
	s()
	return len(data), nil
}

func (m *Manager) pinHere(ctx context.Context, in pinning, w io.Writer) error {
	copies := map[int]*store.Snapshot{}
	for index, shard := range in.Ledger.Shards {
		c := store.Copy{Store: in.Store, Shard: index}
		if !slices.Contains(shard.Holders, m.Self) || m.isFetching(c) {
			continue
		}
		if snapshot, err := m.db.Snapshot(c, in.Ledger); err == nil { // or else another holder is read
			copies[index] = snapshot
		}
	}
	m.pins.mu.Lock()
	m.pins.held[in.ID] = copies
	m.pins.mu.Unlock()
	defer m.pins.release(func(id string) bool { return id == in.ID })
	if _, err := w.Write([]byte{0}); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// readPinnedHere keeps only one shard's changelog in memory, since they are read one after another.
func (m *Manager) readPinnedHere(_ context.Context, in pinnedRead) (answers, error) {
	m.pins.mu.Lock()
	copies := m.pins.held[in.ID]
	m.pins.mu.Unlock()
	if copies[in.Query.Shard] == nil {
		return answers{}, errors.New("it no longer has the commit that is being read; try again")
	}
	for index, snapshot := range copies {
		if index != in.Query.Shard {
			snapshot.Rest()
		}
	}
	answer, err := copies[in.Query.Shard].Read(in.Query)
	return answers{Answers: []control.Answer{answer}}, err
}

func (p *pins) release(which func(id string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, copies := range p.held {
		if !which(id) {
			continue
		}
		for _, snapshot := range copies {
			_ = snapshot.Close() // a read has had the same error
		}
		delete(p.held, id)
	}
}
