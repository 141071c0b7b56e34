package lake

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/gale/gale/exec/connector/internal/fsync"
)

// disk is the Store of a node's own files. It stages files in the top folder, under hidden names.
type disk struct{}

const stagedSuffix = ".tmp"

func (disk) Check(path string) error {
	if IsURL(path) {
		return errors.New("the only kind of URL that gale takes here is s3://BUCKET/KEY, for which a Go program gives the Store of package s3")
	}
	return nil
}

func (disk) Stage(_ context.Context, folder, name string, write func(io.Writer) error) (Staged, error) {
	if err := makeFolder(folder); err != nil {
		return Staged{}, err
	}
	ticket := fmt.Sprintf(".%s.%.8s%s", filepath.Base(name), rand.Text(), stagedSuffix)
	f, err := os.OpenFile(folder+ticket, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return Staged{}, err
	}
	buffered := bufio.NewWriterSize(f, 64<<10)
	if err = write(buffered); err == nil {
		err = errors.Join(buffered.Flush(), f.Sync())
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(f.Name()) // Discard finds it otherwise
	}
	return Staged{Name: name, Ticket: ticket}, err // saving the mark syncs the folder
}

func (disk) Publish(_ context.Context, folder string, file Staged) error {
	from, to := folder+file.Ticket, folder+file.Name
	if missing(from) && missing(to) {
		return ErrGone
	}
	if err := makeFolder(filepath.Dir(to)); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil && !missing(from) {
		return err
	}
	return fsync.Folder(filepath.Dir(to))
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (disk) Discard(_ context.Context, folder string, matches func(Staged) bool) error {
	entries, err := os.ReadDir(filepath.Clean(folder))
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, ".") && strings.HasSuffix(name, stagedSuffix) && matches(Staged{Name: name, Ticket: name}) {
			if err := os.Remove(folder + name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return err
}

// Load takes a file's text for its version.
func (disk) Load(_ context.Context, path string) (data []byte, version string, err error) {
	if data, err = os.ReadFile(path); errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	}
	return data, string(data), err
}

// Save compares and replaces under a lock on the folder. Where a network's file system has no such lock, it does without.
func (d disk) Save(ctx context.Context, path string, data []byte, version string) (string, error) {
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return "", err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	defer folder.Close()
	_ = unix.Flock(int(folder.Fd()), unix.LOCK_EX)
	if _, now, err := d.Load(ctx, path); err != nil {
		return "", err
	} else if now != version {
		return "", ErrChanged
	}
	if err := folder.Sync(); err != nil { // the names of staged files must last if the mark does
		return "", err
	}
	if err := renameio.WriteFile(path, data, 0o644, renameio.WithTempDir(folder.Name())); err != nil {
		return "", err
	}
	return string(data), folder.Sync()
}

// makeFolder makes a folder and those above it, durably.
func makeFolder(path string) error {
	if path = filepath.Clean(path); !missing(path) {
		return nil
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return fsync.Folder(filepath.Dir(path))
}

func (disk) List(_ context.Context, pattern string, each func(File) error) error {
	paths, literal := []string{pattern}, !missing(pattern) // a file's own name wins over the pattern that it may look like
	if !literal {
		var err error
		if paths, err = doublestar.FilepathGlob(pattern, doublestar.WithFailOnIOErrors()); err != nil {
			return fmt.Errorf("look for %s: %w", pattern, err)
		}
		paths = slices.DeleteFunc(paths, func(path string) bool { return Hidden(filepath.Clean(pattern), filepath.Clean(path)) })
		slices.Sort(paths)
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return err
		case literal && info.IsDir():
			return fmt.Errorf("%s is a folder; for the files in it, write %s", path, filepath.Join(path, "**/*.parquet"))
		case !info.Mode().IsRegular():
			continue
		}
		id, err := filepath.Abs(path)
		if err == nil {
			err = each(File{Path: path, ID: id, Version: versionOf(info), Size: info.Size(), Modified: info.ModTime()})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func versionOf(info os.FileInfo) string {
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano())
}

func (disk) Open(_ context.Context, file File) (Reader, error) {
	f, err := os.Open(file.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrChanged
	}
	return diskReader{f, file.Version}, err
}

type diskReader struct {
	*os.File
	version string
}

// ReadAt checks the version after the read, so that no new bytes pass for old.
func (r diskReader) ReadAt(buf []byte, offset int64) (int, error) {
	n, err := r.File.ReadAt(buf, offset)
	if info, err := r.Stat(); err != nil {
		return 0, err
	} else if versionOf(info) != r.version {
		return 0, ErrChanged
	}
	return n, err
}

// checkFolder makes a folder, and says why files could not be written there.
func checkFolder(path string) error {
	if err := makeFolder(path); err != nil {
		return err
	}
	if err := unix.Access(filepath.Clean(path)+"/.", unix.W_OK); err != nil {
		return &fs.PathError{Op: "write in", Path: filepath.Clean(path), Err: err}
	}
	return nil
}
