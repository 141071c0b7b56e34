package file

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"time"
)

// role says why a file's text is known and yet not read.
type role string

const (
	// copied text is the start of another partition's. Earlier text was rotated before the first start, or packed once it had been read.
	copied  role = "copy"
	earlier role = "earlier"
)

// partition is one file's text, which it follows through renames, copies and compression.
// It is open, or closed at a known place, or absent.
type partition struct {
	position
	key string
	log *logFile
	// name is the path as the pattern matched it, for tuples.
	name string
	// place is a name by which the file can be opened, or "" if the partition is absent.
	place string
	// reader is nil unless the partition is open. Queued means that it waits for that.
	reader *lineReader
	queued bool
	// began is where reading began, and read is how far it has come.
	began, read cursor
	// unmatched is when the file last grew, once no pattern matches it any more.
	unmatched time.Time
	// finished means that this file will give no more lines. Idle means that it will give none until it changes.
	finished, idle bool
	// endSeen is the size that the file had when it was last read to its end, plus one.
	endSeen int64
	// seenIn is the last scan that found it.
	seenIn int
	// beforeLoss is the position as it was when a loss was last reported. Reporting means that the report awaits an ack.
	beforeLoss *position
	reporting  bool
	// dropped means that it has been forgotten.
	dropped bool
	// verifiedAt is when all its text was last checked, and growths counts the checks that found it to have only grown.
	verifiedAt time.Time
	growths    int
	audit      audit

	parsing
	// header is the last one read below the top of the file.
	header string
	saving
}

// newPartition names a partition at random, since both paths and inodes are used again for other text.
func newPartition(scope, path string) *partition {
	return &partition{key: scope + path + "#" + rand.Text()[:10], position: position{Format: positionFormat, Path: path}}
}

func (p *partition) absent() bool { return p.place == "" }

// current reports whether the text was last seen under the name that the log's writer uses.
func (p *partition) current() bool {
	return p.Path == p.log.path && p.Moved == "" && p.Role == "" && p.unmatched.IsZero()
}

// unread reports whether some text is known to lie past what has been read.
func (p *partition) unread() bool {
	return p.Role == "" && (p.Size > p.read.Offset || p.Unsized && p.Broken != p.Stamp.Bytes)
}

// untouched reports whether a file is known to have the text without a look inside.
func (p *partition) untouched(info os.FileInfo) bool {
	return p.Verified && p.Inode == inodeOf(info) && p.Stamp == stampOf(info) && p.Touched == touchOf(info)
}

// behind reports whether the file has more to read. It asks the file, since a busy spout may not have looked for a while.
func (p *partition) behind() bool {
	return p.queued || p.reader != nil && !p.finished && p.endSeen != p.reader.size()+1
}

// compareAge puts the older of two texts of one log first.
func compareAge(p, q *partition) int {
	switch {
	case p.current() && !q.current():
		return 1
	case q.current() && !p.current():
		return -1
	case p.Stamp.Modified != q.Stamp.Modified:
		return cmp.Compare(p.Stamp.Modified, q.Stamp.Modified)
	}
	return compareRotated(p.lastPath(), q.lastPath())
}

// lastPath returns where a text was last seen. An open file that has been removed is no longer renamed, so it goes by its copy.
func (p *partition) lastPath() string {
	if p.reader != nil && p.reader.removed() {
		for _, q := range p.log.members {
			if q.Role == copied && q.Head == p.Head && q.Size == p.Size {
				return cmp.Or(q.Moved, q.Path)
			}
		}
	}
	return cmp.Or(p.Moved, p.Path)
}

// advance notes how far the reader has come.
func (p *partition) advance() {
	p.changed = p.changed || p.Head != p.reader.head
	p.Head, p.read, p.Seen = p.reader.head, p.reader.at, p.reader.seen
	p.Size = max(p.Size, p.read.Offset)
}

// verifyDue reports whether a file that has grown is to be read again. That is done ever more seldom for one that keeps growing.
func (p *partition) verifyDue(now time.Time) bool {
	const pauseForEachByte, longestPause = 200 * time.Nanosecond, time.Hour
	pause := min(time.Duration(p.Seen.To)*pauseForEachByte<<min(p.growths, 16), longestPause)
	return p.Seen.To <= readSize || now.Sub(p.verifiedAt) >= pause
}

// check notes what has become of an open file, and returns errRewritten if it no longer has the text.
func (p *partition) check(now time.Time) error {
	r := p.reader
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	stamp := stampOf(info)
	changed, grown := stamp != p.Stamp, stamp.Bytes > p.Stamp.Bytes
	if r.packed || p.untouched(info) {
		return nil
	}
	p.Doubted = p.Doubted || p.Seen.To > 0 && (changed || p.Touched != 0 && p.Touched != touchOf(info))
	p.noteTouch(info)
	p.Verified = false
	past := isPast(stamp.Modified)
	whole := changed && !grown || (changed || past) && p.Seen.To <= verifyLimit && p.verifyDue(now)
	if !changed && !whole {
		p.Verified = past && p.Seen.To > verifyLimit
		return nil
	}
	head := p.Head
	if head.Size < headSize {
		top := r.readAt(make([]byte, headSize), 0)
		if p.read.Offset == 0 && decoderOf(top) != nil { // it was opened before it had its first bytes
			p.Size = 0
			return errRewritten
		}
		head = digestOf(string(top))
	}
	if !r.holds(p.Head, p.read) || whole && r.sum(p.Seen.From, p.Seen.To) != p.Seen || r.failure != nil {
		return r.mismatch()
	}
	if whole {
		p.verifiedAt, p.Doubted = now, false
	}
	if whole && grown {
		p.growths++
	}
	// So little text may also be the start of the next file's, so a rotation by copy would not show here.
	p.log.due = p.log.due || changed && p.Seen.To < headSize
	p.changed, p.idle = p.changed || changed || past, p.idle && !changed
	p.Stamp, p.Verified, p.Size, p.Head, r.head = stamp, whole && past, max(p.Size, stamp.Bytes), head, head
	p.noteBirth(r.file)
	return nil
}

func (p *partition) noteTouch(info os.FileInfo) {
	touched := pastOrZero(touchOf(info))
	p.changed, p.Touched = p.changed || p.Touched != touched, touched
}

func (p *partition) noteBirth(f *os.File) {
	if p.Born == 0 {
		p.Born = pastOrZero(birthOf(f))
	}
}

// loss returns the report that the text past some size is gone.
func (p *partition) loss(left int64) *flaw {
	name := cmp.Or(p.name, p.Path)
	cause := fmt.Errorf("at least %d bytes of %s, from offset %d, were removed or overwritten before they were read", p.Size-left, name, left)
	switch {
	case p.Unsized:
		cause = fmt.Errorf("%s, a packed file of %d bytes, was removed or overwritten when its text had been read to offset %d", name, p.Stamp.Bytes, left)
	case p.Size <= left:
		cause = fmt.Errorf("%s was rotated several times unseen, and the oldest of those files is gone, with whatever it had after offset %d", name, left)
	}
	p.name, p.reporting, p.beforeLoss = name, true, new(p.position)
	return &flaw{cause: cause, start: left, lost: true}
}
