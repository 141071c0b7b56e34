package shards

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/store"
	"github.com/gale/gale/transport/rpc"
)

const (
	reconcileInterval = 250 * time.Millisecond
	// A copy is dropped once no ledger has named it for unwantedFor, since this node's view can lag.
	unwantedFor, collectInterval = time.Minute, 10 * time.Second
	// stallLimit gives up a transfer that gets nothing for that long.
	stallLimit = 20 * time.Second
)

type export struct {
	store.Copy
	Ledger conf.Ledger `json:"ledger"`
	// Savepoint, if set, is the id of the one to read in place of the live state.
	Savepoint string `json:"savepoint,omitempty"`
	// Rest, if set, has live state sent at a pace.
	Rest int `json:"rest,omitempty"`
}

const exportCall = rpc.Stream[export]("export-state")

// Reconcile makes this node's copies follow the ledgers, until ctx ends. Fetching and sweeping hold up no commit.
func (m *Manager) Reconcile(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	garbage := collector{Manager: m, unwanted: map[store.Copy]time.Time{}, swept: map[store.Copy]time.Time{}}
	loops.Go(func() { m.every(ctx, reconcileInterval, "fetch", m.fetchAll) })
	loops.Go(func() { m.every(ctx, collectInterval, "tidy", garbage.collect) })
	loops.Go(func() { m.keepSavepoints(ctx) })
	loops.Go(func() { m.watchDamage(ctx) })
	m.every(ctx, reconcileInterval, "apply", m.advanceAll)
}

// watchDamage leaves it to the operator to delete the folder, since some of what it holds may be nowhere else.
func (m *Manager) watchDamage(ctx context.Context) {
	if err := m.db.Scrub(ctx.Done()); err != nil && m.db.Damage() == nil {
		m.Logger.Warn("cannot check state for damage", "error", err)
	}
	for m.db.Damage() == nil {
		select {
		case <-time.After(reconcileInterval):
		case <-ctx.Done():
			return
		}
	}
	m.Fatal(fmt.Errorf("%w: delete %s and start the node again, and its shards are copied from the other nodes; "+
		"if it is the only node, then `gale restore` a backup", m.db.Damage(), m.Dir))
}

func (m *Manager) every(ctx context.Context, period time.Duration, purpose string, step func(context.Context, *fsm.State) error) {
	for last := ""; ; {
		select {
		case <-time.After(period):
		case <-ctx.Done():
			return
		}
		if !m.Log.Current() {
			continue
		}
		state, _ := m.Log.Watch()
		if err := step(ctx, state); err == nil {
			last = ""
		} else if ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			m.Logger.Warn("cannot "+purpose+" state for now", "error", err)
		}
	}
}

func (m *Manager) advanceAll(ctx context.Context, state *fsm.State) (first error) {
	for part := range state.Parts() {
		for index, shard := range part.Ledger.Shards {
			_, err := m.advanceHeld(store.Copy{Store: part.Store, Shard: index}, part.Ledger)
			if errors.Is(err, store.ErrIncomplete) && len(shard.Holders) > 1 {
				err = m.Log.Propose(ctx, fsm.Disown{Store: part.Store, Shard: index, Node: m.Self})
			}
			if first == nil && !errors.Is(err, errFetching) {
				first = err
			}
		}
	}
	return first
}

func (m *Manager) fetchAll(ctx context.Context, state *fsm.State) (first error) {
	for part := range state.Parts() {
		for index, shard := range part.Ledger.Shards {
			if _, joining := shard.Joiners[m.Self]; !joining {
				continue
			}
			if err := m.fetch(ctx, store.Copy{Store: part.Store, Shard: index}); first == nil {
				first = err
			}
		}
	}
	return first
}

