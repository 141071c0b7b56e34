package window

import (
	"encoding/binary"
	"errors"
	"maps"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// ExactDistinct is how many values Distinct counts exactly.
const ExactDistinct = 1 << 17

// Distinct counts different values: exactly up to ExactDistinct, and beyond that with a standard error under 0.4%.
// It keeps the hashes that begin with level zero bits, which are a fair sample of them all.
type Distinct struct {
	hashes map[uint64]struct{}
	level  int
	// unbounded keeps every hash.
	unbounded bool
}

// Add takes a value.
func (d *Distinct) Add(value string) { d.add(xxh3.HashString(value)) }

func (d *Distinct) add(hash uint64) {
	if d.hashes == nil {
		d.hashes = map[uint64]struct{}{}
	}
	if bits.LeadingZeros64(hash) >= d.level {
		d.hashes[hash] = struct{}{}
	}
	for len(d.hashes) > ExactDistinct && !d.unbounded {
		d.thin(d.level + 1)
	}
}

func (d *Distinct) thin(level int) {
	d.level = level
	maps.DeleteFunc(d.hashes, func(hash uint64, _ struct{}) bool { return bits.LeadingZeros64(hash) < level })
}

// Merge takes another's values.
func (d *Distinct) Merge(other Distinct) {
	if other.level > d.level {
		d.thin(other.level)
	}
	for hash := range other.hashes {
		d.add(hash)
	}
}

// Count returns how many different values there were.
func (d Distinct) Count() int64 { return int64(len(d.hashes)) << d.level }

// MarshalBinary gives the level, and then the hashes.
func (d Distinct) MarshalBinary() ([]byte, error) {
	encoded := append(make([]byte, 0, 1+8*len(d.hashes)), byte(d.level))
	for hash := range d.hashes {
		encoded = binary.LittleEndian.AppendUint64(encoded, hash)
	}
	return encoded, nil
}

// UnmarshalBinary reverses MarshalBinary.
func (d *Distinct) UnmarshalBinary(encoded []byte) error {
	if len(encoded)%8 != 1 {
		return errors.New("these bytes are not a count of distinct values")
	}
	*d = Distinct{level: int(encoded[0]), hashes: make(map[uint64]struct{}, len(encoded)/8)}
	for rest := encoded[1:]; len(rest) > 0; rest = rest[8:] {
		d.hashes[binary.LittleEndian.Uint64(rest)] = struct{}{}
	}
	return nil
}
