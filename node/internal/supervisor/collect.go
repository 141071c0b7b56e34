package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gale/gale/exec/control"
)

// Collect removes unpacked code that no run names, crash records and sockets of workers that are gone, and old logs.
func (s *Supervisor) Collect(now time.Time) error {
	return errors.Join(s.collectCode(), s.collectWorkerFiles(), s.collectLogs(now))
}

func (s *Supervisor) collectCode() error {
	if !s.describing.TryLock() {
		return nil // the next round will do
	}
	defer s.describing.Unlock()
	s.unpacking.Lock()
	defer s.unpacking.Unlock()
	state, _ := s.Log.Watch()
	inUse := map[string]bool{}
	for _, run := range state.Runs {
		inUse[run.Code.Archive] = true
	}
	return keepOnly(s.codeDir(), inUse)
}

// collectWorkerFiles holds the lock throughout, so that no worker starts between the look and the removal.
func (s *Supervisor) collectWorkerFiles() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	inUse := map[string]bool{}
	for k := range s.workers {
		inUse[fmt.Sprint(k.Run, ".", k.Worker)] = true
	}
	return errors.Join(keepOnly(filepath.Join(s.runDir(), control.CrashFolder), inUse), keepOnly(s.SocketDir(), inUse))
}

func keepOnly(dir string, names map[string]bool) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	errs := []error{err}
	for _, entry := range entries {
		if !names[entry.Name()] {
			errs = append(errs, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(errs...)
}
