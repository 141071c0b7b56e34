package program

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/gale/gale/conf/bom"
)

// markers are files that show a folder to be a virtual environment, or a node's or local mode's data.
var markers = []string{"pyvenv.cfg", "gale.lock"}

// entry is a file to upload.
type entry struct {
	name string // within the folder, with slashes
	path string
	info fs.FileInfo
}

// selection gathers the files of a topology's folder that belong in an upload, in order of name.
type selection struct {
	root     string
	topology string // the YAML file's name, which nothing excludes
	excluded []fs.FileInfo
	entries  []entry
	bytes    int64
}

func (p *Program) selectFiles() (*selection, error) {
	file, err := filepath.Rel(p.folder, p.Source.File)
	if err != nil {
		return nil, err
	}
	s := &selection{root: p.folder, topology: filepath.ToSlash(file)}
	for _, path := range p.private {
		s.exclude(path)
	}
	for _, c := range p.Topology.Components {
		for _, path := range c.LocalPaths {
			if path.Written {
				// An earlier local run wrote it, from here or from the folder, with SQLite's files beside it.
				for _, suffix := range []string{"", "-wal", "-shm", "-journal"} {
					s.exclude(path.Path + suffix)
					s.exclude(filepath.Join(s.root, path.Path+suffix))
				}
			}
		}
	}
	if p.Source.Classes != "" {
		files, err := os.ReadDir(p.classes)
		for _, file := range files {
			err = cmp.Or(err, s.add(uploadedClasses+"/"+file.Name(), filepath.Join(p.classes, file.Name())))
		}
		if err != nil {
			return nil, err
		}
	}
	return s, s.walk(nil, []gitignore.Pattern{gitignore.ParsePattern("__pycache__/", nil)})
}

func (s *selection) exclude(path string) {
	if info, err := os.Stat(path); err == nil {
		s.excluded = append(s.excluded, info)
	}
}

func (s *selection) walk(within []string, patterns []gitignore.Pattern) error {
	dir := filepath.Join(s.root, filepath.Join(within...))
	children, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if len(within) > 0 && slices.ContainsFunc(children, func(c fs.DirEntry) bool { return slices.Contains(markers, c.Name()) }) {
		return nil
	}
	own, err := readIgnoreFiles(dir, within)
	if err != nil {
		return err
	}
	patterns = slices.Concat(patterns, own)
	ignored := gitignore.NewMatcher(patterns)
	for _, child := range children {
		path := slices.Concat(within, []string{child.Name()})
		name := strings.Join(path, "/")
		switch {
		case name != s.topology && (strings.HasPrefix(child.Name(), ".") || ignored.Match(path, child.IsDir())):
		case child.IsDir():
			err = s.walk(path, patterns)
		default:
			err = s.add(name, filepath.Join(s.root, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// add takes a file, or what a link to one leads to. It passes over sockets, pipes and devices.
func (s *selection) add(name, path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("%w; to leave it out, name it in .galeignore", err)
	case info.IsDir():
		return fmt.Errorf("%s is a link to a folder, which cannot be uploaded; copy it in, or name it in .galeignore", path)
	case !info.Mode().IsRegular(), slices.ContainsFunc(s.excluded, func(e fs.FileInfo) bool { return os.SameFile(e, info) }):
		return nil
	}
	s.entries = append(s.entries, entry{name, path, info})
	if s.bytes += info.Size(); s.bytes > MaxBundleBytes || len(s.entries) > MaxBundleFiles {
		return fmt.Errorf("%s takes the upload past its limit of %d MiB and %d files; "+
			"give the topology a folder of its own, or name what it does not need in .galeignore", path, MaxBundleBytes>>20, MaxBundleFiles)
	}
	return nil
}

func readIgnoreFiles(dir string, within []string) ([]gitignore.Pattern, error) {
	var patterns []gitignore.Pattern
	for _, name := range []string{".gitignore", ".galeignore"} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range strings.Lines(bom.Decode(string(text))) {
			if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
				patterns = append(patterns, gitignore.ParsePattern(line, within))
			}
		}
	}
	return patterns, nil
}
