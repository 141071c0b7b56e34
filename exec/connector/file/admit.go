package file

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
)

// admit makes partitions for the files whose text no partition has.
func (s *search) admit() {
	var fresh []*logFile
	for _, c := range s.originalsFirst() {
		if !c.matched || c.placed || s.awaitsText(c) || s.isCopy(c) {
			continue
		}
		if c.packed && s.isRecent(c) || s.isBeingShredded(c) {
			s.postpone(c)
			continue
		}
		log := logOf(c.path)
		if i := slices.IndexFunc(c.logs, func(l *logFile) bool { return l.isRotation(c.path) && s.isWritten(l) }); i >= 0 {
			log = c.logs[i].path
		}
		if l := s.create(c, log, "").log; l.Since == 0 && !s.searched[l] {
			fresh, s.searched[l] = append(fresh, l), true
		}
	}
	for _, l := range fresh {
		folders := []string{filepath.Dir(l.path)}
		if s.scans == 1 {
			folders = append(folders, s.folders.list(folders[0]).folders...)
		}
		l.Since = s.since
		s.addRotated(l, folders)
	}
	s.admitRotated()
}

// originalsFirst puts the files at known logs' own paths before the others. Where a rotation has copied one and not yet
// truncated it, both have the same text, and the first to be admitted counts as the original.
func (s *search) originalsFirst() []*candidate {
	var own, others []*candidate
	for _, c := range s.candidates {
		if l := s.logAt(c.path); l != nil && s.succeeded[l] {
			own = append(own, c)
		} else {
			others = append(others, c)
		}
	}
	return append(own, others...)
}

// awaitsText reports whether a file is being packed from one that is read, and has no text yet to compare with that. Otherwise it
// makes sure that they are compared, since the other's log may be new in this scan.
func (s *search) awaitsText(c *candidate) bool {
	plain := s.byPath[withoutPacking(c.path)]
	if plain == nil || !c.isBeingPacked() {
		return false
	}
	if !slices.Contains(c.logs, plain.log) {
		c.logs = append(c.logs, plain.log)
	}
	return c.probe() && c.top == "" && (!c.packed || c.stamp.Modified != plain.Stamp.Modified)
}

// admitRotated deals with the rotated files that no pattern matches, oldest first.
func (s *search) admitRotated() {
	rotated := map[*logFile][]*candidate{}
	for _, c := range s.candidates {
		for _, l := range c.logs {
			if !c.placed && !c.matched && mayBeRotated(c.path, l.path) {
				rotated[l] = append(rotated[l], c)
			}
		}
	}
	for l := range s.searched {
		if len(l.members) == 0 {
			continue
		}
		files := rotated[l]
		slices.SortFunc(files, compareFiles)
		if l.Since == 0 || l.newForm {
			s.passEarlier(l, files)
		}
		for _, c := range files {
			switch {
			case c.placed || !s.wants(l, c) || c.isBeingPacked() || s.isCopy(c):
			case c.packed && s.isRecent(c) || s.isBeingShredded(c):
				s.postpone(c)
			case c.stamp.Bytes > 0:
				s.create(c, l.path, "")
			}
		}
	}
}

// wants reports whether a file that no pattern matches has been a log since the spout began to read that.
func (s *search) wants(l *logFile, c *candidate) bool {
	return c.stamp.Modified >= l.Since && l.isRotation(c.path)
}

// passEarlier sets apart the rotated files that are older than all of a log's known texts. Their times tell most of them,
// but the newest may yet be written to or packed, so those get partitions.
func (s *search) passEarlier(l *logFile, files []*candidate) {
	const newest = 2
	l.newForm = false
	known := slices.DeleteFunc(slices.Clone(l.members), func(p *partition) bool { return p.Role != "" || p.absent() && p.seenIn != s.scans })
	if len(known) == 0 {
		l.Since = cmp.Or(l.Since, s.now.UnixNano())
		return
	}
	oldest, first := slices.MinFunc(known, compareAge), l.Since == 0
	if first {
		l.passOver(max(min(oldest.Stamp.Modified, s.now.UnixNano()), 1))
	} else if oldest.current() || slices.ContainsFunc(l.members, func(p *partition) bool { return p.Role == "" && !slices.Contains(known, p) }) {
		return
	}
	file := fileOf(oldest, files)
	for i, c := range files {
		older := oldest.current() || compareFiles(c, file) < 0
		if !older || c.placed || !first && (l.isNear(c.path) || c.stamp.Modified < l.Since || c.stamp.Modified > max(l.Since, s.since) || s.isCopy(c)) {
			continue
		}
		if (c.stamp.Modified >= l.Since || i >= len(files)-newest) && c.probe() {
			s.create(c, l.path, earlier)
		}
	}
}

