package file

import (
	"path/filepath"
	"strings"
)

// followMove gives new paths to the partitions of files with relative names, if the folder that the worker runs in was moved or copied.
// Whether such a file has the partition's text is checked as for any other.
func (s *fileSet) followMove(matches []match) {
	known := map[string]bool{}
	for _, p := range s.partitions {
		known[p.Path] = true
	}
	unknown := map[string]string{}
	for _, m := range matches {
		if !filepath.IsAbs(m.name) && !known[m.path] {
			unknown[escaped(filepath.Clean(m.name))] = m.path
		}
	}
	for _, p := range s.partitions {
		name := p.Path
		for name != "" && unknown[name] == "" {
			_, name, _ = strings.Cut(name, "/")
		}
		if name != "" && !Matches(s.patterns, p.Path) {
			from, to := strings.TrimSuffix(p.Path, name), strings.TrimSuffix(unknown[name], name)
			p.Path, p.changed = unknown[name], true
			for _, other := range []*string{&p.Log, &p.Moved} {
				if rest, ok := strings.CutPrefix(*other, from); ok {
					*other = to + rest
				}
			}
		}
	}
}
