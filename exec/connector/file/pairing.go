package file

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// seeking reports whether a partition needs a file. One that waits under a name that no pattern matches may have been rotated again.
func (s *search) seeking(p *partition) bool {
	return !p.dropped && (p.absent() || p.reader == nil && !p.unmatched.IsZero() && p.seenIn != s.scans && s.searched[p.log])
}

// pairFiles gives partitions the very files that they had, or those that a move to another disk made of them.
func (s *search) pairFiles() {
	byInode, byStamp := map[uint64][]*candidate{}, map[stamp][]*candidate{}
	for _, c := range s.candidates {
		if !c.placed {
			byInode[inodeOf(c.info)] = append(byInode[inodeOf(c.info)], c)
			byStamp[c.stamp] = append(byStamp[c.stamp], c)
		}
	}
	// Copies come last, so that the text which they are of can have their files.
	for _, p := range s.partitions {
		if s.seeking(p) && p.Role != copied {
			s.pair(p, byInode[p.Inode], func(c *candidate) bool { return c.isFileOf(p) })
		}
	}
	for _, p := range s.partitions {
		if s.seeking(p) && p.Role == "" && p.Verified && !p.Replaced && len(byStamp[p.Stamp]) == 1 {
			s.pair(p, byStamp[p.Stamp], func(c *candidate) bool { return filepath.Base(c.path) == filepath.Base(p.Path) })
		}
	}
}

// pairTexts gives partitions other files that hold their text: one at the same path, or a rotated copy.
func (s *search) pairTexts() {
	atPath, rotated := map[string][]*candidate{}, map[*logFile][]*candidate{}
	for _, c := range s.candidates {
		if c.matched && !c.placed {
			atPath[c.path] = []*candidate{c}
		}
		for _, l := range c.logs {
			if !c.placed && mayBeRotated(c.path, l.path) {
				rotated[l] = append(rotated[l], c)
			}
		}
	}
	for _, p := range slices.Backward(s.partitions) {
		if found := atPath[p.Path]; found != nil && !p.Replaced && p.Moved == "" && p.Role == "" && (s.seeking(p) || p.reader != nil && p.reader.removed()) {
			// It was restored, or written anew with more lines.
			s.pair(p, found, func(c *candidate) bool { return p.reader == nil || c.probe() && c.stamp.Bytes >= p.reader.size() })
		}
	}
	for l, files := range rotated {
		// Of several copies, the newest has the most. Of several texts that a file starts with, the longest is its own.
		slices.SortFunc(files, func(a, b *candidate) int { return compareFiles(b, a) })
		members := slices.SortedStableFunc(slices.Values(l.members), func(p, q *partition) int {
			return cmp.Or(cmp.Compare(p.Role, q.Role), cmp.Compare(q.Seen.To, p.Seen.To))
		})
		for _, p := range members {
			if s.seeking(p) && (p.Head.Size > 0 || p.Role != "") {
				s.pair(p, files, func(c *candidate) bool {
					return s.mayRepeat(c, p) && s.mayHave(c, p) && (p.Role == copied || !c.isBeingPacked())
				})
			}
		}
	}
	for _, p := range s.partitions {
		if s.seeking(p) && !p.absent() {
			s.lose(p)
		}
	}
}

// learnForms finds how a log is rotated where no partition's text has moved: its open file was copied or packed and then removed, or it had no text.
func (s *search) learnForms() {
	for _, c := range s.candidates {
		for _, l := range c.logs {
			switch {
			case c.placed || l.isRotation(c.path) || c.stamp.Modified < l.Since || !mayBeRotated(c.path, l.path):
			case slices.ContainsFunc(l.members, c.replaces):
				l.noteRotation(c.path)
			case !c.matched && c.followsEmpty(l):
				l.noteRotation(c.path)
				l.passOver(l.emptyUntil)
			}
		}
	}
}

// followsEmpty reports whether a file seems to have what was written to a log since that was seen empty.
// A name such as app.1.log may be a worker's own log, so it counts only if the log has been replaced or emptied again.
func (c *candidate) followsEmpty(l *logFile) bool {
	if !l.isBlind() || c.stamp.Modified < l.emptyUntil || !isPlainlyRotated(c.path, l.path) && !keepsExtension(c.path, l.path) {
		return false
	}
	mayBeLog := numberedName.MatchString(c.path) && !isPlainlyRotated(c.path, l.path) && c.path == withoutPacking(c.path)
	return !mayBeLog || slices.ContainsFunc(l.members, func(p *partition) bool {
		return p.Role == "" && p.Head.Size == 0 && (p.absent() || p.Stamp.Modified >= l.emptyUntil)
	})
}

