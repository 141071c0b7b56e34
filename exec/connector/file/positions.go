package file

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const positionFormat = 1

// position is what is saved of a partition.
type position struct {
	Format int `json:"format"`
	// Path is absolute, and the last under which a pattern matched the file. Moved is where it was seen after that.
	Path  string `json:"path"`
	Moved string `json:"moved,omitempty"`
	// Inodes are used again, so Born tells one file from the next, where the file system knows it.
	Inode uint64 `json:"inode,string"`
	Born  int64  `json:"born,string,omitempty"`
	Head  digest `json:"head"`
	// Acked is the start of the oldest line that has not been acked. Seen covers what has been read, which may be more.
	Acked cursor   `json:"acked"`
	Seen  checksum `json:"seen,omitzero"`
	// Verified means that any file with this inode, Stamp and Touched has the text. Touched is the inode's time of change, which no program can set.
	Stamp    stamp `json:"stamp,omitzero"`
	Touched  int64 `json:"touched,string,omitempty"`
	Verified bool  `json:"verified,omitempty"`
	// Doubted means that the file has been touched since all of Seen was last checked.
	Doubted bool `json:"doubted,omitempty"`
	// Size is how much text there is known to be. Unsized marks a packed file whose end has not been reached.
	Size    int64 `json:"size,omitempty"`
	Unsized bool  `json:"unsized,omitempty"`
	// Header is the last one before Acked, unless that is the one at the top of the file.
	Header string `json:"header,omitempty"`
	// Broken is the size that the file had when its rest was rejected, as that could not be unpacked.
	Broken int64 `json:"broken,omitempty"`
	// Missing is when its text was first found to be nowhere. Replaced says that other text took its path.
	Missing  time.Time `json:"missing,omitzero"`
	Replaced bool      `json:"replaced,omitempty"`
	// Gap means that later rotations than its own were found, so the text may have grown unseen.
	Gap bool `json:"gap,omitempty"`
	// Losses counts the reports that some of the text is gone.
	Losses int  `json:"losses,omitempty"`
	Role   role `json:"role,omitempty"`
	// Log is the path of its logFile, unless that is Path.
	Log string `json:"log,omitempty"`
	rotation
}

// saving is how a partition's position stands to the saved one.
type saving struct {
	// lastAcked is the text that ends at Acked.Offset. Hashing it waits until the position is saved.
	lastAcked string
	// moved means that changed includes an ack, which must commit with its line. That is in the transaction movedIn.
	changed, moved bool
	movedIn        uint64
	// readIn is the file set's round in which it was last read, plus one.
	readIn int
	// ownKey means that a position is saved under its key. Bundle may have an older one.
	ownKey bool
	bundle *bundle
}

// weight is at least the bytes that its position takes.
func (p *partition) weight() int {
	weight := len(p.key) + len(p.Path) + len(p.Moved) + len(p.log.Form) + 2*len(p.header) + 452
	if p.log.path != p.Path {
		weight += len(p.log.path)
	}
	return weight
}

func loadPartition(key string, saved []byte) (*partition, error) {
	p := &partition{key: key}
	if err := json.Unmarshal(saved, &p.position); err != nil {
		return nil, fmt.Errorf("the saved position of %s is not a file spout's: %w", key, err)
	}
	if p.Format > positionFormat {
		return nil, fmt.Errorf("the saved position of %s has format %d, and this gale knows only %d", key, p.Format, positionFormat)
	}
	if p.Stamp == (stamp{}) { // only its key says what a renamed file was called
		first := key[max(strings.Index(key, "/"), 0):max(strings.LastIndex(key, "#"), strings.Index(key, "/"), 0)]
		if filepath.Dir(first) != filepath.Dir(p.Path) || !mayBeRotated(p.Path, first) {
			first = p.Path
		}
		p.Log = logOf(first)
	}
	p.read, p.header = p.Acked, p.Header
	return p, nil
}

func (p *partition) save() []byte {
	if p.lastAcked != "" {
		p.Acked, p.lastAcked = cursorAfter(p.lastAcked, p.Acked.Offset), ""
	}
	p.changed, p.moved, p.rotation, p.Log = false, false, p.log.rotation, p.log.path
	if p.Log == p.Path {
		p.Log = ""
	}
	encoded, _ := json.Marshal(p.position) // plain data cannot fail
	return encoded
}

// commits is a file set's share of what transactions commit.
type commits struct {
	// room, if set, is about the most bytes of positions that one call of changes may return. Half is for the files
	// that were read, whose positions cannot wait: taken counts those. Round counts the calls.
	room, taken, round int
	// progress is nil outside transactions.
	progress func() (current, committed uint64)
	// deferred means that the last call left some changes for the next.
	deferred  bool
	forgotten []string
	// thinned holds the bundles that have lost members.
	thinned []*bundle
}

// load takes the positions of every task. Start then leaves this one's.
func (s *fileSet) load(saved map[string][]byte) error {
	byKey := map[string]*partition{}
	keys := slices.Sorted(maps.Keys(saved))
	for _, key := range keys {
		if strings.HasPrefix(key, s.scope+bundlePrefix) {
			if err := s.loadBundle(key, saved[key], byKey); err != nil {
				return err
			}
		}
	}
	for _, key := range keys {
		if !strings.HasPrefix(key, s.scope+"/") {
			continue
		}
		p, err := loadPartition(key, saved[key])
		if err != nil {
			return err
		}
		if older := byKey[key]; older != nil {
			p.bundle = older.bundle
		}
		byKey[key], p.ownKey = p, true
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		s.partitions = append(s.partitions, byKey[key])
	}
	return nil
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
	s.saveBundles(changes, fits)
	for _, p := range s.partitions {
		if p.moved && s.progress != nil {
			p.movedIn, _ = s.progress()
		}
		if p.changed && (p.moved || fits(p.weight())) {
			changes[p.key], p.ownKey = p.save(), true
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

// committed reports whether no rollback can need again what has been read of a file.
func (s *fileSet) committed(p *partition) bool {
	if s.progress == nil {
		return true
	}
	_, committed := s.progress()
	return p.Acked.Offset == p.read.Offset && !p.moved && p.movedIn <= committed
}
