package tuple

import (
	"encoding/binary"
	"math"
)

// Root names one tuple tree. The zero Root is no tree.
type Root struct {
	// Source holds, from the top, a spout task's id in 16 bits, a random id for this start of it in 28,
	// and the tree's Mark. A mark rides here so that trees without one pay nothing.
	Source uint64
	// Sequence is never used twice by one Source, even for a replay.
	Sequence uint64
}

// NewSource returns the Source for one start of a spout task.
func NewSource(task int, random uint64) uint64 { return uint64(task)<<48 | random>>16&^markMask }

// Mark is what a spout tells bolts about a tree that has failed before.
type Mark uint32

const markMask = 1<<20 - 1

// Mark returns the tree's mark.
func (r Root) Mark() Mark { return Mark(r.Source & markMask) }

// Unmarked returns the Source that all the trees of this start of the spout task share.
func (r Root) Unmarked() uint64 { return r.Source &^ markMask }

// SourceTask returns the spout task of a Source.
func SourceTask(source uint64) int { return int(source >> 48) }

// Route is the way that tuples take: from a task to a task, through one of the receiver's inputs.
type Route struct{ From, To, Input uint16 }

// Run is a number of neighbouring tuples with one route and one root.
// A run of no tuples adds its root to those of the next run, so a tuple can be in many trees.
type Run struct {
	Root
	Route
	Count uint16
}

// Batch is what executors exchange.
type Batch struct {
	// Seed gives the tuples' edge ids, through NextSeed and Edge.
	Seed  uint64
	Runs  []Run
	Count int
	// Data holds each tuple as its size, a varint, and then its values.
	Data string
}

// NextSeed steps a batch's seed, once before each tuple.
func NextSeed(seed uint64) uint64 { return seed + 0x9e3779b97f4a7c15 }

// Edge returns a tuple's edge id from its seed. Both ends derive the ids, so none is sent.
// The seed is mixed, since plain counters would cancel under XOR.
func Edge(seed uint64) uint64 { return fold(seed, seed^0xbf58476d1ce4e5b9) }

// In a run's header, the count is followed by a bit for each part that differs from the run before.
const (
	newSource = 1 << iota
	newRoute
	runFlagBits = iota
)

// AppendHeader appends all of the batch's frame but Data, which follows it.
func (b *Batch) AppendHeader(buf []byte) []byte {
	buf = binary.LittleEndian.AppendUint64(buf, b.Seed)
	buf = binary.AppendUvarint(buf, uint64(len(b.Runs)))
	var previous Run
	for _, run := range b.Runs {
		header := uint64(run.Count) << runFlagBits
		if run.Source != previous.Source {
			header |= newSource
		}
		if run.Route != previous.Route {
			header |= newRoute
		}
		buf = binary.AppendUvarint(buf, header)
		if header&newSource != 0 {
			buf = binary.LittleEndian.AppendUint64(buf, run.Source)
		}
		if header&newRoute != 0 {
			buf = binary.LittleEndian.AppendUint64(buf, uint64(run.From)|uint64(run.To)<<16|uint64(run.Input)<<32)
		}
		buf = binary.AppendVarint(buf, int64(run.Sequence-previous.Sequence))
		previous = run
	}
	return buf
}

// Parse reads a frame into b, reusing b.Runs. It checks that Data holds just the tuples that the runs count.
func (b *Batch) Parse(frame string) error {
	r := Reader{Rest: frame}
	b.Seed, b.Runs, b.Count = r.Uint64(), b.Runs[:0], 0
	var run Run
	for left := r.Uvarint(); left > 0; left-- {
		header := r.Uvarint()
		if header&newSource != 0 {
			run.Source = r.Uint64()
		}
		if header&newRoute != 0 {
			route := r.Uint64()
			run.Route = Route{From: uint16(route), To: uint16(route >> 16), Input: uint16(route >> 32)}
		}
		run.Sequence += uint64(r.Varint())
		if r.Err() != nil || header>>runFlagBits > math.MaxUint16 {
			return errCorrupt
		}
		run.Count = uint16(header >> runFlagBits)
		b.Runs = append(b.Runs, run)
		b.Count += int(run.Count)
	}
	b.Data = r.Rest
	if run.Count == 0 || b.Count > len(b.Data) {
		return errCorrupt
	}
	for range b.Count {
		r.Text()
	}
	if r.Rest != "" {
		return errCorrupt
	}
	return r.Err()
}

// Reader takes the parts of a frame in turn. Once it has run short, every part is zero and Err says so.
type Reader struct {
	Rest  string
	short bool
}

// Err reports whether the frame ran short.
func (r *Reader) Err() error {
	if r.short {
		return errCorrupt
	}
	return nil
}

func (r *Reader) take(n uint64) (part string) {
	if n > uint64(len(r.Rest)) {
		r.Rest, r.short = "", true
		return ""
	}
	part, r.Rest = r.Rest[:n], r.Rest[n:]
	return part
}

// Uvarint takes an unsigned varint.
func (r *Reader) Uvarint() uint64 {
	n, size := Uvarint(r.Rest)
	if size == 0 {
		r.Rest, r.short = "", true
	}
	r.Rest = r.Rest[size:]
	return n
}

// Varint takes a signed varint.
func (r *Reader) Varint() int64 { return unzigzag(r.Uvarint()) }

// Uint64 takes eight bytes, little-endian.
func (r *Reader) Uint64() uint64 {
	if part := r.take(8); part != "" {
		return binary.LittleEndian.Uint64([]byte(part))
	}
	return 0
}

// Text takes what AppendText wrote.
func (r *Reader) Text() string { return r.take(r.Uvarint()) }

// AppendText appends a length and then the text.
func AppendText(buf []byte, text string) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(text))), text...)
}
