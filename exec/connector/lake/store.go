// Package lake writes tuples to files that roll, and reads files that arrive whole, on a disk or in an object store.
// The packages parquet and s3 add that format and that store, so that a program links only those that it imports.
package lake

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"
)

// Store keeps files by their paths. Any goroutine may use it.
type Store interface {
	// Check says why a path could never be one of the store's.
	Check(path string) error

	// Stage durably writes a file that no reader sees yet, and that will have a name below a folder. It leaves nothing if it fails.
	Stage(ctx context.Context, folder, name string, write func(io.Writer) error) (Staged, error)
	// Publish makes a staged file appear, whole and at once. It does so only once, however often it is called.
	// It returns ErrGone if the file is neither staged nor in its place.
	Publish(ctx context.Context, folder string, file Staged) error
	// Discard removes the files that are staged for a folder and that match. It may know only the last of their names.
	Discard(ctx context.Context, folder string, matches func(Staged) bool) error

	// Load returns a small file with its version. Both are empty if there is none.
	Load(ctx context.Context, path string) (data []byte, version string, err error)
	// Save replaces a small file, and returns its new version. It returns ErrChanged if the file no longer has the one given.
	Save(ctx context.Context, path string, data []byte, version string) (string, error)

	// List calls each for the files that a glob matches, in the order of their paths. It passes over the hidden ones that a wildcard finds.
	List(ctx context.Context, pattern string, each func(File) error) error
	// Open returns a reader of a file, whose reads give ErrChanged once the file has another version or is gone.
	Open(ctx context.Context, file File) (Reader, error)
}

// Staged is a file that waits to be published.
type Staged struct {
	Name string `json:"name"`
	// Ticket is what the store finds it by, and Parts is what else it needs to publish it.
	Ticket string   `json:"ticket"`
	Parts  []string `json:"parts,omitempty"`
}

// File is one that has been listed.
type File struct {
	// Path is as the pattern spells it, and ID is the same however it is spelt.
	Path, ID string
	// Version differs whenever the content does.
	Version  string
	Size     int64
	Modified time.Time
	// MayGrow tells an Opener that the spout would wait for the rest of a file that lacks its end.
	MayGrow bool
}

// Reader reads one version of a file.
type Reader interface {
	io.ReaderAt
	io.Closer
}

// The errors that a Store's callers tell apart.
var (
	ErrGone    = errors.New("the file is gone")
	ErrChanged = errors.New("the file has changed")
)

// IsURL reports whether a path names a file in an object store.
func IsURL(path string) bool {
	scheme, _, found := strings.Cut(path, "://")
	return found && !strings.Contains(scheme, "/")
}

// Hidden reports whether a path has, below the folder in which a pattern's wildcards begin, a name that the tools of a lake pass over.
// Those begin with a dot or an underscore, unless they have the form of a partition, or the pattern spells them out.
func Hidden(pattern, path string) bool {
	wildcard := strings.IndexAny(pattern, "*?[{")
	if wildcard < 0 {
		return false
	}
	fixed := strings.LastIndexByte(pattern[:wildcard], '/') + 1
	names := strings.Split(path, "/")
	for _, name := range names[min(strings.Count(pattern[:fixed], "/"), len(names)):] {
		hidden := strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
		if hidden && !strings.Contains("/"+pattern[fixed:], "/"+name[:1]) {
			return true
		}
	}
	return false
}
