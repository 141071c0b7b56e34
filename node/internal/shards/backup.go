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
	"github.com/gale/gale/transport/peer"
)

// freezeLimit ends a freeze whose backup has gone away.
const freezeLimit = 5 * time.Second

type freeze struct {
	ID   string `json:"id"`
	Thaw bool   `json:"thaw,omitempty"`
}

const freezeCall = peer.Method[freeze, struct{}]("freeze-state")

func (k *Keeper) spool() string { return filepath.Join(k.Dir, "spool") }

// Spool makes a folder for exported copies, which the caller removes.
func (k *Keeper) Spool() (string, error) {
	if err := os.MkdirAll(k.spool(), 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(k.spool(), "")
}

func (k *Keeper) freezeHere(_ context.Context, in freeze) (struct{}, error) {
	if !in.Thaw {
		k.frozen.Lock()
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if !in.Thaw {
		k.thaws[in.ID] = k.frozen.Unlock
		time.AfterFunc(freezeLimit, func() { _, _ = k.freezeHere(context.Background(), freeze{in.ID, true}) })
	} else if thaw := k.thaws[in.ID]; thaw != nil {
		delete(k.thaws, in.ID)
		thaw()
	}
	return struct{}{}, nil
}

func (k *Keeper) tellAll(ctx context.Context, nodes []string, order freeze) {
	var calls sync.WaitGroup
	for _, node := range nodes {
		calls.Go(func() { _, _ = call(ctx, k, node, freezeCall, k.freezeHere, order) }) // a copy that moves on is found out
	}
	calls.Wait()
}

// Export writes every shard to dir/STORE/SHARD, just as it is in the state that it returns. Commits go on meanwhile:
// nodes only put off applying them, from before the state is taken until each export has its snapshot.
func (k *Keeper) Export(ctx context.Context, dir string) (*fsm.State, error) {
	alive, id := k.Alive(), rand.Text()
	k.tellAll(ctx, alive, freeze{ID: id})
	thaw := sync.OnceFunc(func() { k.tellAll(context.WithoutCancel(ctx), alive, freeze{id, true}) })
	defer thaw()
	state, err := k.Log.Sync(ctx)
	if err != nil {
		return nil, err
	}
	var begun, done sync.WaitGroup
	errs := make(chan error, len(state.Kept)*conf.Shards)
	for name, kept := range state.Kept {
		for index, shard := range kept.Ledger.Shards {
			begun.Add(1)
			done.Go(func() {
				hasBegun := sync.OnceFunc(begun.Done)
				defer hasBegun()
				what, err := export{store.Copy{Store: kept.Store, Shard: index}, kept.Ledger, true}, errUnreachable(state, shard.Holders, nil)
				for _, node := range k.nearestFirst(shard.Holders, alive) {
					if err = k.download(ctx, node, what, func(r io.Reader) error { return spoolCopy(dir, what, r, hasBegun) }); err == nil {
						return
					}
				}
				errs <- fmt.Errorf("back up the state of %q: %w", name, err)
			})
		}
	}
	begun.Wait()
	thaw()
	done.Wait()
	close(errs)
	return state, <-errs
}

func spoolPath(dir string, c store.Copy) string {
	return filepath.Join(dir, c.Store, fmt.Sprint(c.Shard))
}

func spoolCopy(dir string, what export, r io.Reader, begun func()) error {
	var v conf.Version
	if err := binary.Read(r, binary.BigEndian, &v); err != nil {
		return err
	}
	if v != what.Ledger.Shards[what.Shard].Version {
		return errors.New("a node was too slow to hold still; try again")
	}
	begun()
	if err := os.MkdirAll(filepath.Join(dir, what.Store), 0o700); err != nil {
		return err
	}
	f, err := os.Create(spoolPath(dir, what.Copy))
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
func (k *Keeper) Import(dir string, old fsm.Kept, newStore string, register func(conf.Ledger) error) error {
	ledger := old.Ledger
	for index, shard := range old.Ledger.Shards {
		c := store.Copy{Store: newStore, Shard: index}
		defer k.startFetching(c)() // which keeps it from being tidied away
		f, err := os.Open(spoolPath(dir, store.Copy{Store: old.Store, Shard: index}))
		if err != nil {
			return fmt.Errorf("the backup lacks some state: %w", err)
		}
		v, err := k.db.Import(c, f)
		if err = errors.Join(err, f.Close()); err == nil && v != shard.Version {
			err = errors.New("the backup's state does not match its positions")
		}
		if err != nil {
			return err
		}
		ledger = ledger.WithShard(index, conf.Shard{Version: v, Holders: []string{k.Self}})
	}
	ledger.Epochs = nil
	return register(ledger)
}
