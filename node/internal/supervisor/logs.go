package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// maxLog is the size at which a worker's log moves to FILE.1.
	maxLog = 16 << 20
	// maxTail is how much of a dead worker's output its figures carry.
	maxTail = 4 << 10
	// logLife is how long the log of a worker that is gone is kept.
	logLife = 7 * 24 * time.Hour
)

func (s *Supervisor) logFile(w *worker) string {
	return filepath.Join(s.LogDir(), fmt.Sprintf("%s.%d.log", w.topology, w.Worker))
}

// openLog opens a file that the worker writes by itself, since a pipe would break with the supervisor.
func openLog(path string) (file *os.File, size int64, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, 0, err
	}
	if file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return nil, 0, err
	}
	size, _ = file.Seek(0, io.SeekEnd) // at worst the tail shows an earlier process's lines too
	return file, size, nil
}

// trimLog copies and truncates, as the worker keeps the file open. It truncates even with no copy, or a full disk would stay so.
func (s *Supervisor) trimLog(w *worker) {
	path := s.logFile(w)
	if info, err := os.Stat(path); err != nil || info.Size() < maxLog {
		return
	}
	w.process.LogStart = 0
	resume := func() {}
	err := copyLog(path, func() { resume = s.launcher.pause(w.process) })
	err = errors.Join(err, os.Truncate(path, 0))
	if resume(); err != nil {
		s.about(w).Warn("cannot rotate a worker's log", "error", err)
	}
}

// copyLog keeps every line at its offset, so that a reader can carry on in the copy. One that is far too long keeps only its end.
// It copies most of the file first, and after pauseWriter what was written meanwhile.
func copyLog(path string, pauseWriter func()) error {
	log, err := os.Open(path)
	if err != nil {
		return err
	}
	defer log.Close()
	older, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	size, _ := log.Seek(0, io.SeekEnd) // at worst the start is kept
	from, seekErr := log.Seek(max(size-2*maxLog, 0), io.SeekStart)
	_, mostErr := io.CopyN(older, log, size-from)
	pauseWriter()
	_, restErr := io.Copy(older, io.LimitReader(log, 4*maxLog)) // a child outside the worker's group is not paused
	return errors.Join(seekErr, mostErr, restErr, older.Close(), os.Rename(path+".new", path+".1"))
}

// tail returns the last whole lines written after from.
func tail(path string, from int64) string {
	text := lastBytes(path, from, maxTail)
	if len(text) == maxTail {
		text = text[bytes.IndexByte(text, '\n')+1:]
	}
	return string(bytes.TrimSpace(text))
}

func lastBytes(path string, from, limit int64) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	text, _ := io.ReadAll(io.NewSectionReader(file, max(from, size-limit), limit)) // what was read is still of use
	return text
}

// collectLogs holds the lock throughout, so that no worker starts between the look and the removal.
func (s *Supervisor) collectLogs(now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	inUse := map[string]bool{}
	for _, w := range s.workers {
		inUse[filepath.Base(s.logFile(w))] = true
	}
	entries, err := os.ReadDir(s.LogDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var errs []error
	present := maps.Clone(inUse) // the secrets of a log go a round after it, so that no reader has the one without the other
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), ".1")
		present[name] = true
		if info, err := entry.Info(); err == nil && !inUse[name] && now.Sub(info.ModTime()) > logLife {
			errs = append(errs, os.Remove(filepath.Join(s.LogDir(), entry.Name())))
		}
	}
	return errors.Join(append(errs, keepOnly(s.logSecretsDir(), present))...)
}
