package file

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"
)

const positionFormat = 1

// position is what is saved of a partition.
type position struct {
	Format int `json:"format"`
	// Path is absolute, and the last under which a pattern matched the file.
	Path  string `json:"path"`
	Inode uint64 `json:"inode,string"`
	Head  digest `json:"head"`
	// Acked is the start of the oldest line that has not been acked.
	Acked cursor `json:"acked"`
	// Header is the last one before Acked, unless that is the one at the top of the file.
	Header string `json:"header,omitempty"`
	// Broken is the size that the file had when its rest was rejected, as that could not be unpacked.
	Broken int64 `json:"broken,omitempty"`
	// Missing is when its text was first found to be nowhere. Replaced says that other text took its path.
	Missing  time.Time `json:"missing,omitzero"`
	Replaced bool      `json:"replaced,omitempty"`
}

// partition is one file's text, which it follows through renames, copies and compression.
type partition struct {
	position
	key string
	// name is the path as the pattern matched it, for tuples.
	name string
	// reader is nil while no open file has the text.
	reader *lineReader
	// read is how far the text has been read.
	read cursor
	// unmatched is when the file last grew, once no pattern matches it any more.
	unmatched time.Time
	// finished means that this file will give no more lines.
	finished bool
	parsing
	// header is the last one read below the top of the file.
	header string

	// endSeen is the size that the file had when it was last read to its end, plus one.
	endSeen int64
	// lastAcked is the text that ends at Acked.Offset. Hashing it waits until the position is saved.
	lastAcked string
	// moved means that changed includes an ack, which must commit with its line.
	changed, moved bool
	// readIn is the file set's round in which it was last read, plus one.
	readIn int
}

// weight is at least the bytes that its position takes.
func (p *partition) weight() int { return len(p.key) + len(p.Path) + 2*len(p.header) + 256 }

// newPartition names a partition at random, since both paths and inodes are used again for other text.
func newPartition(scope, path string) *partition {
	return &partition{key: scope + path + "#" + rand.Text()[:10], position: position{Format: positionFormat}}
}

func loadPartition(key string, saved []byte) (*partition, error) {
	p := &partition{key: key}
	if err := json.Unmarshal(saved, &p.position); err != nil {
		return nil, fmt.Errorf("the saved position of %s is not a file spout's: %w", key, err)
	}
	if p.Format > positionFormat {
		return nil, fmt.Errorf("the saved position of %s has format %d, and this gale knows only %d", key, p.Format, positionFormat)
	}
	p.read, p.header = p.Acked, p.Header
	return p, nil
}

func (p *partition) save() []byte {
	if p.lastAcked != "" {
		p.Acked, p.lastAcked = cursorAfter(p.lastAcked, p.Acked.Offset), ""
	}
	p.changed, p.moved = false, false
	encoded, _ := json.Marshal(p.position) // plain data cannot fail
	return encoded
}

func (p *partition) attach(m match, r *lineReader) {
	r.head, r.at = p.Head, p.read
	p.reader, p.finished = r, false
	p.Inode, p.Missing, p.Replaced = inodeOf(r.info), time.Time{}, false
	p.name, p.Path, p.unmatched, p.changed = m.name, m.path, time.Time{}, true
}

// advance notes how far the reader has come.
func (p *partition) advance() {
	p.changed = p.changed || p.Head != p.reader.head
	p.Head, p.read = p.reader.head, p.reader.at
}

// behind reports whether the file has more to read. It asks the file, since a busy spout may not have looked for a while.
func (p *partition) behind() bool {
	return p.reader != nil && !p.finished && p.endSeen != p.reader.size()+1
}

func (p *partition) detach() {
	p.reader.close()
	p.reader = nil
}

// rewritten gives up a file that now holds other text. A copy of the old text may yet turn up.
func (p *partition) rewritten() {
	p.detach()
	p.Replaced, p.changed = true, true
}

// The ways in which a file can be a partition's, best first. Its text must be the same too.
var kinships = []func(*partition, match) bool{
	// It is the same file, perhaps renamed. Inodes are used again, so the name must be related too.
	func(p *partition, m match) bool {
		return p.Inode == inodeOf(m.info) && !p.Replaced && extendsStem(m.path, p.Path)
	},
	// It was restored, or written anew with more lines.
	func(p *partition, m match) bool { return p.Path == m.path && !p.Replaced },
	// It is a rotated copy, perhaps compressed, of a file that is gone.
	func(p *partition, m match) bool {
		return p.Path != m.path && stem(p.Path) == stem(m.path) && p.read.Offset > 0
	},
}

// stem is a path up to the first dot in its file's name. Rotation keeps it.
func stem(path string) string {
	dir, name := filepath.Split(path)
	if dot := strings.IndexByte(name[min(1, len(name)):], '.'); dot >= 0 {
		name = name[:dot+1]
	}
	return dir + name
}

// extendsStem reports whether path is named after original, as app-2025.log and app.log.1 are after app.log.
func extendsStem(path, original string) bool {
	rest, ok := strings.CutPrefix(path, stem(original))
	next, _ := utf8.DecodeRuneInString(rest)
	return ok && !unicode.IsLetter(next) && !unicode.IsDigit(next)
}

type fileID struct{ device, inode uint64 }

func idOf(info os.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
}

func inodeOf(info os.FileInfo) uint64 { return idOf(info).inode }
