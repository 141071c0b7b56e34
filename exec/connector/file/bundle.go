package file

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

const (
	// A bundle's key is the scope, this, a number that rises, and the index of the task that made it.
	bundlePrefix = "bundle/"
	bundleKey    = bundlePrefix + "%020d/%d"
	// Once more than looseLimit finished files have a position each, they are put in bundles of bundleSize.
	looseLimit, bundleSize = 512, 128
	// bundledWeight is about the most bytes that a position takes in a bundle.
	bundledWeight = 160
)

// bundle is one saved position that holds those of many finished files, so that files may pile up far past the limit on positions.
// It is a JSON object by key, in gzip. A later bundle overrides it, and so does a file's own position.
type bundle struct {
	key    string
	packed []byte
	// Only one task writes a bundle. What others forget stays in it, and is forgotten again after each start.
	writable bool
	dropped  []string
}

func (b *bundle) unpack() (members map[string]json.RawMessage, err error) {
	r, err := gzip.NewReader(bytes.NewReader(b.packed))
	if err == nil {
		err = json.NewDecoder(r).Decode(&members)
	}
	return members, err
}

// pack returns the bundle's position, which is nil if it is empty.
func (b *bundle) pack(members map[string]json.RawMessage) []byte {
	if len(members) == 0 {
		return nil
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_ = json.NewEncoder(w).Encode(members) // it is valid, and goes to memory
	_ = w.Close()
	b.packed = packed.Bytes()
	return b.packed
}

func (s *fileSet) loadBundle(key string, packed []byte, byKey map[string]*partition) error {
	var number int64
	var maker int
	b := &bundle{key: key, packed: packed}
	members, err := b.unpack()
	if err == nil {
		_, err = fmt.Sscanf(key[len(s.scope):], bundleKey, &number, &maker)
	}
	if err != nil {
		return fmt.Errorf("the saved position %s is not a file spout's: %w", key, err)
	}
	b.writable, s.lastBundle = maker%s.tasks == s.index, max(s.lastBundle, number)
	for key, saved := range members {
		p, err := loadPartition(key, saved)
		if err != nil {
			return err
		}
		if older := byKey[key]; older != nil {
			s.unbundle(older)
		}
		byKey[key], p.bundle = p, b
	}
	return nil
}

func (s *fileSet) unbundle(p *partition) {
	if b := p.bundle; b != nil && b.writable {
		if len(b.dropped) == 0 {
			s.thinned = append(s.thinned, b)
		}
		b.dropped = append(b.dropped, p.key)
	}
	p.bundle = nil
}

func (s *fileSet) saveBundles(changes map[string][]byte, fits func(weight int) bool) {
	for ; len(s.thinned) > 0 && fits(len(s.thinned[0].packed)); s.thinned = s.thinned[1:] {
		b := s.thinned[0]
		members, _ := b.unpack() // it has been unpacked, or was packed here
		for _, key := range b.dropped {
			delete(members, key)
		}
		changes[b.key], b.dropped = b.pack(members), nil
	}
	var loose []*partition
	for _, p := range s.partitions {
		if (p.ownKey || p.changed) && p.reader == nil && !p.unread() && !p.moved && !p.Gap && p.Acked.Offset == p.read.Offset {
			loose = append(loose, p)
		}
	}
	size := bundleSize
	if s.room > 0 {
		size = min(size, max(s.room/4/bundledWeight, 2))
	}
	for group := range slices.Chunk(loose[:max(len(loose)-looseLimit, 0)], size) {
		weight := 0
		for _, p := range group {
			weight += bundledWeight + len(p.key)
		}
		if len(group) == size && fits(weight) {
			s.bundleUp(group, changes)
		}
	}
}

func (s *fileSet) bundleUp(group []*partition, changes map[string][]byte) {
	s.lastBundle = max(s.lastBundle+1, time.Now().UnixNano())
	b := &bundle{key: s.scope + fmt.Sprintf(bundleKey, s.lastBundle, s.index), writable: true}
	members := map[string]json.RawMessage{}
	for _, p := range group {
		if p.ownKey {
			changes[p.key] = nil
		}
		s.unbundle(p)
		members[p.key], p.bundle, p.ownKey = p.save(), b, false
	}
	changes[b.key] = b.pack(members)
}
