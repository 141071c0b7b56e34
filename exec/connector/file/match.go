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
)

// match is a file that a pattern names.
type match struct {
	name string // as the pattern spells it
	path string // as absolute gives it
	info os.FileInfo
}

// findFiles returns the files that patterns match, in their order and then by name, each once however many
// names it has. It goes on past errors. A pattern that matches nothing is one only if mustMatch.
func findFiles(patterns []string, mustMatch bool) ([]match, error) {
	var matches []match
	var errs []error
	seen := map[fileID]bool{}
	for _, pattern := range patterns {
		found, err := expand(pattern)
		if errs = append(errs, err); err == nil && len(found) == 0 && mustMatch {
			errs = append(errs, noMatch(pattern))
		}
		for _, m := range found {
			if id := idOf(m.info); !seen[id] {
				seen[id] = true
				matches = append(matches, m)
			}
		}
	}
	return matches, errors.Join(errs...)
}

func noMatch(pattern string) error {
	if dir, err := os.Getwd(); err == nil && !filepath.IsAbs(pattern) {
		return fmt.Errorf("no file matches %s (from %s)", pattern, dir)
	}
	return fmt.Errorf("no file matches %s", pattern)
}

func expand(pattern string) (matches []match, err error) {
	names := []string{pattern}
	// A file's own name wins over the pattern that it may look like.
	if info, statErr := os.Stat(pattern); statErr != nil {
		if names, err = doublestar.FilepathGlob(pattern, doublestar.WithFailOnIOErrors()); err != nil {
			return nil, fmt.Errorf("look for %s: %w", pattern, err)
		}
		slices.Sort(names)
	} else if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; for the files in it, write %s", pattern, filepath.Join(pattern, "*"))
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a pipe or a device, which cannot be read again after a failure; give a plain file", pattern)
	}
	for _, name := range names {
		m, statErr := matchOf(name)
		if statErr == nil && m.info.Mode().IsRegular() {
			matches = append(matches, m)
		} else if !errors.Is(statErr, fs.ErrNotExist) {
			err = errors.Join(err, statErr)
		}
	}
	return matches, err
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

// renamed looks in a folder for the file with that inode, under a name derived from path.
func renamed(path string, inode uint64) (match, bool) {
	dir := filepath.Dir(path)
	entries, _ := os.ReadDir(dir) // a folder that is gone holds nothing
	for _, entry := range entries {
		if sibling := filepath.Join(dir, entry.Name()); extendsStem(escaped(sibling), path) {
			if m, err := matchOf(sibling); err == nil && m.info.Mode().IsRegular() && inodeOf(m.info) == inode {
				return m, true
			}
		}
	}
	return match{}, false
}
