package file

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"syscall"
	"time"
)

// mostOpen is how many files a task keeps open, where the process may have several times as many.
const mostOpen = 1024

// descriptors is the partitions that are open, and those that wait their turn. An open file can be read whatever becomes of its name.
type descriptors struct {
	open, queue []*partition
	// maxOpen is mostOpen if it is 0.
	maxOpen int
}

// shareOfDescriptors divides half of the process's limit among some tasks.
func shareOfDescriptors(tasks int) (int, error) {
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(max(limit.Cur/2/uint64(tasks), 2), mostOpen)), err
}

func (s *fileSet) enqueue(p *partition) {
	if !p.queued && p.reader == nil {
		p.queued, s.queue = true, append(s.queue, p)
	}
}

// fill opens the files that wait, as far as there is room or idle ones can make it. It stops at an error unless following.
func (s *fileSet) fill(now time.Time) (errs error) {
	limit := cmp.Or(s.maxOpen, mostOpen)
	for _, evenGrowing := range []bool{false, true} {
		for i := 0; i < len(s.open) && len(s.queue) > 0 && len(s.open)+len(s.queue) > limit; i++ {
			if p := s.open[i]; p.idle && (evenGrowing || p.growths == 0) && (p.unmatched.IsZero() || !p.unread()) && s.committed(p) {
				s.release(p, now)
				i--
			}
		}
	}
	for ; len(s.queue) > 0 && (len(s.open) < limit || !s.queue[0].queued); s.queue = s.queue[1:] {
		if p := s.queue[0]; p.queued {
			if errs = errors.Join(errs, s.openQueued(p, now)); errs != nil && !s.follow {
				break
			}
		}
	}
	return errs
}

// openQueued leaves it to a scan to find out what has become of a file that is not as it was.
func (s *fileSet) openQueued(p *partition, now time.Time) error {
	r, err := openLines(p.place)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		if s.follow {
			s.lose(p)
		}
		return err
	}
	if err == nil && inodeOf(r.info) == p.Inode && (!r.packed || stampOf(r.info) == p.Stamp) {
		s.attach(p, r)
		if err = p.check(now); !errors.Is(err, errRewritten) {
			return err
		}
	} else if err == nil {
		r.close()
	}
	s.lose(p)
	s.stale = true
	return nil
}

func (s *fileSet) attach(p *partition, r *lineReader) {
	r.head, r.at, r.seen = p.Head, p.read, p.Seen
	p.reader, p.queued, p.finished, p.idle, p.endSeen = r, false, false, false, 0
	p.changed = p.changed || !p.ownKey && p.bundle == nil
	s.open = append(s.open, p)
}

func (s *fileSet) detach(p *partition) {
	p.reader.close()
	p.reader, p.parsing = nil, parsing{}
	i := slices.Index(s.open, p)
	s.open = slices.Delete(s.open, i, i+1)
}

// release closes a file that has been read. If no pattern matches it, the spout stops watching it.
func (s *fileSet) release(p *partition, now time.Time) {
	s.detach(p)
	if !p.unmatched.IsZero() {
		p.place, p.unmatched, p.Missing, p.changed = "", time.Time{}, now, true
		p.log.due = p.log.due || len(p.log.members) > 1 // a copy of it may have been made
	}
}

// checkOpen notes how open files have changed, and closes those that are done with.
func (s *fileSet) checkOpen(now time.Time) (errs error) {
	for _, p := range slices.Clone(s.open) {
		switch err := p.check(now); {
		case errors.Is(err, errRewritten):
			s.rewritten(p)
		case err != nil:
			errs = errors.Join(errs, err)
		case p.finished && p.idle && s.committed(p):
			s.release(p, now)
		}
	}
	return errs
}

func (s *fileSet) close() {
	for _, p := range s.open {
		p.reader.close()
		p.reader = nil
	}
	s.open = nil
}
