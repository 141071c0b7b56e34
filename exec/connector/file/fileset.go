package file

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	// lingerTime is how long a file that was renamed or removed is watched for its writer's last lines.
	lingerTime = time.Minute
	// settleTime is how long a file that may be a rotated copy must be unchanged before it counts as new.
	// Until its copying is over and its original is gone, it cannot be recognised.
	settleTime = 2 * time.Second
	// forgetTime is how long the position of a file that is gone is kept.
	forgetTime = 7 * 24 * time.Hour
)

// fileSet is one task's share of the files that some patterns match, with a partition for each.
type fileSet struct {
	patterns []string
	follow   bool
	// scope starts the key of every partition, where each node reads its own files.
	scope        string
	index, tasks int

	partitions []*partition
	forgotten  []string
	// matched says whether the last scan found any file, for this task or another.
	matched bool

	// room, if set, is about the most bytes of positions that one call of changes may return. Half is for the files
	// that were read, whose positions cannot wait: taken counts those. Round counts the calls.
	room, taken, round int
	// deferred means that the last call left some changes for the next.
	deferred bool
}

// owns divides files among tasks by stem, so that a file and its rotated forms stay with one task.
func (s *fileSet) owns(path string) bool {
	return xxh3.HashString(stem(path))%uint64(s.tasks) == uint64(s.index)
}

func (s *fileSet) load(saved map[string][]byte) error {
	for _, key := range slices.Sorted(maps.Keys(saved)) {
		if strings.HasPrefix(key, s.scope+"/") {
			p, err := loadPartition(key, saved[key])
			if err != nil {
				return err
			}
			s.partitions = append(s.partitions, p)
		}
	}
	return nil
}

// start is the first scan. It also finds files that rotation took out of the patterns' reach unread.
func (s *fileSet) start(now time.Time) error {
	matches, err := findFiles(s.patterns, false)
	s.followMove(matches)
	matched := map[uint64]match{}
	for _, m := range matches {
		matched[inodeOf(m.info)] = m
	}
	s.partitions = slices.DeleteFunc(s.partitions, func(p *partition) bool {
		if m, ok := matched[p.Inode]; ok && extendsStem(m.path, p.Path) {
			return !s.owns(m.path)
		}
		return !s.owns(p.Path)
	})
	for _, p := range s.partitions {
		if _, ok := matched[p.Inode]; ok || p.Replaced || !Matches(s.patterns, p.Path) {
			continue
		}
		if m, ok := renamed(p.Path, p.Inode); ok {
			if r, err := openLines(m.name); err == nil && r.holds(p.Head, p.read) {
				p.attach(match{name: m.name, path: p.Path}, r)
			} else if err == nil {
				r.close()
			}
		}
	}
	return errors.Join(err, s.admit(matches, now))
}

// scan opens the files that are new, and notes those that were renamed or are gone.
func (s *fileSet) scan(now time.Time) error {
	matches, err := findFiles(s.patterns, false)
	s.matched = len(matches) > 0
	return errors.Join(err, s.admit(matches, now))
}

type newcomer struct {
	match
	reader *lineReader
}

