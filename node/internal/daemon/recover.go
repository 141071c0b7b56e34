package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/gale/gale/consensus"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/internal/datadir"
	"github.com/gale/gale/transport"
)

// Recover makes a stopped node the only voter of a cluster with the state that it holds, which it returns.
// The cluster gets a new id, so that lost voters which come back cannot mix their log with this one.
func Recover(dir string, logger *slog.Logger) (*fsm.State, error) {
	f, err := openMember(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	f.Cluster = transport.NewID()
	if err := f.save(); err != nil { // first, so that a crash never leaves a second quorum under the old id
		return nil, err
	}
	state, err := consensus.Recover(f.path(raftDir), f.Node, logger)
	if err != nil {
		return nil, fmt.Errorf("recover the log in %s: %w", f.dir, err)
	}
	return state, nil
}

// Follow makes a stopped node leave its cluster, to join a recovered one under the same node id, so that its pins hold.
func Follow(dir string) error {
	f, err := openMember(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	f.Former, f.Cluster = f.Cluster, ""
	return f.save()
}

func openMember(dir string) (*folder, error) {
	if id, err := ReadIdentity(dir); errors.Is(err, fs.ErrNotExist) || err == nil && id.Cluster == "" {
		return nil, fmt.Errorf("%s holds no node of a cluster; pass the node's --data-dir", dir)
	}
	f, err := openFolder(dir)
	if errors.Is(err, datadir.ErrInUse) {
		return nil, fmt.Errorf("the node in %s is running; stop its `gale server` first", dir)
	}
	return f, err
}
