package file

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	// lingerTime is how long a file that was renamed or removed is watched for its writer's last lines.
	lingerTime = time.Minute
	// settleTime is how long a rotation may take. A file that may be a copy in the making must be unchanged for that long
	// before it counts as new, and text must be missing for that long before it counts as lost.
	settleTime = 2 * time.Second
	// The position of a file that is gone is kept for forgetTime, in case it comes back. But while there are more than
	// absentLimit such, each new file makes the spout forget some of them.
	forgetTime                   = 7 * 24 * time.Hour
	absentLimit, forgottenForNew = 1024, 8
)

// fileSet is one task's share of the files that some patterns match, with a partition for each.
type fileSet struct {
	patterns []string
	follow   bool
	// scope starts the key of every partition, where each node reads its own files.
	scope        string
	index, tasks int
	// since is the time, in nanoseconds, from which the rotated files of a log that is new to the spout are read. It is 0 before the first start.
	since int64

	partitions []*partition
	// byPath has the partitions that are at a path which a pattern matches.
	byPath map[string]*partition
	// logs is by name and then by folder.
	logs   map[string]map[string]*logFile
	finder finder
	scans  int
	// matched says whether the last scan found any file, for this task or another. Stale means that it is known to be out of date.
	matched, stale bool
	// lost holds the absent partitions whose loss is to be reported.
	lost       []*partition
	lastBundle int64

	descriptors
	commits
}

// owns divides files among tasks by stem, so that a file and its rotated forms stay with one task.
func (s *fileSet) owns(path string) bool {
	return s.tasks == 1 || xxh3.HashString(stem(path))%uint64(s.tasks) == uint64(s.index)
}

// start is the first scan. It takes over from the set that a rollback ended, if there is one.
func (s *fileSet) start(now time.Time, before *fileSet) error {
	s.byPath, s.logs = map[string]*partition{}, map[string]map[string]*logFile{}
	matches, err := s.finder.find(s.patterns, false, nil)
	s.followMove(matches)
	matched := map[uint64]match{}
	for _, m := range matches {
		matched[inodeOf(m.info)] = m
	}
	s.partitions = slices.DeleteFunc(s.partitions, func(p *partition) bool {
		if m, ok := matched[p.Inode]; ok && (stampOf(m.info) == p.Stamp || mayBeRotated(m.path, cmp.Or(p.Log, p.Path))) {
			return !s.owns(m.path)
		}
		return !s.owns(p.Path)
	})
	for _, p := range s.partitions {
		s.join(p, cmp.Or(p.Log, p.Path))
		p.log.due = true
		p.log.noteText(p)
	}
	if before != nil {
		s.inherit(before, now)
	}
	err = errors.Join(err, s.update(matches, now))
	s.since = cmp.Or(s.since, now.UnixNano())
	return err
}

// scan finds the files that are new, and notes those that were renamed or are gone.
func (s *fileSet) scan(now time.Time) error {
	matches, err := s.finder.find(s.patterns, false, func(path string) bool {
		if p := s.byPath[path]; p != nil {
			return p.reader != nil || !p.Verified || len(p.log.members) > 1
		}
		return s.owns(path)
	})
	return errors.Join(err, s.update(matches, now))
}

func (s *fileSet) update(matches []match, now time.Time) error {
	s.scans++
	s.matched, s.stale = len(matches) > 0, false
	checking := s.checkOpen(now)
	search := newSearch(s, matches, now)
	search.run(s.track(matches, now))
	s.age(now, search.admitted)
	return errors.Join(checking, errors.Join(search.errs...), s.fill(now))
}

// track brings partitions' names up to date, and returns the matches that are not known to be theirs.
func (s *fileSet) track(matches []match, now time.Time) (others []match) {
	open := map[fileID]*partition{}
	for _, p := range s.open {
		open[idOf(p.reader.info)] = p
	}
	for _, m := range matches {
		p, closed := open[idOf(m.info)], s.byPath[m.path]
		switch {
		case p != nil && p.reader.packed && stampOf(m.info) != p.Stamp:
			s.lose(p)
			others = append(others, m)
		case p != nil:
			s.locate(p, m, true, now)
		case closed != nil && closed.reader == nil && (m.cached || closed.untouched(m.info)):
			closed.seenIn = s.scans
		case s.owns(m.path):
			others = append(others, m)
		}
	}
	for _, p := range s.partitions {
		switch {
		case p.seenIn == s.scans || p.absent():
		case p.reader != nil:
			s.noteUnmatched(p, now)
		case p.unmatched.IsZero() && !isHidden(p.place):
			s.lose(p)
		}
	}
	return others
}

