package shards

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/exec/store"
)

// savepoints is this node's part of all savepoints: a folder for each, which is open only while it is used.
type savepoints struct {
	dir string

	// opening guards open and damaged, and is held while a folder is closed or removed. Commits never wait for it.
	opening sync.Mutex
	open    map[string]*openSavepoint
	damaged map[string]bool

	mu sync.Mutex
	// taking holds those that have been begun here and not finished, by id.
	taking map[string]*taking
	// reserved says until when each store that is being filled for a rewind is kept, though no ledger names it.
	reserved map[string]time.Time
}

type openSavepoint struct {
	db    *store.DB
	users int
}

func (m *Manager) serveSavepoints() {
	m.saved = &savepoints{
		dir: filepath.Join(m.Dir, "savepoints"), open: map[string]*openSavepoint{}, damaged: map[string]bool{},
		taking: map[string]*taking{}, reserved: map[string]time.Time{},
	}
	beginCall.Handle(m.Network, m.beginHere)
	finishCall.Handle(m.Network, m.finishHere)
	loadCall.Handle(m.Network, m.loadHere)
}

func (s *savepoints) path(id string) string { return filepath.Join(s.dir, filepath.Base(id)) }

// use makes a call with a savepoint's folder open, and makes the folder if there is none.
func (s *savepoints) use(id string, call func(*store.DB) error) error {
	s.opening.Lock()
	o := s.open[id]
	if o == nil {
		o = &openSavepoint{db: store.OpenCheckpoint(s.path(id))}
		s.open[id] = o
	}
	o.users++
	s.opening.Unlock()

	err := call(o.db)

	s.opening.Lock()
	defer s.opening.Unlock()
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrIncomplete) {
		s.damaged[id] = true
	}
	if o.users--; o.users > 0 {
		return err
	}
	delete(s.open, id)
	return cmp.Or(err, o.db.CloseCheckpoint())
}

func (s *savepoints) export(in export) (io.ReadCloser, error) {
	if !s.sound(in.Savepoint) {
		return nil, fmt.Errorf("%s is gone or damaged", s.path(in.Savepoint))
	}
	r, w := io.Pipe()
	go func() {
		w.CloseWithError(s.use(in.Savepoint, func(db *store.DB) error { return db.Export(in.Copy, in.Ledger, w) }))
	}()
	return r, nil
}

// sound is false once a savepoint's folder is known to be missing or damaged.
func (s *savepoints) sound(id string) bool {
	_, err := os.Stat(s.path(id))
	return !s.isDamaged(id) && !errors.Is(err, fs.ErrNotExist)
}

func (s *savepoints) isDamaged(id string) bool {
	s.opening.Lock()
	defer s.opening.Unlock()
	return s.damaged[id]
}

// list returns the ids of the folders, apart from those of savepoints that are being taken.
func (s *savepoints) list() (ids []string, _ error) {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		ids = append(ids, entry.Name())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(ids, func(id string) bool { return s.taking[id] != nil }), err
}

// remove leaves a folder that is in use for a later call. It asks wanted while no repair can begin or end.
func (s *savepoints) remove(id string, wanted func(id string) bool) error {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.open[id] != nil || wanted(id) {
		return nil
	}
	err := os.RemoveAll(s.path(id))
	if err == nil {
		delete(s.damaged, id)
	}
	return err
}
