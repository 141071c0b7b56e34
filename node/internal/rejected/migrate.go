package rejected

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/transport/rpc"
)

const (
	migrateInterval = time.Second
	// migrateLimit is how long a command waits for a node's migration.
	migrateLimit = 30 * time.Second
)

// migrateCall returns once a node has no journal left.
const migrateCall = rpc.Method[struct{}, struct{}]("migrate-rejected")

// Migrate moves this node's journals into the shards, and then learns which other nodes have, so that no command need ask. It ends with ctx.
func (s *Store) Migrate(ctx context.Context) {
	for told := ""; ; {
		if _, err := s.migrateHere(ctx, struct{}{}); err == nil {
			s.AwaitMigration(ctx, s.shards.Alive())
		} else if ctx.Err() == nil && err.Error() != told {
			told = err.Error()
			s.shards.Logger.Warn("cannot migrate rejected tuples for now", "error", err)
		}
		select {
		case <-time.After(migrateInterval):
		case <-ctx.Done():
			return
		}
	}
}

// AwaitMigration waits until some nodes have no journal left, and returns an error for each that may.
func (s *Store) AwaitMigration(ctx context.Context, nodes []string) []error {
	ctx, cancel := context.WithTimeout(ctx, migrateLimit)
	defer cancel()
	errs := make([]error, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		if _, known := s.migrated.Load(node); known {
			continue
		}
		calls.Go(func() {
			var err error
			if node == s.shards.Self {
				_, err = s.migrateHere(ctx, struct{}{})
			} else {
				_, err = migrateCall.Call(ctx, s.shards.Network, node, struct{}{})
			}
			if err == nil {
				s.migrated.Store(node, true)
			} else {
				errs[i] = fmt.Errorf("node %s may have rejected tuples of an earlier gale, which cannot be read until every daemon is upgraded and running: %w", node, err)
			}
		})
	}
	calls.Wait()
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

// migrateHere removes a journal only once all of it has committed, so after a crash it is simply read again.
func (s *Store) migrateHere(ctx context.Context, _ struct{}) (none struct{}, _ error) {
	s.migrating.Lock()
	defer s.migrating.Unlock()
	if _, err := os.Stat(s.journals); errors.Is(err, fs.ErrNotExist) {
		return none, nil
	}
	state, err := s.shards.Log.Sync(ctx)
	if err != nil {
		return none, err
	}
	for name, kept := range state.Kept {
		if err := s.migrateJournal(ctx, kept); err != nil {
			return none, fmt.Errorf("migrate those of %q: %w", name, err)
		}
	}
	return none, os.RemoveAll(s.journals) // what is left had been purged
}

func (s *Store) migrateJournal(ctx context.Context, kept fsm.Kept) error {
	path := filepath.Join(s.journals, kept.RejectStore())
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	damaged, err := editsOf(file, func(e edit) error { return s.write(ctx, kept, e) })
	if err != nil {
		return err
	}
	if damaged > 0 {
		s.shards.Logger.Warn("some rejected tuples were damaged here, so only other nodes' copies of them are kept", "file", path, "lines", damaged)
	}
	return os.Remove(path)
}
