// Package blobs stores topologies' code by its SHA-256, and copies it between nodes.
package blobs

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/consensus/durable"
)

const (
	// MaxSize is the largest blob, in bytes.
	MaxSize = 1 << 30
	// grace protects a blob between its upload and the submit that names it.
	grace = 15 * time.Minute
)

var hashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Store is a folder of blobs. A file under its hash is whole, verified, durable and executable.
type Store struct {
	dir string
	// verified has the hashes of the files that this process has written, or has read whole.
	verified sync.Map
	// verifying keeps a slow reader of a damaged file from removing the whole one that has taken its place.
	verifying sync.Mutex
}

// OpenStore makes the folder if need be.
func OpenStore(dir string) (*Store, error) { return &Store{dir: dir}, os.MkdirAll(dir, 0o700) }

func (s *Store) path(hash string) (string, error) {
	if !hashPattern.MatchString(hash) {
		return "", fmt.Errorf("%q is not a SHA-256 in lower-case hex", hash)
	}
	return filepath.Join(s.dir, hash), nil
}

// Find returns the path of a blob that is here, and renews its grace. It removes a damaged one, which can then be fetched again.
func (s *Store) Find(hash string) (string, error) {
	path, err := s.path(hash)
	if err != nil {
		return "", err
	}
	if _, verified := s.verified.Load(hash); !verified {
		if err := s.verify(path, hash); err != nil {
			return "", err
		}
		s.verified.Store(hash, true)
	}
	return path, os.Chtimes(path, time.Time{}, time.Now())
}

func (s *Store) verify(path, hash string) error {
	s.verifying.Lock()
	defer s.verifying.Unlock()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil || hex.EncodeToString(digest.Sum(nil)) == hash {
		return err
	}
	return errors.Join(fmt.Errorf("%s was damaged: %w", path, fs.ErrNotExist), os.Remove(path))
}

// Put stores content if it has that hash.
func (s *Store) Put(hash string, content io.Reader) error {
	path, err := s.path(hash)
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(s.dir), renameio.WithPermissions(0o700))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // Collect removes what this leaves
	digest := sha256.New()
	switch size, err := io.Copy(io.MultiWriter(file, digest), io.LimitReader(content, MaxSize+1)); {
	case err != nil:
		return fmt.Errorf("store code in %s: %w", s.dir, err)
	case size > MaxSize:
		return fmt.Errorf("the code is larger than the limit of %d MiB", MaxSize>>20)
	case hex.EncodeToString(digest.Sum(nil)) != hash:
		return fmt.Errorf("the code does not have the hash %s", hash)
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	s.verified.Store(hash, true)
	return durable.Sync(s.dir)
}

// Collect removes the files that are neither in use nor recent.
func (s *Store) Collect(inUse map[string]bool, now time.Time) error {
	entries, err := os.ReadDir(s.dir)
	errs := []error{err}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !inUse[entry.Name()] && now.Sub(info.ModTime()) > grace {
			errs = append(errs, os.Remove(filepath.Join(s.dir, entry.Name())))
		}
	}
	return errors.Join(errs...)
}
