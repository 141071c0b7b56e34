package program

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gale/gale/conf"
)

// Limits on a YAML topology's folder, before compression.
const (
	MaxBundleBytes = 256 << 20
	MaxBundleFiles = 10_000
)

// Contents says what a bundle holds.
type Contents struct {
	// Source is the program's, with its paths within the bundle.
	Source conf.Source
	Files  int
	// Bytes is their size before compression.
	Bytes int64
}

// Bundle writes a YAML topology's folder as a gzipped tar. The same files always give the same bytes.
// It leaves out hidden files, the --filter file, data folders, virtual environments, Python's caches,
// sinks' outputs, and what .gitignore or .galeignore names.
func (p *Program) Bundle(w io.Writer) (Contents, error) {
	s, err := p.selectFiles()
	if err != nil {
		return Contents{}, err
	}
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, e := range s.entries {
		if err := pack(archive, e); err != nil {
			return Contents{}, fmt.Errorf("pack %s: %w", e.name, err)
		}
	}
	source := *p.Source
	if source.File = s.topology; source.Classes != "" {
		source.Classes = uploadedClasses
	}
	return Contents{Source: source, Files: len(s.entries), Bytes: s.bytes}, errors.Join(archive.Close(), compressed.Close())
}

func pack(archive *tar.Writer, e entry) error {
	f, err := os.Open(e.path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := archive.WriteHeader(&tar.Header{Name: e.name, Size: e.info.Size(), Mode: int64(plainMode(e.info.Mode()))}); err != nil {
		return err
	}
	_, err = io.CopyN(archive, f, e.info.Size())
	return err
}

// plainMode keeps only whether a file can be run.
func plainMode(mode fs.FileMode) fs.FileMode {
	if mode&0o100 != 0 {
		return 0o755
	}
	return 0o644
}

// Unpack writes a bundle's files into dir, which it makes. Nothing can land outside dir or pass the limits.
func Unpack(bundle io.Reader, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	compressed, err := gzip.NewReader(bundle)
	if err != nil {
		return fmt.Errorf("read the bundle: %w", err)
	}
	archive := tar.NewReader(compressed)
	for files, room := 1, int64(MaxBundleBytes); ; files++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the bundle: %w", err)
		}
		if room -= header.Size; room < 0 || files > MaxBundleFiles {
			return fmt.Errorf("the bundle is past the limit of %d MiB and %d files", MaxBundleBytes>>20, MaxBundleFiles)
		}
		if err := unpackFile(root, header, archive); err != nil {
			return fmt.Errorf("unpack %q: %w", header.Name, err)
		}
	}
}

func unpackFile(root *os.Root, header *tar.Header, content io.Reader) error {
	if header.Typeflag != tar.TypeReg {
		return errors.New("a bundle holds only plain files")
	}
	if err := root.MkdirAll(filepath.Dir(header.Name), 0o755); err != nil {
		return err
	}
	f, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, plainMode(header.FileInfo().Mode()))
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Sync(), f.Close())
}
