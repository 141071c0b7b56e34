package file

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"os"
)

// candidate is a file whose text a scan has yet to place.
type candidate struct {
	match
	stamp stamp
	// matched is false for one that was found only by being named after a log.
	matched bool
	// logs are those that it is named after.
	logs []*logFile
	// placed means that the scan is done with it. Err is why it could not be read.
	placed bool
	err    error

	// The rest is known once it has been probed. Whole is set by measure.
	probed, packed, past bool
	top                  string
	born                 int64
	whole                *checksum
}

// errMoved means that a name led to another file than a moment before.
var errMoved = errors.New("the file was moved")

// with opens the file for one check, so that a scan needs few descriptors.
func (c *candidate) with(check func(*lineReader) bool) bool {
	if c.err != nil {
		return false
	}
	r, err := openLines(c.name)
	if errors.Is(err, fs.ErrNotExist) {
		err = errMoved
	}
	if c.err = err; err != nil {
		return false
	}
	defer r.close()
	if !os.SameFile(r.info, c.info) {
		c.err = errMoved
		return false
	}
	passed := check(r)
	c.err = r.failure
	return passed && c.err == nil
}

func (c *candidate) probe() bool {
	if !c.probed {
		c.probed = c.with(func(r *lineReader) bool {
			c.stamp, c.packed, c.born = stampOf(r.info), r.packed, birthOf(r.file)
			c.past = isPast(c.stamp.Modified)
			c.top = string(r.readAt(make([]byte, headSize), 0))
			return true
		})
	}
	return c.probed && c.err == nil
}

func (c *candidate) startsWith(head digest) bool {
	return c.probe() && head.Size <= len(c.top) && (head.Size == 0 || digestOf(c.top[:head.Size]) == head)
}

// measure returns the checksum of all the text.
func (c *candidate) measure() checksum {
	if c.whole == nil {
		c.whole = new(checksum)
		c.with(func(r *lineReader) bool {
			*c.whole = r.sum(0, math.MaxInt64)
			return true
		})
	}
	return *c.whole
}

// hasStampOf reports whether the file looks like a partition's from outside, whatever has touched it.
func (c *candidate) hasStampOf(p *partition) bool {
	return p.Verified && p.Inode == inodeOf(c.info) && p.Stamp == c.stamp
}

// unchanged spares unpacking a rotated file each time that it is renamed.
func (c *candidate) unchanged(p *partition) bool {
	return p.untouched(c.info) || c.hasStampOf(p) && c.path != cmp.Or(p.Moved, p.Path) && c.probe() && c.packed && c.born != 0 && c.born == p.Born
}

// isFileOf reports whether this is the very file that a partition had, under whatever name.
func (c *candidate) isFileOf(p *partition) bool {
	switch {
	case p.Inode != inodeOf(c.info) || p.Replaced:
		return false
	case c.unchanged(p):
		return true
	case c.probe() && c.born != 0 && p.Born != 0:
		return c.born == p.Born
	}
	return c.hasStampOf(p) || c.path == p.Path || p.Head.Size > 0 && (c.path == p.Moved || mayBeRotated(c.path, p.log.path))
}

// isPackedFormOf spares unpacking a large file: compressors keep the time of the last change.
func (c *candidate) isPackedFormOf(p *partition) bool {
	return c.packed && p.Size > verifyLimit && !p.Unsized && p.Verified && p.Stamp.Modified == c.stamp.Modified && c.startsWith(p.Head)
}

// isBeingPacked reports whether the file that this one is made from is still there. That has the whole text, which this may not.
func (c *candidate) isBeingPacked() bool {
	plain := withoutPacking(c.name)
	if plain == c.name {
		return false
	}
	info, err := os.Stat(plain)
	return err == nil && stampOf(info).Modified <= c.stamp.Modified
}

// holds reports whether the file starts with all that has been seen of a partition's text.
func (c *candidate) holds(p *partition) bool {
	switch {
	case c.unchanged(p):
		return true
	case !c.startsWith(p.Head):
		return false
	case p.Role == earlier && c.isFileOf(p) || c.isPackedFormOf(p):
		return true
	case p.Role != "":
		return !p.Unsized && c.with(func(r *lineReader) bool { return r.holdsAll(p.Head, p.read, p.Seen) && r.endsAt(p.Size) })
	case p.Seen.To > verifyLimit && c.isFileOf(p) && (c.stamp.Bytes > p.Stamp.Bytes || c.stamp == p.Stamp):
		return c.with(func(r *lineReader) bool { return r.holds(p.Head, p.read) })
	}
	return c.with(func(r *lineReader) bool { return r.holdsAll(p.Head, p.read, p.Seen) })
}

// isCopyOf reports whether all the file's text is the start of that of a partition which is not absent.
func (c *candidate) isCopyOf(p *partition) bool {
	if !c.probe() || c.top == "" || !c.packed && c.born < p.Born && c.born != 0 || len(c.top) >= p.Head.Size && !c.startsWith(p.Head) {
		return false
	}
	if c.isPackedFormOf(p) && p.Seen.To == p.Size {
		c.whole = new(p.Seen)
		return true
	}
	starts := func(r *lineReader) bool {
		return r.has(0, digestOf(c.top)) && (c.measure() == p.Seen || r.sum(0, c.measure().To) == c.measure()) && c.err == nil
	}
	if p.reader != nil {
		return starts(p.reader.twin(nil))
	}
	m, err := matchOf(p.place)
	return err == nil && (&candidate{match: m}).with(starts)
}

// replaces reports whether the file is a whole copy of a partition's open one, which has since been removed.
func (c *candidate) replaces(p *partition) bool {
	return p.reader != nil && p.reader.removed() && c.isCopyOf(p) && c.measure().To == p.Size
}

// isShortCopyOf reports whether the file is a copy that was made before the last lines that were read of a text which has since been truncated.
func (c *candidate) isShortCopyOf(p *partition) bool {
	return p.Head.Size > 0 && c.stamp.Modified <= p.Stamp.Modified && c.startsWith(p.Head) && c.measure().To < p.Seen.To && c.err == nil
}
