package shards

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"syscall"
	"time"

	"github.com/gale/gale/consensus/fsm"
)

const (
	spaceInterval = 2 * time.Second
	// Automatic savepoints take none of the last spareRoom bytes of a disk, and one part in roomShare of the rest that would be free without them.
	spareRoom, roomShare = 256 << 20, 4
)

// file is one link to a file on disk.
type file struct {
	inode, links uint64
	bytes        int64
}

// pinned returns the bytes that removing some folders would free: those of the files that have no link elsewhere.
func pinned(folders [][]file) (bytes int64) {
	seen := map[uint64]uint64{}
	for _, f := range slices.Concat(folders...) {
		if seen[f.inode]++; seen[f.inode] == f.links {
			bytes += f.bytes
		}
	}
	return bytes
}

// excess returns how many of the folders of automatic savepoints, which are oldest first, must go for the rest to fit.
func excess(folders [][]file, free int64) int {
	all := pinned(folders)
	allowed := max(0, free+all-spareRoom) / roomShare
	return sort.Search(len(folders), func(n int) bool { return all-pinned(folders[:n]) <= allowed })
}

// makeRoom deletes the oldest automatic savepoints that this node holds, while they take more than their share of its disk.
func (m *Manager) makeRoom(ctx context.Context, state *fsm.State) error {
	held, folders, err := m.automaticHere(state)
	if err != nil {
		return err
	}
	for _, p := range held[:excess(folders, m.free())] {
		if err := m.Log.Propose(ctx, fsm.DeleteSavepoint{ID: p.ID}); err != nil {
			return err
		}
		m.Logger.Info("deleted an automatic savepoint to keep room on the disk", "topology", p.Name, "savepoint", p.Label)
	}
	return nil
}

// checkRoom refuses to copy an automatic savepoint here unless those that this node has leave it half their share.
func (m *Manager) checkRoom(state *fsm.State, p fsm.Savepoint) error {
	if !p.Automatic() {
		return nil
	}
	_, folders, err := m.automaticHere(state)
	if err == nil && excess(folders, m.free()/2) > 0 {
		err = fmt.Errorf("the disk has no room for a copy of savepoint %q of %q", p.Label, p.Name)
	}
	return err
}

// roomGuard fails the copy of a savepoint that it listens to before that fills the disk.
type roomGuard struct{ *Manager }

func (g roomGuard) Write(data []byte) (int, error) {
	if g.free() < spareRoom {
		return 0, fmt.Errorf("the disk of %s has less than %d MiB free", g.Dir, spareRoom>>20)
	}
	return len(data), nil
}

// free returns the bytes that this node's disk has left.
func (m *Manager) free() int64 {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(filepath.Dir(m.Dir), &disk); err != nil || disk.Blocks == 0 { // some file systems do not say
		return math.MaxInt64 / 2
	}
	return int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // the types differ between systems
}

// automaticHere returns the automatic savepoints that this node holds and could delete, and their files.
func (m *Manager) automaticHere(state *fsm.State) (held []fsm.Savepoint, folders [][]file, _ error) {
	for _, p := range state.Savepoints {
		if !p.Automatic() || p.Pending || !p.HeldBy(m.Self) || state.RewindsTo(p.ID) {
			continue
		}
		files, err := filesIn(m.saved.path(p.ID))
		if err != nil {
			return nil, nil, err
		}
		held, folders = append(held, p), append(folders, files)
	}
	return held, folders, nil
}

func filesIn(dir string) (files []file, _ error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // or else it has just gone
			stat := info.Sys().(*syscall.Stat_t)
			files = append(files, file{inode: stat.Ino, links: uint64(stat.Nlink), bytes: stat.Blocks * 512}) //nolint:unconvert // as above
		}
	}
	return files, err
}
