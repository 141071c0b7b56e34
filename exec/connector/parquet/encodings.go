package parquet

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go/format"
)

// The decoders give one value at a time, so a run's length costs no memory. They index their data without checking: the scanner takes a panic for damage.

// bitsAt returns the number of some width that starts at a bit.
func bitsAt(data []byte, at, width uint) (n uint64) {
	if first := at / 8; width <= 56 && int(first)+8 <= len(data) {
		return binary.LittleEndian.Uint64(data[first:]) >> (at % 8) & (1<<width - 1)
	}
	for i := range width {
		n |= uint64(data[(at+i)/8]>>((at+i)%8)&1) << i
	}
	return n
}

func takeUvarint(data *[]byte) uint64 {
	n, size := binary.Uvarint(*data)
	if size <= 0 {
		panic("a number is cut short")
	}
	*data = (*data)[size:]
	return n
}

func takeZigzag(data *[]byte) uint64 {
	n := takeUvarint(data)
	return n>>1 ^ -(n & 1)
}

func take(data *[]byte, size uint64) (taken []byte) {
	taken, *data = (*data)[:size:len(*data)], (*data)[size:]
	return taken
}

// takeSized takes bytes that follow their count.
func takeSized(data *[]byte) []byte {
	return take(data, uint64(binary.LittleEndian.Uint32(take(data, 4))))
}

// runs decodes the mix of repeated and bit-packed numbers that levels and indexes are stored in.
type runs struct {
	data  []byte
	width uint
	// left counts the numbers of the present run. They are in packed, from the bit at, or else are all value.
	left, value uint64
	packed      []byte
	at          uint
}

func (r *runs) next() uint64 {
	if r.width == 0 {
		return 0
	}
	for r.left == 0 {
		header := takeUvarint(&r.data)
		if r.left, r.packed = min(header>>1, math.MaxInt32), nil; header&1 == 0 {
			r.value = bitsAt(take(&r.data, uint64(r.width+7)/8), 0, r.width)
		} else { // some writers leave out the padding at the end
			r.packed, r.at, r.left = take(&r.data, min(r.left*uint64(r.width), uint64(len(r.data)))), 0, r.left*8
		}
	}
	if r.left--; r.packed != nil {
		r.value, r.at = bitsAt(r.packed, r.at, r.width), r.at+r.width
	}
	return r.value
}

// deltas decodes numbers that are stored as the differences between them, in blocks of smaller groups that each have a width.
type deltas struct {
	data []byte
	// left counts all that are still to come, and inGroup those of the present group.
	left, inGroup     uint64
	groups, groupSize uint64
	begun             bool
	last, least       uint64
	widths, packed    []byte
	width, at         uint
}

func newDeltas(data []byte) *deltas {
	d := &deltas{data: data}
	blockSize := min(takeUvarint(&d.data), math.MaxInt32)
	d.groups, d.left, d.last = takeUvarint(&d.data), takeUvarint(&d.data), takeZigzag(&d.data)
	if d.groupSize = blockSize / d.groups; d.groupSize == 0 {
		panic("a block of differences is empty")
	}
	return d
}

func (d *deltas) nextGroup() {
	if len(d.widths) == 0 {
		d.least = takeZigzag(&d.data)
		d.widths = take(&d.data, d.groups)
	}
	d.width, d.at, d.inGroup = uint(take(&d.widths, 1)[0]), 0, d.groupSize
	d.packed = take(&d.data, min(d.groupSize*uint64(d.width)/8, uint64(len(d.data))))
}

func (d *deltas) next() uint64 {
	if d.left == 0 {
		panic("it has too few values")
	}
	if d.left--; !d.begun {
		d.begun = true
		return d.last
	}
	if d.inGroup == 0 {
		d.nextGroup()
	}
	d.last += d.least + bitsAt(d.packed, d.at, d.width)
	d.at, d.inGroup = d.at+d.width, d.inGroup-1
	return d.last
}

// after returns the data that follows all the numbers, of which none has been read.
func (d deltas) after() []byte {
	for left := d.left; left > 1; left -= min(d.groupSize, left-1) {
		d.nextGroup()
	}
	return d.data
}

// values returns the next value as the plain encoding has it, less a length. That is good until the next call.
type values func() []byte

// widthOf returns the bytes of a column's values, or -1 if each has its own length.
func widthOf(leaf *node) int {
	return map[format.Type]int{format.Boolean: 1, format.Int32: 4, format.Float: 4, format.Int64: 8, format.Double: 8, format.Int96: 12,
		format.ByteArray: -1, format.FixedLenByteArray: int(leaf.TypeLength.V)}[leaf.Type.V]
}

func newValues(leaf *node, encoding format.Encoding, data []byte) (values, error) {
	width, scratch := widthOf(leaf), make([]byte, 0, 8)
	switch isBool := leaf.Type.V == format.Boolean; {
	case encoding == format.Plain && isBool:
		bits := runs{width: 1, packed: data, left: math.MaxInt64}
		return func() []byte { return append(scratch, byte(bits.next())) }, nil
	case encoding == format.RLE && isBool:
		bits := runs{width: 1, data: takeSized(&data)}
		return func() []byte { return append(scratch, byte(bits.next())) }, nil
	case encoding == format.Plain && width < 0:
		return func() []byte { return takeSized(&data) }, nil
	case encoding == format.Plain:
		return func() []byte { return take(&data, uint64(width)) }, nil
	case encoding == format.DeltaBinaryPacked:
		numbers := newDeltas(data)
		return func() []byte { return binary.LittleEndian.AppendUint64(scratch, numbers.next())[:width] }, nil
	case encoding == format.DeltaLengthByteArray:
		lengths := newDeltas(data)
		data = lengths.after()
		return func() []byte { return take(&data, uint64(uint32(lengths.next()))) }, nil
	case encoding == format.DeltaByteArray:
		shared := newDeltas(data)
		suffixes, err := newValues(leaf, format.DeltaLengthByteArray, shared.after())
		return func() []byte {
			prefix := take(new(scratch), uint64(uint32(shared.next())))
			scratch = append(scratch[:len(prefix)], suffixes()...)
			return scratch
		}, err
	case encoding == format.ByteStreamSplit && width > 0:
		count, at := len(data)/width, -1
		return func() []byte {
			at, scratch = at+1, scratch[:0]
			for i := range width {
				scratch = append(scratch, data[i*count:][:count][at])
			}
			return scratch
		}, nil
	}
	return nil, fmt.Errorf("its column %q has the encoding %s, which gale does not read", leaf.Name, encoding)
}

// dictionary has the distinct values of a column's chunk.
type dictionary struct {
	data  []byte
	width int
	// starts has where each value's length is, unless they all have the width.
	starts []uint32
}

func newDictionary(leaf *node, data []byte, count int) *dictionary {
	d := &dictionary{data: data, width: widthOf(leaf)}
	for rest := data; d.width < 0 && len(d.starts) < count; takeSized(&rest) {
		d.starts = append(d.starts, uint32(len(data)-len(rest)))
	}
	return d
}

// lookUp returns the values of a page of indexes.
func (d *dictionary) lookUp(page []byte) values {
	var indexes runs
	if len(page) > 0 {
		indexes = runs{width: uint(page[0]), data: page[1:]}
	}
	return func() []byte {
		if d.width >= 0 {
			rest := d.data[uint64(uint32(indexes.next()))*uint64(d.width):]
			return take(&rest, uint64(d.width))
		}
		rest := d.data[d.starts[indexes.next()]:]
		return takeSized(&rest)
	}
}
