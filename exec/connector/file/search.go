package file

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"
)

// search is the part of a scan that finds out whose text each unknown file has, and where each absent text is.
type search struct {
	*fileSet
	now     time.Time
	matches []match
	folders folders
	// candidates has each file once, and byID has them too.
	candidates []*candidate
	byID       map[fileID]*candidate
	// taken has the files that are no candidates: those of other tasks, and those whose partitions are known.
	taken map[fileID]*partition
	// searched has the logs whose rotated files are candidates, and succeeded those with a candidate at their own path.
	searched, succeeded map[*logFile]bool
	// written holds the answers of isWritten.
	written map[*logFile]bool

	admitted int
	errs     []error
}

func newSearch(s *fileSet, matches []match, now time.Time) *search {
	return &search{fileSet: s, now: now, matches: matches, folders: folders{}, byID: map[fileID]*candidate{},
		searched: map[*logFile]bool{}, succeeded: map[*logFile]bool{}, written: map[*logFile]bool{}}
}

// run tries the surest ways to recognise a text first, for all files, before it tries the next.
func (s *search) run(unknown []match) {
	for _, m := range unknown {
		s.addMatch(m)
	}
	s.addRotatedOfDue()
	s.pairFiles()
	s.addNeighbours()
	s.pairFiles()
	s.pairTexts()
	s.learnForms()
	s.addRotatedOfDue() // under forms that have just been learnt
	s.admit()
	for _, c := range s.candidates {
		if c.err == nil {
			continue
		}
		s.postpone(c)
		if errors.Is(c.err, errMoved) {
			s.stale = true
		} else if c.matched || slices.ContainsFunc(c.logs, func(l *logFile) bool { return s.wants(l, c) }) {
			s.errs = append(s.errs, c.err)
		}
	}
}

// postpone leaves a file to a later scan.
func (s *search) postpone(c *candidate) {
	for _, l := range c.logs {
		l.due = true
		if c.err == nil || errors.Is(c.err, errMoved) {
			l.unsettle(c.stamp.Modified)
		}
	}
}

func (s *search) add(m match, matched bool) *candidate {
	c := &candidate{match: m, stamp: stampOf(m.info), matched: matched}
	s.candidates, s.byID[idOf(m.info)] = append(s.candidates, c), c
	return c
}

func (s *search) addMatch(m match) {
	c, folder := s.add(m, true), filepath.Dir(m.path)
	if l := s.logAt(m.path); l != nil {
		l.due, s.succeeded[l] = true, true
	}
	for _, name := range originals(filepath.Base(m.path)) {
		if l := s.logs[name][folder]; l != nil {
			c.logs = append(c.logs, l)
		} else if len(s.logs[name]) > 0 && !s.folders.list(folder).has(name) {
			for _, l := range s.logs[name] {
				c.logs = append(c.logs, l)
			}
		}
	}
	for _, l := range c.logs {
		l.due = true
	}
}

// addRotatedOfDue looks where a log's rotated files are known to go, and in the folders below its own.
func (s *search) addRotatedOfDue() {
	for _, p := range s.partitions {
		l := p.log
		if !l.due || p.dropped {
			continue
		}
		own := filepath.Dir(l.path)
		folders := []string{own, filepath.Join(own, filepath.Dir(l.Form))}
		for _, q := range l.members {
			if q.Moved != "" && q.Role == "" && (q.Missing.IsZero() || q.unread()) {
				folders = append(folders, filepath.Dir(q.Moved))
				s.addFile(l, q.Moved)
			}
		}
		if p.bundle == nil && (s.succeeded[l] || s.byPath[l.path] != nil) {
			folders = append(folders, s.folders.list(own).folders...)
		}
		l.due, l.unsettled, s.searched[l] = false, false, true
		s.addRotated(l, folders)
	}
}

// addNeighbours looks in the folders around for text that has just gone missing, or lost its name, and for any that an empty log has had meanwhile.
func (s *search) addNeighbours() {
	for l := range s.searched {
		if !l.isBlind() && !slices.ContainsFunc(l.members, func(p *partition) bool {
			if p.reader != nil {
				return s.succeeded[l] && p.reader.removed()
			}
			return p.absent() && p.Role == "" && (p.unread() || p.Missing.IsZero() && (s.succeeded[l] || s.scans == 1 && p.bundle == nil))
		}) {
			continue
		}
		own := filepath.Dir(l.path)
		around := slices.Concat(s.folders.list(own).folders, []string{filepath.Dir(own)}, s.folders.list(filepath.Dir(own)).folders)
		s.addRotated(l, around)
		for _, folder := range around {
			if name := filepath.Base(l.path); s.folders.list(folder).has(name) {
				s.addFile(l, filepath.Join(folder, name))
			}
		}
	}
}

// addRotated passes over any other folder that has a log of that name, since the rotated files there are that log's.
func (s *search) addRotated(l *logFile, folders []string) {
	name, own := filepath.Base(l.path), filepath.Dir(l.path)
	for _, folder := range slices.Compact(folders) {
		listing := s.folders.list(folder)
		if folder == own && listing.err != nil && !errors.Is(listing.err, fs.ErrNotExist) && !errors.Is(listing.err, fs.ErrPermission) {
			l.unsettle(0)
			s.errs = append(s.errs, listing.err)
		}
		if folder != own && listing.has(name) {
			continue
		}
		for _, rotated := range listing.namedAfter(name) {
			s.addFile(l, filepath.Join(folder, cmp.Or(listing.real[rotated], rotated)))
		}
	}
}

func (s *search) addFile(l *logFile, name string) {
	if p := s.byPath[escaped(name)]; p != nil && p.Role != copied {
		return
	}
	m, err := matchOf(name)
	if err != nil || !m.info.Mode().IsRegular() {
		if errors.Is(err, fs.ErrNotExist) && s.folders.list(filepath.Dir(name)).has(escaped(filepath.Base(name))) && isPlainlyRotated(name, l.path) && !isLink(name) {
			l.unsettle(0) // a rotation is under way
		}
		return
	}
	c := s.byID[idOf(m.info)]
	if c == nil {
		switch p, taken := s.owner(idOf(m.info)); {
		case !taken:
			c = s.add(m, false)
		case p != nil && p.Role == copied:
			m.name = p.place
			c = s.add(m, true)
			s.lose(p) // it is paired again, unless the text that it is a copy of needs the file
			p.log.due = false
		case p != nil && !p.unmatched.IsZero():
			s.locate(p, m, false, s.now)
			return
		default:
			return
		}
	}
	if !slices.Contains(c.logs, l) {
		c.logs = append(c.logs, l)
	}
}

// owner returns the partition that has a file. It is nil for one of another task.
func (s *search) owner(id fileID) (_ *partition, taken bool) {
	if s.taken == nil {
		s.taken = map[fileID]*partition{}
		for _, m := range s.matches {
			s.taken[idOf(m.info)] = s.byPath[m.path]
		}
		for _, p := range s.open {
			s.taken[idOf(p.reader.info)] = p
		}
	}
	p, taken := s.taken[id]
	return p, taken
}
