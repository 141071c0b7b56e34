package local

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/durable"
	"github.com/gale/gale/node/internal/datadir"
)

// The files of a data folder.
const (
	positionsName = datadir.RunFile
	stateName     = "state"
	rejectedName  = "rejected.jsonl"
)

// folderFormat is the version of all that a data folder holds.
const folderFormat = 1

// records holds spouts' positions and the ledger of transactions: in a data folder, or with none only for this run.
type records struct {
	dir string

	mu     sync.Mutex
	stored storedRecords
}

type storedRecords struct {
	Format int `json:"format"`
	// Positions is by component.
	Positions map[string]conf.Positions `json:"positions"`
	Starts    conf.Starts               `json:"starts,omitempty"`
	Run       string                    `json:"run"`
	Ledger    conf.Ledger               `json:"ledger,omitzero"`
	Knobs     map[string]string         `json:"knobs,omitempty"`
}

func loadRecords(dir string) (*records, error) {
	r := &records{dir: dir, stored: storedRecords{Format: folderFormat, Run: rand.Text()}}
	if dir == "" {
		return r, nil
	}
	path := filepath.Join(dir, positionsName)
	encoded, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, os.RemoveAll(filepath.Join(dir, stateName)) // no ledger refers to it
	} else if err != nil {
		return nil, err
	}
	r.stored.Format = 0
	err = json.Unmarshal(encoded, &r.stored)
	switch {
	case r.stored.Format > folderFormat:
		return nil, fmt.Errorf("the data folder %s has format %d, and this gale knows only %d; use a newer gale", dir, r.stored.Format, folderFormat)
	case err != nil || r.stored.Format < 1:
		return nil, fmt.Errorf("%s is damaged, or is not gale's; restore it, or remove it to read every source from its start, with empty state", path)
	}
	return r, nil
}

// adopt refuses a topology that would drop or misread the state, or ignore a spout's changed start, unless it may.
func (r *records) adopt(t *conf.Topology, options Options) error {
	return r.change(func(s *storedRecords) error {
		if err := cmp.Or(s.Ledger.CheckState(t), s.Ledger.CheckOwing(t)); err != nil && !options.DropState {
			return fmt.Errorf("the topology does not fit the data folder %s: %w", r.dir, err)
		}
		if _, err := os.Stat(filepath.Join(r.dir, stateName)); err != nil && len(s.Ledger.Shards) > 0 {
			return fmt.Errorf("the state of the data folder is gone: %w; restore it, or remove the whole folder to start from empty", err)
		}
		restarts, err := s.Starts.Restarts(t, s.Positions, options.DropPositions, options.KeepPositions)
		if err != nil {
			return fmt.Errorf("the topology does not fit the data folder %s: %w", r.dir, err)
		}
		s.Ledger, s.Positions, s.Starts = s.Ledger.For(t).WithoutOwed(t), conf.Restart(s.Positions, restarts), s.Starts.For(t)
		return nil
	})
}

// current returns what is stored. Its maps are replaced, never changed.
func (r *records) current() storedRecords {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stored
}

func (r *records) save(component string, changes conf.Positions) error {
	return r.change(func(s *storedRecords) error {
		s.Positions[component] = s.Positions[component].Merged(changes)
		return nil
	})
}

func (r *records) saveKnobs(knobs map[string]string) error {
	return r.change(func(s *storedRecords) error {
		s.Knobs = knobs
		return nil
	})
}

func (r *records) commit(c conf.Commit) error {
	return r.change(func(s *storedRecords) (err error) {
		if c.Number > s.Ledger.Number {
			for component, moved := range c.Positions {
				s.Positions[component] = s.Positions[component].Merged(moved)
			}
			s.Ledger, err = s.Ledger.Committed(c)
		}
		return err
	})
}

// change takes effect only once it is on disk.
func (r *records) change(edit func(*storedRecords) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.stored
	next.Positions = map[string]conf.Positions{}
	maps.Copy(next.Positions, r.stored.Positions)
	if err := edit(&next); err != nil {
		return err
	}
	if r.dir != "" {
		encoded, _ := json.Marshal(next) // plain data always encodes
		if err := durable.WriteFile(filepath.Join(r.dir, positionsName), encoded); err != nil {
			return fmt.Errorf("save positions: %w", err)
		}
	}
	r.stored = next
	return nil
}