// fetch makes a copy whole, if it is not so already, and says so.
func (m *Manager) fetch(ctx context.Context, c store.Copy) error {
	state, err := m.Log.Sync(ctx) // an older view might have a holder clear its copy
	if err != nil {
		return err
	}
	part, _ := state.Part(c.Store)
	ledger := part.Ledger
	shard := ledger.Shards[c.Shard]
	if _, joining := shard.Joiners[m.Self]; !joining {
		return nil
	}
	var v conf.Version
	if err = m.whole(c, func() (err error) { v, err = m.db.Advance(c, ledger); return err }); err != nil || v != shard.Version {
		err = errUnreachable(state, shard.Holders, nil)
		for _, node := range m.nearestFirst(shard.Holders, m.Alive()) {
			if v, err = m.importFrom(ctx, node, export{Copy: c, Ledger: ledger, Rest: restFor(state, shard, m.Alive())}); err == nil {
				break
			}
		}
	}
	if err != nil {
		return err
	}
	return m.Log.Propose(ctx, fsm.Joined{Store: c.Store, Shard: c.Shard, Node: m.Self, Number: v.Number})
}

func (m *Manager) importFrom(ctx context.Context, node string, what export) (v conf.Version, err error) {
	err = m.download(ctx, node, what, func(r io.Reader) error {
		defer m.startFetching(what.Copy)()
		v, err = m.db.Import(what.Copy, r)
		return err
	})
	return v, err
}

func (m *Manager) startFetching(c store.Copy) (done func()) {
	set := func(fetching bool) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.fetching[c] = fetching; !fetching {
			delete(m.fetching, c)
		}
	}
	set(true)
	return func() { set(false) }
}

func (m *Manager) download(ctx context.Context, node string, what export, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(stallLimit, cancel)
	defer stalled.Stop()
	open := m.exportHere
	if node != m.Self {
		open = func(ctx context.Context, in export) (io.ReadCloser, error) {
			return exportCall.Open(ctx, m.Network, node, in)
		}
	}
	body, err := open(ctx, what)
	if err != nil {
		return err
	}
	defer body.Close()
	return read(io.TeeReader(body, postponer{stalled}))
}

type postponer struct{ *time.Timer }

func (p postponer) Write(data []byte) (int, error) {
	p.Reset(stallLimit)
	return len(data), nil
}

func (m *Manager) exportHere(_ context.Context, in export) (io.ReadCloser, error) {
	if in.Savepoint != "" {
		return m.saved.export(in)
	}
	advance := func() error { _, err := m.db.Advance(in.Copy, in.Ledger); return err }
	if err := m.whole(in.Copy, advance); err != nil {
		return nil, err
	}
	r, w := io.Pipe()
	go func() { w.CloseWithError(m.db.Export(in.Copy, in.Ledger, &paced{w, in.Rest, time.Now()})) }()
	return r, nil
}

// collector frees the room of what is no longer wanted.
type collector struct {
	*Manager
	unwanted, swept map[store.Copy]time.Time
}

func (t *collector) collect(ctx context.Context, state *fsm.State) error {
	copies, err := t.db.Copies()
	err = errors.Join(err, t.db.BackgroundError())
	now := time.Now()
	for c := range copies {
		ledger, wanted := t.wants(state, c)
		switch {
		case wanted:
			if delete(t.unwanted, c); now.Sub(t.swept[c]) >= store.SweepPeriod(ledger) && !t.isFetching(c) {
				t.swept[c], err = now, errors.Join(err, t.db.Sweep(c, ledger, now))
			}
		case t.unwanted[c].IsZero():
			t.unwanted[c] = now
		case now.Sub(t.unwanted[c]) >= unwantedFor:
			err = errors.Join(err, t.drop(ctx, c))
		}
	}
	return err
}

func (t *collector) wants(state *fsm.State, c store.Copy) (conf.Ledger, bool) {
	part, kept := state.Part(c.Store)
	ledger := part.Ledger
	shard, written := ledger.Shards[c.Shard]
	_, joining := shard.Joiners[t.Self]
	return ledger, t.isFetching(c) || t.saved.awaitsRewind(state, c.Store) || kept && (!written || joining || slices.Contains(shard.Holders, t.Self))
}

func (t *collector) drop(ctx context.Context, c store.Copy) error {
	state, err := t.Log.Sync(ctx)
	if err != nil {
		return err
	}
	if _, wanted := t.wants(state, c); wanted {
		return nil
	}
	delete(t.unwanted, c)
	delete(t.swept, c)
	return t.db.Drop(c)
}