// fileOf returns the name and time by which a text is ordered among rotated files. One whose own file was removed goes by its copy's.
func fileOf(p *partition, rotated []*candidate) *candidate {
	if i := slices.IndexFunc(rotated, func(c *candidate) bool { return c.replaces(p) }); i >= 0 {
		return rotated[i]
	}
	return &candidate{match: match{path: cmp.Or(p.Moved, p.Path)}, stamp: p.Stamp}
}

func (s *search) isRecent(c *candidate) bool {
	return s.follow && s.now.Sub(time.Unix(0, c.stamp.Modified)).Abs() < settleTime
}

// isBeingShredded reports whether a rotated file has just been written over with random bytes, as it is before it is removed.
func (s *search) isBeingShredded(c *candidate) bool {
	isNoise := func(r rune) bool { return r < ' ' && r != '\x1b' && !unicode.IsSpace(r) }
	return s.isRecent(c) && slices.ContainsFunc(c.logs, func(l *logFile) bool {
		return l.isRotation(c.path) && (strings.ContainsFunc(c.top, isNoise) ||
			slices.ContainsFunc(l.members, func(p *partition) bool { return p.absent() && p.Inode == inodeOf(c.info) && p.Path == c.path }))
	})
}

// isCopy deals with a file if it repeats the text of a log that it is named after, or if it cannot be read.
func (s *search) isCopy(c *candidate) bool {
	if !c.probe() {
		return true
	}
	for _, l := range c.logs {
		if s.isRecent(c) && (c.packed || c.top == "") {
			s.postpone(c)
			return true
		}
		for _, p := range l.members {
			if p.Role == "" && s.mayRepeat(c, p) && s.takeCopy(p, c) {
				return true
			}
		}
	}
	return c.err != nil
}

func (s *search) takeCopy(p *partition, c *candidate) bool {
	switch {
	case c.packed && c.top == "" && c.stamp.Modified == p.Stamp.Modified && (!p.absent() || !p.unread()):
		s.create(c, p.log.path, earlier) // it cannot be unpacked, but its compressor kept the time of this text
	case !p.absent() && c.isCopyOf(p):
		if s.isRecent(c) {
			s.postpone(c)
		} else {
			s.create(c, p.log.path, copied)
		}
	case p.reader != nil && p.Head.Size > 0 && p.reader.removed() && c.holds(p):
		s.adopt(p, c)
	case p.absent() && p.seenIn != s.scans && c.isShortCopyOf(p):
		if c.measure().To >= p.read.Offset && c.with(func(r *lineReader) bool { return r.holds(p.Head, p.read) }) {
			p.Seen = c.measure()
			s.adopt(p, c)
		} else if c.measure().To < p.read.Offset {
			s.create(c, p.log.path, copied)
		}
		return c.placed
	default:
		return false
	}
	return true
}

// create makes a partition for a file that has been probed. One that waits to be read is not saved until it is open.
func (s *search) create(c *candidate, log string, role role) *partition {
	path := log
	if c.matched {
		path = c.path
	}
	p := newPartition(s.scope, path)
	s.join(p, log)
	s.partitions, s.admitted = append(s.partitions, p), s.admitted+1
	p.Role, p.Head, p.Unsized = role, digestOf(c.top), true
	switch {
	case role == copied:
		p.Seen, p.Size, p.Unsized = c.measure(), c.measure().To, false
	case role == earlier && !c.packed:
		p.Size, p.Unsized = c.stamp.Bytes, false
		c.with(func(r *lineReader) bool { p.Seen = r.sum(max(p.Size-readSize, 0), p.Size); return true })
	}
	s.adopt(p, c)
	if role != "" {
		return p
	}
	if p.place != "" && (p.unread() || s.follow) {
		s.enqueue(p)
	}
	p.changed = !p.queued
	for _, old := range p.log.members {
		if !old.absent() || old.Role != "" || old.seenIn == s.scans {
			continue
		}
		if old.Path == c.path && old.Inode == p.Inode && !old.Replaced {
			old.Replaced, old.changed = true, true
		}
		justMissed := old.Missing.IsZero() || s.now.Sub(old.Missing).Abs() < 2*settleTime
		if c.path != log && old.current() && old.Head.Size > 0 && justMissed && old.beforeLoss == nil && !old.finished && p.Stamp.Modified >= old.Stamp.Modified {
			old.Gap, old.changed = true, true
		}
	}
	return p
}