func (s *fileSet) admit(matches []match, now time.Time) error {
	var errs []error
	var newcomers []newcomer
	for _, m := range s.track(matches, now) {
		if !s.owns(m.path) {
			continue
		}
		if r, err := openLines(m.name); err == nil {
			m.info = r.info
			newcomers = append(newcomers, newcomer{m, r})
		} else if !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	for _, kin := range kinships {
		newcomers = slices.DeleteFunc(newcomers, func(n newcomer) bool { return s.adopt(n, kin) })
	}
	for _, n := range newcomers {
		if s.unsettled(n, now) {
			n.reader.close()
			continue
		}
		for _, old := range s.partitions {
			if old.Path == n.path && old.Inode == inodeOf(n.info) && old.reader == nil && !old.Replaced {
				old.Replaced, old.changed = true, true
			}
		}
		p := newPartition(s.scope, n.path)
		p.attach(n.match, n.reader)
		s.partitions = append(s.partitions, p)
	}
	s.age(now)
	return errors.Join(errs...)
}

// track brings open files' names up to date, and returns the matches that are not open.
func (s *fileSet) track(matches []match, now time.Time) (others []match) {
	open := map[fileID]*partition{}
	for _, p := range s.partitions {
		if p.reader != nil {
			open[idOf(p.reader.info)] = p
		}
	}
	for _, m := range matches {
		p := open[idOf(m.info)]
		delete(open, idOf(m.info))
		switch {
		case p == nil:
			others = append(others, m)
		case p.reader.packed && (m.info.Size() != p.reader.info.Size() || !m.info.ModTime().Equal(p.reader.info.ModTime())):
			p.detach()
			others = append(others, m)
		case !p.reader.intact():
			p.rewritten()
			others = append(others, m)
		default:
			p.changed = p.changed || p.Path != m.path
			p.name, p.Path, p.unmatched = m.name, m.path, time.Time{}
		}
	}
	for _, p := range open {
		if p.unmatched.IsZero() {
			p.unmatched = now
		}
	}
	return others
}

// adopt gives a file to the partition whose text it holds, if there is one that has lost its own file.
func (s *fileSet) adopt(n newcomer, kin func(*partition, match) bool) bool {
	for _, p := range s.partitions {
		if p.reader != nil && p.unmatched.IsZero() || !kin(p, n.match) {
			continue
		}
		// While its own file is open, only a whole copy can stand in for it, and only once it is removed.
		if p.reader != nil && (!p.reader.removed() || !n.reader.packed && n.info.Size() < p.reader.size()) {
			continue
		}
		if n.reader.holds(p.Head, p.read) {
			if p.reader != nil {
				p.detach()
			}
			p.attach(n.match, n.reader)
			return true
		}
	}
	return false
}

// unsettled reports whether a file may be a copy in the making, so that it is too soon to call it new.
func (s *fileSet) unsettled(n newcomer, now time.Time) bool {
	if !s.follow || now.Sub(n.info.ModTime()).Abs() >= settleTime {
		return false
	}
	return n.reader.packed || slices.ContainsFunc(s.partitions, func(p *partition) bool {
		return p.reader != nil && p.Path != n.path && stem(p.Path) == stem(n.path) &&
			(n.info.Size() == 0 || p.reader.head.Size > 0 && n.reader.has(0, p.reader.head) && n.info.Size() <= p.reader.size())
	})
}

func (s *fileSet) age(now time.Time) {
	s.partitions = slices.DeleteFunc(s.partitions, func(p *partition) bool {
		switch {
		case p.reader != nil:
		case p.Missing.IsZero():
			p.Missing, p.changed = now, true
		case now.Sub(p.Missing) > forgetTime:
			s.forgotten = append(s.forgotten, p.key)
			return true
		}
		return false
	})
}

// changes returns the positions that have moved since it was last called. Nil forgets one.
func (s *fileSet) changes() map[string][]byte {
	changes := map[string][]byte{}
	used := 0
	s.deferred = false
	fits := func(weight int) bool {
		s.deferred = s.room > 0 && used > s.room/2
		used += weight
		return !s.deferred
	}
	for ; len(s.forgotten) > 0 && fits(len(s.forgotten[0])); s.forgotten = s.forgotten[1:] {
		changes[s.forgotten[0]] = nil
	}
	for _, p := range s.partitions {
		if p.changed && (p.moved || fits(p.weight())) {
			changes[p.key] = p.save()
		}
	}
	s.taken, s.round = 0, s.round+1
	return changes
}

func (s *fileSet) noteRead(p *partition) {
	if p.readIn != s.round+1 {
		p.readIn, s.taken = s.round+1, s.taken+p.weight()
	}
}

// spent reports whether reading must wait until positions have been taken.
func (s *fileSet) spent() bool { return s.room > 0 && s.taken > s.room/2 }

func (s *fileSet) close() {
	for _, p := range s.partitions {
		if p.reader != nil {
			p.detach()
		}
	}
}
