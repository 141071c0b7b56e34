package file

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	// A file is recognised quickly by its first headSize bytes, and by up to tailSize before the point reached.
	headSize = 1024
	tailSize = 256
)

// verifyLimit is the most text that is read again at once, to see whether a file has only grown. More takes an audit.
var verifyLimit int64 = 256 << 20

// digest stands for some bytes of a file, without holding its data.
type digest struct {
	Size int    `json:"size"`
	Sum  uint64 `json:"sum,string"`
}

func digestOf(text string) digest { return digest{len(text), xxh3.HashString(text)} }

// checksum stands for a range of a file's text. It is a CRC, so it can be extended after a restart.
type checksum struct {
	From int64  `json:"from,omitempty"`
	To   int64  `json:"to"`
	CRC  uint32 `json:"crc"`
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// extend takes in the part of some text, which starts at offset, that lies past the range.
func (c *checksum) extend(offset int64, text []byte) {
	if offset > c.To {
		*c = checksum{From: offset, To: offset}
	}
	if end := offset + int64(len(text)); end > c.To {
		c.CRC, c.To = crc32.Update(c.CRC, castagnoli, text[c.To-offset:]), end
	}
}

// stamp is what the file system says of a file. A copy may have the same, and so may other text whose time was set.
type stamp struct {
	Bytes    int64 `json:"bytes"`
	Modified int64 `json:"modified,string"`
}

func stampOf(info os.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// isPast reports whether a file system's clock has moved on from a time, so that a later change cannot get the same one.
func isPast(nanoseconds int64) bool {
	tick := 20 * time.Millisecond
	if nanoseconds%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(0, nanoseconds)).Abs() > tick
}

// pastOrZero returns a time that a later change cannot get, or else 0.
func pastOrZero(nanoseconds int64) int64 {
	if isPast(nanoseconds) {
		return nanoseconds
	}
	return 0
}

type fileID struct{ device, inode uint64 }

func idOf(info os.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
}

func inodeOf(info os.FileInfo) uint64 { return idOf(info).inode }

// readAt is for checks of identity. It keeps an I/O error, so that a failed read is not taken for other text.
func (r *lineReader) readAt(buf []byte, offset int64) []byte {
	n, err := r.text.ReadAt(buf, offset)
	if _, isIO := errors.AsType[*fs.PathError](err); isIO {
		r.failure = err
	}
	return buf[:n]
}

// mismatch returns why a check of identity failed.
func (r *lineReader) mismatch() error {
	err := r.failure
	if r.failure = nil; err != nil {
		return err
	}
	return errRewritten
}

func (r *lineReader) has(offset int64, want digest) bool {
	return want.Size <= 0 || digestOf(string(r.readAt(make([]byte, min(want.Size, headSize)), offset))) == want
}

// holds reports whether the text starts with head and has at's tail where at says.
func (r *lineReader) holds(head digest, at cursor) bool {
	return r.has(0, head) && r.has(at.Offset-int64(at.Tail.Size), at.Tail)
}

// intact reports whether a plain file still seems to hold what was read from it.
func (r *lineReader) intact() bool { return r.packed || r.holds(r.head, r.at) }

// sum returns the checksum of as much of a range as there is.
func (r *lineReader) sum(from, to int64) checksum { return r.sumOn(checksum{From: from, To: from}, to) }

func (r *lineReader) sumOn(sum checksum, to int64) checksum {
	buf := make([]byte, min(to-sum.To, readSize))
	for sum.To < to {
		text := r.readAt(buf[:min(to-sum.To, readSize)], sum.To)
		if len(text) == 0 {
			break
		}
		sum.extend(sum.To, text)
	}
	return sum
}

// holdsAll is holds, but also checks every byte that was seen.
func (r *lineReader) holdsAll(head digest, at cursor, seen checksum) bool {
	covered := seen.From == 0 && seen.To >= max(at.Offset, int64(head.Size))
	return (covered || r.holds(head, at)) && r.sum(seen.From, seen.To) == seen
}

// endsAt reports whether the text has nothing from an offset on.
func (r *lineReader) endsAt(offset int64) bool {
	n, err := r.text.ReadAt(make([]byte, 1), offset)
	return n == 0 && errors.Is(err, io.EOF)
}
