package file

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// rotation is what the spout has learnt of how a log is rotated. Each of the log's positions has it.
type rotation struct {
	// Since is a time in nanoseconds. An unknown rotated file that was last changed before it is not read.
	Since int64 `json:"since,string,omitempty"`
	// Form is that of a name under which the log's own text was found.
	Form string `json:"form,omitempty"`
}

// logFile is a path that is written to, with a partition for each text that it has had. Most files are never rotated, and have one.
type logFile struct {
	path string
	rotation
	members []*partition
	// due means that the next scan must look at its rotated files. Unsettled means that the last could not tell what one of them is.
	due, unsettled bool
	// unsettledFrom is the earliest time of the last change of such a file.
	unsettledFrom int64
	// newForm means that Form has changed since its rotated files were looked at.
	newForm bool
	// emptyUntil is the earliest time that later text can have, if the last scan found the log empty. Otherwise it is 0.
	emptyUntil int64
}

func (s *fileSet) logAt(path string) *logFile { return s.logs[filepath.Base(path)][filepath.Dir(path)] }

func (s *fileSet) join(p *partition, path string) {
	l := s.logAt(path)
	if l == nil {
		name := filepath.Base(path)
		if s.logs[name] == nil {
			s.logs[name] = map[string]*logFile{}
		}
		l = &logFile{path: path}
		s.logs[name][filepath.Dir(path)] = l
	}
	l.Since, l.Form = max(l.Since, p.Since), cmp.Or(l.Form, p.Form)
	p.log, l.members = l, append(l.members, p)
}

func (s *fileSet) leave(p *partition) {
	l, name := p.log, filepath.Base(p.log.path)
	l.members = slices.DeleteFunc(l.members, func(q *partition) bool { return q == p })
	if len(l.members) == 0 {
		delete(s.logs[name], filepath.Dir(l.path))
	}
	if len(s.logs[name]) == 0 {
		delete(s.logs, name)
	}
}

// noteRotation learns from the name that a member's text has been found under.
func (l *logFile) noteRotation(path string) {
	if form := formOf(path, l.path); form != l.Form && strings.Contains(filepath.Base(form), "#") {
		l.Form, l.due, l.newForm = form, true, true
	}
}

// noteText takes note of whether a member is the log's own file, and empty.
func (l *logFile) noteText(p *partition) {
	switch {
	case !p.current() || p.Replaced || !p.Missing.IsZero():
	case p.Head.Size > 0:
		l.emptyUntil = 0
	case p.Verified:
		l.emptyUntil = p.Stamp.Modified + 1
	default:
		l.emptyUntil = p.Stamp.Modified
	}
}

// isBlind reports whether neither a text nor a form is known by which to find the log's next rotated file.
func (l *logFile) isBlind() bool { return l.emptyUntil != 0 && l.Form == "" }

// hadOwnName reports whether the log's path has been written to. A form shows that even while a rotation has left no file there.
func (l *logFile) hadOwnName() bool {
	return l.Form != "" || slices.ContainsFunc(l.members, func(p *partition) bool { return p.Path == l.path })
}

// passOver raises Since, so that a rotated file whose partition is forgotten is not read again.
func (l *logFile) passOver(since int64) {
	if since > l.Since {
		l.Since, l.members[len(l.members)-1].changed = since, true
	}
}

// isRotation reports whether a file's name and folder leave no doubt that it has been this log.
func (l *logFile) isRotation(path string) bool {
	return isPlainlyRotated(path, l.path) && l.isNear(path) || l.Form != "" && formOf(path, l.path) == l.Form
}

// isNear reports whether a file is in the log's folder, or in one just below.
func (l *logFile) isNear(path string) bool {
	folder, own := filepath.Dir(path), filepath.Dir(l.path)
	return folder == own || filepath.Dir(folder) == own
}

// unsettle leaves a rotated file to the next scan.
func (l *logFile) unsettle(modified int64) {
	if !l.unsettled || modified < l.unsettledFrom {
		l.unsettledFrom = modified
	}
	l.due, l.unsettled = true, true
}

// holdsBack reports whether a text must not be begun, since an older one may yet turn up.
func (l *logFile) holdsBack(p *partition) bool {
	return l.unsettled && p.read.Offset == 0 && (p.current() || p.Stamp.Modified >= l.unsettledFrom)
}

// first returns the partition to read in place of p, so that a log's texts come in the order that they were written.
func (l *logFile) first(p *partition) *partition {
	if len(l.members) == 1 || !l.hadOwnName() {
		return p
	}
	for _, q := range l.members {
		if q != p && q.behind() && compareAge(q, p) < 0 {
			p = q
		}
	}
	return p
}