// isHidden reports whether an error keeps the spout from seeing if a file is there.
func isHidden(name string) bool {
	_, err := os.Stat(name)
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}

// locate notes where a partition's file is.
func (s *fileSet) locate(p *partition, m match, matched bool, now time.Time) {
	was := [2]string{p.Path, p.Moved}
	s.unindex(p)
	p.place, p.seenIn = m.name, s.scans
	if matched {
		p.name, p.Path, p.Moved, p.unmatched, s.byPath[m.path] = m.name, m.path, "", time.Time{}, p
	} else {
		p.name, p.Moved, p.unmatched = cmp.Or(p.name, m.name), m.path, cmp.Or(p.unmatched, now)
	}
	if was == [2]string{p.Path, p.Moved} {
		return
	}
	p.changed = true
	switch rotated := mayBeRotated(m.path, p.log.path); {
	case rotated && p.Role == "":
		p.log.noteRotation(m.path)
	case !rotated && matched && m.path != p.log.path:
		s.leave(p)
		s.join(p, logOf(m.path))
	}
}

// noteUnmatched saves where an open file has gone, so that it can be found after a restart.
func (s *fileSet) noteUnmatched(p *partition, now time.Time) {
	s.unindex(p)
	p.unmatched = cmp.Or(p.unmatched, now)
	if m, err := matchOf(pathOf(p.reader.file)); err == nil && idOf(m.info) == idOf(p.reader.info) && m.path != p.Path {
		s.locate(p, m, false, now)
	}
}

func (s *fileSet) unindex(p *partition) {
	if s.byPath[p.Path] == p {
		delete(s.byPath, p.Path)
	}
}

// lose makes a partition absent, and has the next scan look for its text.
func (s *fileSet) lose(p *partition) {
	if p.reader != nil {
		s.detach(p)
	}
	s.unindex(p)
	p.place, p.queued, p.unmatched, p.log.due = "", false, time.Time{}, true
}

// rewritten gives up a file that now holds other text. A copy of the old text may yet turn up.
func (s *fileSet) rewritten(p *partition) {
	s.lose(p)
	p.Replaced, p.changed, s.stale = true, true, true
}

// age reports the absent partitions that had unread text, and forgets the others in time.
func (s *fileSet) age(now time.Time, admitted int) {
	var absent []*partition
	s.lost = nil
	for _, p := range s.partitions {
		if !p.absent() {
			p.log.noteText(p)
			continue
		}
		if p.Missing.IsZero() {
			p.Missing, p.changed = now, p.changed || p.ownKey
		}
		switch {
		case p.reporting:
		case !p.unread() && !p.Gap:
			absent = append(absent, p)
		case s.follow && (p.log.unsettled || now.Sub(p.Missing).Abs() < settleTime):
			p.log.due = true
		default:
			s.lost = append(s.lost, p)
		}
	}
	excess := min(len(absent)-absentLimit, admitted*forgottenForNew)
	if excess > 0 {
		slices.SortStableFunc(absent, func(p, q *partition) int { return p.Missing.Compare(q.Missing) })
	}
	for i, p := range absent {
		if (i < excess || now.Sub(p.Missing) > forgetTime) && !p.log.unsettled {
			since := min(p.Stamp.Modified+1, now.UnixNano())
			p.log.passOver(since)
			s.since = max(s.since, since)
			s.forget(p)
		}
	}
	s.partitions = slices.DeleteFunc(s.partitions, func(p *partition) bool { return p.dropped })
}

// forget leaves it to age to take the partition off the list.
func (s *fileSet) forget(p *partition) {
	if p.ownKey {
		s.forgotten = append(s.forgotten, p.key)
	}
	s.unbundle(p)
	s.unindex(p)
	s.leave(p)
	p.dropped, p.place = true, ""
}
