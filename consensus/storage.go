package consensus

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/gale/gale/consensus/fsm"
)

const snapshotsKept = 2

type storage struct {
	*raftboltdb.BoltStore
	path      string
	snapshots raft.SnapshotStore
}

func openStorage(dir string, logger hclog.Logger) (*storage, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, snapshotsKept, logger)
	if err != nil {
		return nil, fmt.Errorf("open the snapshots in %s: %w", dir, err)
	}
	path := filepath.Join(dir, "log.db")
	if err := checkPages(path); err != nil {
		return nil, err
	}
	store, err := raftboltdb.New(raftboltdb.Options{
		Path: path, BoltOptions: &bbolt.Options{Timeout: time.Second}, MsgpackUseNewTimeFormat: true,
	})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	s := &storage{BoltStore: store, path: path, snapshots: snapshots}
	latest, err := s.checkSnapshots(filepath.Join(dir, "snapshots"))
	if err == nil {
		err = s.checkEntries(latest)
	}
	if err == nil {
		err = s.checkVotes()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// IsMonotonic makes Raft clear the log when it installs a snapshot.
// Otherwise a follower whose log has diverged can install snapshots for ever.
func (*storage) IsMonotonic() bool { return true }

// applier is the state machine as Raft sees it.
type applier struct {
	machine *fsm.Machine
	fatal   func(error)
	// broken is set at the first entry that cannot be read. To skip one would fork this node's state.
	broken error
}

func (a *applier) Apply(entry *raft.Log) any { return a.ApplyBatch([]*raft.Log{entry})[0] }

// ApplyBatch publishes one state for all the entries that have committed together.
func (a *applier) ApplyBatch(entries []*raft.Log) []any {
	responses, batch := make([]any, len(entries)), a.machine.Begin()
	defer batch.Publish()
	for i, entry := range entries {
		if entry.Type != raft.LogCommand {
			continue
		}
		if a.broken == nil {
			command, err := fsm.Decode(entry.Data)
			if err == nil {
				responses[i] = batch.Apply(entry.Index, command)
				continue
			}
			a.broken = err
			a.fatal(err)
		}
		responses[i] = a.broken
	}
	return responses
}

func (a *applier) Snapshot() (raft.FSMSnapshot, error) { return snapshot{a.machine.State()}, a.broken }

func (a *applier) Restore(r io.ReadCloser) error {
	state, err := fsm.ReadSnapshot(r)
	if err == nil {
		a.machine.Replace(state)
	}
	return err
}

type snapshot struct{ state *fsm.State }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.state.WriteSnapshot(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}

// raftLogger passes on Raft's errors, but for those that only repeat that a peer is away.
func raftLogger(logger *slog.Logger) hclog.Logger {
	routine := []string{"failed to heartbeat", "failed to appendEntries", "failed to make requestVote",
		"failed to decode incoming", "failed to flush response", "failed to accept connection"}
	return hclog.New(&hclog.LoggerOptions{
		Name: "raft", Level: hclog.Error, DisableTime: true,
		Output: slog.NewLogLogger(logger.Handler(), slog.LevelError).Writer(),
		Exclude: func(_ hclog.Level, message string, _ ...any) bool {
			return slices.ContainsFunc(routine, func(prefix string) bool { return strings.HasPrefix(message, prefix) })
		},
	})
}
