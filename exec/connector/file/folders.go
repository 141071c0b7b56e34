package file

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxNeighbours is how many of a folder's folders are searched for a file that was moved or rotated.
const maxNeighbours = 256

// folders lists each folder once for a scan.
type folders map[string]*listing

type listing struct {
	// files is in order, and has the names as escaped gives them. Real has those that differ.
	files   []string
	real    map[string]string
	folders []string
	err     error
}

func (f folders) list(folder string) *listing {
	if l := f[folder]; l != nil {
		return l
	}
	entries, err := os.ReadDir(folder)
	l := &listing{real: map[string]string{}, err: err}
	for _, entry := range entries {
		name := escaped(entry.Name())
		if name != entry.Name() {
			l.real[name] = entry.Name()
		}
		if !entry.IsDir() {
			l.files = append(l.files, name)
		}
		if (entry.IsDir() || entry.Type()&os.ModeSymlink != 0) && len(l.folders) < maxNeighbours {
			l.folders = append(l.folders, filepath.Join(folder, entry.Name()))
		}
	}
	slices.Sort(l.files)
	f[folder] = l
	return l
}

func (l *listing) has(name string) bool {
	_, found := slices.BinarySearch(l.files, name)
	return found
}

// namedAfter returns the names that may be rotated forms of a log's.
func (l *listing) namedAfter(log string) (names []string) {
	prefixes := []string{rootOf(log) + ".", rootOf(log) + "-", rootOf(log) + "_"}
	if rootOf(log) == log && !isDigit(log[len(log)-1]) {
		prefixes = []string{log}
	}
	for _, prefix := range prefixes {
		first, _ := slices.BinarySearch(l.files, prefix)
		for _, name := range l.files[first:] {
			if !strings.HasPrefix(name, prefix) {
				break
			}
			if name != log && mayBeRotated(name, log) {
				names = append(names, name)
			}
		}
	}
	return names
}
