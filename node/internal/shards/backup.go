package shards

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/store"
	"github.com/gale/gale/transport/rpc"
)

// retainLimit releases what was retained for a backup that has gone away.
const retainLimit = 30 * time.Second

type retention struct {
	ID      string `json:"id"`
	Release bool   `json:"release,omitempty"`
}

const retainCall = rpc.Method[retention, struct{}]("retain-state")

func (m *Manager) spool() string { return filepath.Join(m.Dir, "spool") }

// Spool makes a folder for exported copies, which the caller removes.
func (m *Manager) Spool() (string, error) {
	if err := os.MkdirAll(m.spool(), 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(m.spool(), "")
}

func (m *Manager) retainHere(_ context.Context, in retention) (struct{}, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch release := m.releases[in.ID]; {
	case in.Release && release != nil:
		delete(m.releases, in.ID)
		release()
	case !in.Release && release == nil:
		m.releases[in.ID] = m.db.Retain()
		time.AfterFunc(retainLimit, func() { m.tellAll(context.Background(), []string{m.Self}, retention{in.ID, true}) })
	}
	return struct{}{}, nil
}

func (m *Manager) tellAll(ctx context.Context, nodes []string, order retention) {
	var calls sync.WaitGroup
	for _, node := range nodes {
		calls.Go(func() { _, _ = call(ctx, m, node, retainCall, m.retainHere, order) }) // a copy that moves on is found out
	}
	calls.Wait()
}

// retain returns a state whose versions all live nodes can still read, until release is called.
func (m *Manager) retain(ctx context.Context) (_ *fsm.State, release func(), _ error) {
	alive, id := m.Alive(), rand.Text()
	m.tellAll(ctx, alive, retention{ID: id})
	release = sync.OnceFunc(func() { m.tellAll(context.WithoutCancel(ctx), alive, retention{id, true}) })
	state, err := m.Log.Sync(ctx)
	if err != nil {
		release()
	}
	return state, release, err
}

// Export writes every shard, or with only those of that name, to its SpoolPath, just as it is in the state that it returns. Commits and reads go on meanwhile:
// nodes retain their copies' versions, from before the state is taken until each export has begun.
func (m *Manager) Export(ctx context.Context, dir, only string) (*fsm.State, error) {
	state, release, err := m.retain(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	state = state.ForBackup(only)
	var begun, done sync.WaitGroup
	errs := make(chan error, 2*len(state.Kept)*conf.Shards)
	for part := range state.Parts() {
		for index, shard := range part.Ledger.Shards {
			begun.Add(1)
			done.Go(func() {
				hasBegun := sync.OnceFunc(begun.Done)
				defer hasBegun()
				what, err := export{Copy: store.Copy{Store: part.Store, Shard: index}, Ledger: part.Ledger}, errUnreachable(state, shard.Holders, nil)
				for _, node := range m.nearestFirst(shard.Holders, m.Alive()) {
					if err = m.download(ctx, node, what, func(r io.Reader) error { return spoolCopy(dir, what, r, hasBegun) }); err == nil {
						return
					}
				}
				errs <- fmt.Errorf("back up the state of %q: %w", part.Name, err)
			})
		}
	}
	begun.Wait()
	release()
	done.Wait()
	close(errs)
	return state, <-errs
}

// SpoolPath is where Export puts a copy.
func SpoolPath(dir string, c store.Copy) string {
	return filepath.Join(dir, c.Store, fmt.Sprint(c.Shard))
}

func spoolCopy(dir string, what export, r io.Reader, begun func()) error {
	var v conf.Version
	if err := binary.Read(r, binary.BigEndian, &v); err != nil {
		return err
	}
	if v != what.Ledger.Shards[what.Shard].Version {
		return errors.New("a node no longer has the version that the backup is of; try again")
	}
	begun()
	if err := os.MkdirAll(filepath.Join(dir, what.Store), 0o700); err != nil {
		return err
	}
	f, err := os.Create(SpoolPath(dir, what.Copy))
	if err != nil {
		return err
	}
	if err = binary.Write(f, binary.BigEndian, v); err == nil {
		_, err = io.Copy(f, r)
	}
	return errors.Join(err, f.Close())
}

// Import takes what Export wrote of a topology into a new store on this node, and has register name it with its ledger.
// The leader then spreads it.
func (m *Manager) Import(dir string, old fsm.Kept, newStore string, register func(conf.Ledger) error) error {
	ledger := old.Ledger
	for index, shard := range old.Ledger.Shards {
		c := store.Copy{Store: newStore, Shard: index}
		defer m.startFetching(c)() // which keeps it from being collected
		f, err := os.Open(SpoolPath(dir, store.Copy{Store: old.Store, Shard: index}))
		if err != nil {
			return fmt.Errorf("the backup lacks some state: %w", err)
		}
		v, err := m.db.Import(c, f)
		if err = errors.Join(err, f.Close()); err == nil && v != shard.Version {
			err = errors.New("the backup's state does not match its positions")
		}
		if err != nil {
			return err
		}
		ledger = ledger.WithShard(index, conf.Shard{Version: v, Holders: []string{m.Self}})
	}
	ledger.Epochs = nil
	return register(ledger)
}
