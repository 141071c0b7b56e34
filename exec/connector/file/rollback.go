package file

import (
	"cmp"
	"sync"
	"time"

	"github.com/gale/gale/conf"
)

// handOverTime is how long the files of a closed spout stay open for the instance that follows a rollback.
const handOverTime = time.Minute

// taskKey names a task within this process.
type taskKey struct {
	topology     *conf.Topology
	worker, task int
}

// closedSets holds, by taskKey, the file set of a spout that was closed. A file that was moved or removed can be read again only through it.
var closedSets sync.Map

func handOver(key taskKey, s *fileSet) {
	if older, ok := closedSets.Swap(key, s); ok {
		older.(*fileSet).close()
	}
	time.AfterFunc(handOverTime, func() {
		if closedSets.CompareAndDelete(key, s) {
			s.close()
		}
	})
}

// takeOver returns nil if there is no set to take.
func takeOver(key taskKey) *fileSet {
	taken, _ := closedSets.LoadAndDelete(key)
	s, _ := taken.(*fileSet)
	return s
}

// inherit takes the open files of the set before a rollback, and the partitions that it never got to commit.
func (s *fileSet) inherit(before *fileSet, now time.Time) {
	defer before.close()
	s.since = cmp.Or(s.since, before.since)
	saved, known := map[string]*partition{}, map[string]bool{}
	for _, p := range before.partitions {
		known[p.key] = true
	}
	// If the task ran elsewhere in between, it may have saved the same text under another key.
	foreign := map[string]bool{}
	for _, p := range s.partitions {
		saved[p.key] = p
		foreign[p.log.path] = foreign[p.log.path] || !known[p.key] && p.Missing.IsZero() && p.bundle == nil
	}
	before.open = nil
	for _, old := range before.partitions {
		p, r := saved[old.key], old.reader
		if p == nil && !foreign[old.log.path] {
			p = &partition{key: old.key, position: old.position, began: old.began, read: old.began}
			p.Acked, p.Header, p.Broken, p.Losses, p.Missing, p.rotation = old.began, "", 0, 0, time.Time{}, old.log.rotation
			p.changed = !old.queued
			s.partitions = append(s.partitions, p)
			s.join(p, old.log.path)
			p.log.due = true
		}
		if p == nil || p.Acked.Offset > old.read.Offset {
			if r != nil {
				before.open = append(before.open, old)
			}
			continue
		}
		// What was learnt of the file since the commit still holds.
		committed := p.position
		p.Inode, p.Born, p.Head, p.Seen, p.Stamp, p.Verified = old.Inode, old.Born, old.Head, old.Seen, old.Stamp, old.Verified
		p.Touched = old.Touched
		extent := &old.position
		if old.Losses > p.Losses && old.beforeLoss != nil { // the report was rolled back
			extent = old.beforeLoss
		}
		p.Size, p.Unsized, p.Gap = max(p.Size, extent.Size), extent.Unsized, extent.Gap
		p.name, p.Path, p.Moved, p.Replaced = old.name, old.Path, old.Moved, old.Replaced
		p.changed = p.changed || p.position != committed
		p.log.Form = cmp.Or(old.log.Form, p.log.Form)
		if r != nil {
			p.place, p.Missing, p.verifiedAt, p.growths = old.place, time.Time{}, old.verifiedAt, old.growths
			if !old.unmatched.IsZero() {
				p.unmatched = now
			}
			s.attach(p, r.twin(nil))
		}
	}
}
