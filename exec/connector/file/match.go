package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zeebo/xxh3"
)

// match is a file that a pattern names.
type match struct {
	name string // as the pattern spells it
	path string // as absolute gives it
	info os.FileInfo
	// cached means that info is from an earlier scan.
	cached bool
}

// statsAtOnce is how many quiet files one scan asks the file system about. With more than that, they take turns.
const statsAtOnce = 2000

// finder finds the files that patterns match, and remembers what it learnt of each.
type finder struct {
	known map[string]match
	turn  int
}

// folderError is a failure to list a folder under a glob.
type folderError struct{ error }

func (e folderError) Unwrap() error { return e.error }

// find returns the files in the patterns' order and then by name, each once however many names it has. It goes on past errors.
// A pattern that matches nothing is one only if mustMatch. Unless busy is nil or holds for a path, its match may be a cached one.
func (f *finder) find(patterns []string, mustMatch bool, busy func(path string) bool) (matches []match, err error) {
	var errs []error
	known, seen := make(map[string]match, len(f.known)), make(map[fileID]int, len(f.known))
	turns := len(f.known)/statsAtOnce + 1
	f.turn++
	for _, pattern := range patterns {
		names, err := expand(pattern)
		errs = append(errs, err)
		found := false
		for _, name := range names {
			m, cached := f.known[name]
			m.cached = cached && busy != nil && int(xxh3.HashString(name)%uint64(turns)) != f.turn%turns && !busy(m.path)
			if !m.cached {
				var err error
				if m, err = matchOf(name); err != nil || !m.info.Mode().IsRegular() {
					if !errors.Is(err, fs.ErrNotExist) {
						errs = append(errs, err)
					}
					continue
				}
			}
			known[name], found = m, true
			first, again := seen[idOf(m.info)]
			if !again {
				seen[idOf(m.info)], matches = len(matches), append(matches, m)
			} else if m.cached || matches[first].cached { // one of the two may be out of date
				delete(known, name)
				delete(known, matches[first].name)
			}
		}
		if mustMatch && !found && err == nil {
			errs = append(errs, noMatch(pattern))
		}
	}
	f.known = known
	return matches, errors.Join(errs...)
}

func noMatch(pattern string) error {
	if dir, err := os.Getwd(); err == nil && !filepath.IsAbs(pattern) {
		return fmt.Errorf("no file matches %s (from %s)", pattern, dir)
	}
	return fmt.Errorf("no file matches %s", pattern)
}

func expand(pattern string) (names []string, err error) {
	// A file's own name wins over the pattern that it may look like.
	switch info, err := os.Stat(pattern); {
	case err != nil:
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder; for the files in it, write %s", pattern, filepath.Join(pattern, "*"))
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a pipe or a device, which cannot be read again after a failure; give a plain file", pattern)
	default:
		return []string{pattern}, nil
	}
	if names, err = doublestar.FilepathGlob(pattern, doublestar.WithFailOnIOErrors()); err != nil {
		names, _ = doublestar.FilepathGlob(pattern) // the pattern is valid, and this passes over what cannot be read
		err = folderError{fmt.Errorf("look for %s: %w", pattern, err)}
	}
	slices.Sort(names)
	return names, err
}

func isLink(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

func matchOf(name string) (m match, err error) {
	m.name = name
	if m.path, err = absolute(name); err == nil {
		m.info, err = os.Stat(name)
	}
	return m, err
}

// absolute returns the path by which positions know a file.
func absolute(name string) (string, error) {
	path, err := filepath.Abs(name)
	return escaped(path), err
}

// escaped spells out the bytes that are not UTF-8. Positions are JSON, which would replace them.
func escaped(path string) string {
	if utf8.ValidString(path) {
		return path
	}
	var text []byte
	for path != "" {
		r, size := utf8.DecodeRuneInString(path)
		if r == utf8.RuneError && size == 1 {
			text = fmt.Appendf(text, "%%%X", path[0])
		} else {
			text = append(text, path[:size]...)
		}
		path = path[size:]
	}
	return string(text)
}

// Matches reports whether a spout with these patterns would read a file at path.
func Matches(patterns []string, path string) bool {
	path, err := absolute(path)
	return err == nil && slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern, err := absolute(pattern)
		matched, _ := doublestar.PathMatch(pattern, path)
		return err == nil && (matched || pattern == path)
	})
}