// mayRepeat reports whether a rotation can have copied a partition's text to a file. In a spool, job-2.json and msg.2 are no copies of job.json and msg.1.
func (s *search) mayRepeat(c *candidate, p *partition) bool {
	l := p.log
	switch {
	case !c.matched || c.path != withoutPacking(c.path) && p.Path == withoutPacking(p.Path):
		return true
	case !s.isWritten(l):
		return false
	}
	return strings.HasPrefix(filepath.Base(c.path), filepath.Base(l.path)) || keepsExtension(c.path, l.path) || l.isRotation(c.path)
}

// isWritten reports whether a log has a file under its own name, or had one. Otherwise its members only have numbered names.
func (s *search) isWritten(l *logFile) bool {
	written, known := s.written[l]
	if !known {
		written = s.folders.list(filepath.Dir(l.path)).has(filepath.Base(l.path)) || l.hadOwnName()
		s.written[l] = written
	}
	return written
}

func compareFiles(a, b *candidate) int {
	return cmp.Or(cmp.Compare(a.stamp.Modified, b.stamp.Modified), compareRotated(a.path, b.path))
}

// mayHave reports whether a file that is named after a partition's log may have been made from the partition's.
func (s *search) mayHave(c *candidate, p *partition) bool {
	recent := c.stamp.Modified >= p.Stamp.Modified-int64(settleTime)
	// Another log, such as app-2.log beside app.log, may begin with the same header or banner. It would be older than a copy.
	named := p.log.isRotation(c.path) || c.probe() && (c.born == 0 || c.born >= p.Stamp.Modified || p.Seen.To >= headSize || c.packed)
	return (recent || p.Missing.IsZero() || c.matched) && named
}

func (s *search) pair(p *partition, files []*candidate, related func(*candidate) bool) {
	for _, c := range files {
		if !c.placed && related(c) && c.holds(p) {
			s.adopt(p, c)
			return
		}
	}
}

// adopt gives a partition a file that holds its text.
func (s *search) adopt(p *partition, c *candidate) {
	if p.reader != nil {
		s.detach(p)
	}
	if !c.unchanged(p) {
		sized := c.isPackedFormOf(p) || p.Role != "" && !p.Unsized || p.Stamp == c.stamp && !p.Unsized
		p.Inode, p.Born, p.Stamp, p.Verified, p.Unsized = inodeOf(c.info), pastOrZero(c.born), c.stamp, c.past, c.packed && !sized
		p.changed, p.verifiedAt, p.Doubted = true, s.now, p.Seen.To > verifyLimit && p.Role == "" && !c.packed
		if len(c.top) > p.Head.Size {
			p.Head = digestOf(c.top)
		}
		if p.Role == "" && p.Seen.To-p.Seen.From < p.read.Offset && p.read.Offset <= verifyLimit {
			c.with(func(r *lineReader) bool { p.Seen = r.sum(0, max(p.read.Offset, p.Seen.To)); return true })
		}
		if p.Role == "" && !c.packed {
			p.Size = max(p.Size, c.stamp.Bytes)
		}
	}
	p.noteTouch(c.info)
	c.placed, p.Replaced, p.Gap = true, false, false
	s.locate(p, c.match, c.matched, s.now)
	// A file that may yet grow is opened while there is room, so that its last lines can be read even if it is removed.
	mayGrow := c.matched || p.Missing.IsZero() && s.now.Sub(c.info.ModTime()).Abs() < lingerTime
	switch {
	case p.unread() || p.needsAudit(s.follow) && c.matched || p.Role == "" && s.follow && mayGrow && len(s.open)+len(s.queue) < cmp.Or(s.maxOpen, mostOpen)/2 && c.probe() && !c.packed:
		s.enqueue(p)
	case !c.matched:
		p.place, p.unmatched = "", time.Time{}
		return
	}
	p.changed, p.Missing = p.changed || !p.Missing.IsZero() && p.ownKey, time.Time{}
}
