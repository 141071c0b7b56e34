// Package datadir takes a data folder for one process. gale clears out parts of it, so it takes none where those are someone else's.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// Each kind of folder has a file that only it writes.
const (
	NodeFile = "node.json"
	RunFile  = "positions.json"
	lockFile = "gale.lock"
)

// ErrInUse means that another process has the folder.
var ErrInUse = errors.New("in use by another gale")

// Kind is one of the two uses of a data folder.
type Kind struct {
	mark, command string
	// cleared are the files that it replaces, and the folders in which it deletes what it does not know.
	cleared []string
}

// The kinds.
var (
	Node = Kind{NodeFile, "gale server", []string{"blobs", "code", "figures.json", "logs", "peers.json", "rejected", "run", "state"}}
	Run  = Kind{RunFile, "gale run", []string{"state"}}
)

// Lock makes the folder if need be, and holds it until the lock is closed.
func (k Kind) Lock(dir string) (*flock.Flock, error) {
	const advice = "choose another with --data-dir"
	if dir == "~" || strings.HasPrefix(dir, "~/") {
		return nil, fmt.Errorf("only a shell expands the ~ in the data folder %s; write the whole path", dir)
	} else if err := k.checkOwner(dir); err != nil {
		return nil, fmt.Errorf("the data folder %s %w; %s", dir, err, advice)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w; %s", err, advice)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data folder: %w; %s", err, advice)
	} else if !locked {
		return nil, fmt.Errorf("the data folder %s is %w; stop that one, or %s", dir, ErrInUse, advice)
	}
	return lock, nil
}

func (k Kind) checkOwner(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot be read: %w", err)
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
	}
	if has(k.mark) {
		return nil
	}
	for _, other := range []Kind{Node, Run} {
		if has(other.mark) {
			return fmt.Errorf("has a %s, so it belongs to `%s`", other.mark, other.command)
		}
	}
	for _, name := range k.cleared {
		if has(name) && !has(lockFile) {
			return fmt.Errorf("already has a %q that gale did not make, and would clear out", name)
		}
	}
	return nil
}
