package lake

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Files fall into groups by a hash of their IDs. A group is one saved position, and is read by one task.
// So the number of positions is bounded, and a transaction carries few bytes for each file that it has read.
const (
	groupBits      = 12
	groupPrefix    = "files/"
	positionFormat = 1
)

// fileKey stands for a file's ID.
type fileKey uint64

func keyOf(f File) fileKey { return fileKey(xxh3.HashString(f.ID)) }

func (k fileKey) group() int { return int(k >> (64 - groupBits)) }

// position is how far a file has been read.
type position struct {
	version uint64
	Place
	// sum is a checksum of the records before the place, by which another version is known to begin with the same.
	sum uint32
	// unfinished has the file's path until all of this version has been read.
	unfinished string
}

// size is at least the bytes that it takes in a group.
func (p position) size() int { return 32 + len(p.Header) + len(p.unfinished) }

// positions has those of one task's files.
type positions map[int]map[fileKey]position

func (ps positions) get(key fileKey) (p position, known bool) {
	p, known = ps[key.group()][key]
	return p, known
}

func (ps positions) set(key fileKey, p position) {
	if ps[key.group()] == nil {
		ps[key.group()] = map[fileKey]position{}
	}
	ps[key.group()][key] = p
}

func (ps positions) forget(key fileKey) { delete(ps[key.group()], key) }

func (ps positions) clone() positions {
	copied := positions{}
	for group, files := range ps {
		copied[group] = maps.Clone(files)
	}
	return copied
}

func groupName(scope string, group int) string { return fmt.Sprint(scope, groupPrefix, group) }

// encode returns nil for a group with no files.
func (ps positions) encode(group int) (encoded []byte) {
	if len(ps[group]) > 0 {
		encoded = []byte{positionFormat}
	}
	for _, key := range slices.Sorted(maps.Keys(ps[group])) {
		p := ps[group][key]
		encoded = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(encoded, uint64(key)), p.version)
		encoded = binary.AppendUvarint(binary.AppendUvarint(encoded, uint64(p.Offset)), uint64(p.sum))
		encoded = tuple.AppendText(tuple.AppendText(encoded, p.Header), p.unfinished)
	}
	return encoded
}

func loadPositions(saved topology.Positions, scope string, owns func(group int) bool) (positions, error) {
	ps := positions{}
	for name, encoded := range saved {
		number, isGroup := strings.CutPrefix(name, scope+groupPrefix)
		if group, err := strconv.Atoi(number); !isGroup || err != nil || !owns(group) {
			continue
		}
		r := tuple.Reader{Rest: string(encoded)}
		format := r.Uvarint()
		for format == positionFormat && r.Rest != "" && r.Err() == nil {
			key, version, offset, sum := fileKey(r.Uint64()), r.Uint64(), int64(r.Uvarint()), uint32(r.Uvarint())
			ps.set(key, position{version: version, sum: sum, Place: Place{offset, strings.Clone(r.Text())}, unfinished: strings.Clone(r.Text())})
		}
		if format != positionFormat || r.Err() != nil {
			return nil, fmt.Errorf("the saved position %s is damaged, or is from a newer gale", name)
		}
	}
	return ps, nil
}
