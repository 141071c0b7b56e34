package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/gale/gale/conf"
)

// The files of a data folder.
const (
	lockName      = "gale.lock"
	positionsName = "positions.json"
	rejectedName  = "rejected.jsonl"
)

// folderFormat is the version of all that a data folder holds.
const folderFormat = 1

// lockFolder makes the data folder if need be and takes it for this process.
func lockFolder(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, lockName))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data folder %s: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another gale; stop that one, or give another --data-dir", dir)
	}
	return lock, nil
}

// positions holds spouts' positions by component id: in a data folder, or with none only for this run.
type positions struct {
	dir string

	mu     sync.Mutex
	stored storedPositions
}

type storedPositions struct {
	Format    int                       `json:"format"`
	Positions map[string]conf.Positions `json:"positions"`
}

func loadPositions(dir string) (*positions, error) {
	p := &positions{dir: dir, stored: storedPositions{folderFormat, map[string]conf.Positions{}}}
	if dir == "" {
		return p, nil
	}
	path := filepath.Join(dir, positionsName)
	encoded, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return p, p.write()
	} else if err != nil {
		return nil, err
	}
	var stored storedPositions
	err = json.Unmarshal(encoded, &stored)
	switch {
	case stored.Format > folderFormat:
		return nil, fmt.Errorf("the data folder %s has format %d, and this gale knows only %d; use a newer gale", dir, stored.Format, folderFormat)
	case err != nil || stored.Format < 1:
		return nil, fmt.Errorf("%s is damaged, or is not gale's; restore it, or remove it to read every source from its start", path)
	}
	maps.Copy(p.stored.Positions, stored.Positions)
	return p, nil
}

func (p *positions) of(component string) conf.Positions {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.stored.Positions[component])
}

func (p *positions) save(component string, changes conf.Positions) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	merged := conf.Positions{}
	maps.Copy(merged, p.stored.Positions[component])
	maps.Copy(merged, changes)
	maps.DeleteFunc(merged, func(_ string, position []byte) bool { return position == nil })
	p.stored.Positions[component] = merged
	if p.dir == "" {
		return nil
	}
	return p.write()
}

func (p *positions) write() error {
	encoded, err := json.Marshal(p.stored)
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(filepath.Join(p.dir, positionsName), encoded, 0o600, renameio.WithTempDir(p.dir)); err != nil {
		return fmt.Errorf("save positions: %w", err)
	}
	return syncFolder(p.dir)
}

// syncFolder makes a file's new name as durable as its contents.
func syncFolder(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
