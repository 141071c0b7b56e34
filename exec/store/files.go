package store

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// orderedFiles makes a new manifest's name durable at once. Pebble syncs it together with the marker that points to it,
// and a loss of power may keep only the marker.
type orderedFiles struct{ vfs.FS }

func (f orderedFiles) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := f.FS.Create(name, category)
	if err != nil || !strings.HasPrefix(f.PathBase(name), manifestPrefix) {
		return file, err
	}
	if err := syncDir(f, f.PathDir(name)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (f orderedFiles) Unwrap() vfs.FS { return f.FS }

func syncDir(files vfs.FS, dir string) error {
	opened, err := files.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(opened.Sync(), opened.Close())
}

// makeDir makes a private folder and those above it, durably.
func makeDir(files vfs.FS, dir string) error {
	if _, err := files.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := files.PathDir(dir)
	if err := makeDir(files, parent); err != nil {
		return err
	}
	return errors.Join(files.MkdirAll(dir, 0o700), syncDir(files, parent))
}
