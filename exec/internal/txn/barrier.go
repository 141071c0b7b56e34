// Package txn holds the decisions of transactions: when one starts and commits, what its barrier says,
// how event time moves, and which tuple is to blame for a rollback. It does no I/O, and reads no clock.
package txn

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/exec/tuple"
)

// Barrier ends one transaction on one edge. Once it is sent it does not change.
type Barrier struct {
	Attempt, Number uint64
	// Time is when the coordinator called for it, in Unix nanoseconds.
	Time  int64
	Flags Flags
	// Behind holds, in order, the partitions upstream that have more to give.
	Behind []uint64
	// Latest holds, for a receiver with event time, the latest time that each partition gave it in the transaction.
	Latest map[uint64]int64
	// Open has a bit for each input of such a receiver that has not ended.
	Open uint64
	// Spread is the most by which one of those tuples was behind the latest that its sender had by the transaction's end.
	Spread time.Duration
	// Dropped has the times that partitions have reached on their way to bolts further down, counting tuples that never get there.
	Dropped []Sample
	// Names has what people call some of the partitions in Latest and Behind.
	Names map[uint64]string
}

// Sample is a partition's time, for one bolt.
type Sample struct {
	Bolt, Partition uint64
	At              int64
}

// MaxNames is how many partitions one barrier names.
const MaxNames = 16

// Name adds one, if there is room.
func (b *Barrier) Name(partition uint64, name string) {
	if b.Names == nil {
		b.Names = map[uint64]string{}
	}
	if len(b.Names) < MaxNames {
		b.Names[partition] = name
	}
}

// Flags each say that something is so of some task upstream.
type Flags uint8

const (
	// Busy means that it emitted in the transaction.
	Busy Flags = 1 << iota
	// Unended means that its input has not ended.
	Unended
	// Lagging means that it has timers due that have not fired, or tuples still to be resent, so no clock after it may move.
	Lagging
	// Unread means that its source is not being read, so the time that passes is not idle time.
	Unread
	// Timely means that it has event time that keeps up with the wall clock, however old the times in its results are.
	Timely
)

// Has reports whether the barrier has a flag.
func (b *Barrier) Has(flag Flags) bool { return b.Flags&flag != 0 }

// Merge takes in the same transaction's barrier from another edge.
func (b *Barrier) Merge(other *Barrier) {
	b.Attempt, b.Number, b.Time, b.Flags = other.Attempt, other.Number, max(b.Time, other.Time), b.Flags|other.Flags
	b.Open, b.Spread = b.Open|other.Open, max(b.Spread, other.Spread)
	if len(other.Dropped) > 0 {
		b.Dropped = slices.Concat(b.Dropped, other.Dropped)
		slices.SortFunc(b.Dropped, func(a, b Sample) int {
			return cmp.Or(cmp.Compare(a.Bolt, b.Bolt), cmp.Compare(a.Partition, b.Partition), cmp.Compare(b.At, a.At))
		})
		b.Dropped = slices.CompactFunc(b.Dropped, func(a, b Sample) bool { return a.Bolt == b.Bolt && a.Partition == b.Partition })
	}
	for partition, name := range other.Names {
		b.Name(partition, name)
	}
	if !slices.Equal(b.Behind, other.Behind) {
		b.Behind = slices.Compact(slices.Sorted(slices.Values(slices.Concat(b.Behind, other.Behind))))
	}
	for partition, at := range other.Latest {
		b.Saw(partition, at)
	}
}

// Saw notes an event time of a partition.
func (b *Barrier) Saw(partition uint64, at int64) {
	if b.Latest == nil {
		b.Latest = map[uint64]int64{}
	}
	if known, ok := b.Latest[partition]; !ok || at > known {
		b.Latest[partition] = at
	}
}

// Append appends the barrier's part of a frame.
func (b *Barrier) Append(buf []byte) []byte {
	for _, n := range []uint64{b.Attempt, b.Number, uint64(b.Time), uint64(b.Flags), b.Open, uint64(b.Spread), uint64(len(b.Behind))} {
		buf = binary.AppendUvarint(buf, n)
	}
	for _, partition := range b.Behind {
		buf = binary.LittleEndian.AppendUint64(buf, partition)
	}
	buf = binary.AppendUvarint(buf, uint64(len(b.Dropped)))
	for _, s := range b.Dropped {
		buf = binary.AppendVarint(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(buf, s.Bolt), s.Partition), s.At)
	}
	buf = binary.AppendUvarint(buf, uint64(len(b.Names)))
	for partition, name := range b.Names {
		buf = tuple.AppendText(binary.LittleEndian.AppendUint64(buf, partition), name)
	}
	for partition, at := range b.Latest {
		buf = binary.AppendVarint(binary.LittleEndian.AppendUint64(buf, partition), at)
	}
	return buf
}

// ReadBarrier takes the rest of a frame.
func ReadBarrier(r *tuple.Reader) (*Barrier, error) {
	b := &Barrier{Attempt: r.Uvarint(), Number: r.Uvarint(), Time: int64(r.Uvarint()), Flags: Flags(r.Uvarint()), Open: r.Uvarint(), Spread: time.Duration(r.Uvarint())}
	for left := r.Uvarint(); left > 0 && r.Err() == nil; left-- {
		b.Behind = append(b.Behind, r.Uint64())
	}
	for left := r.Uvarint(); left > 0 && r.Err() == nil; left-- {
		b.Dropped = append(b.Dropped, Sample{r.Uint64(), r.Uint64(), r.Varint()})
	}
	for left := r.Uvarint(); left > 0 && r.Err() == nil; left-- {
		b.Name(r.Uint64(), strings.Clone(r.Text()))
	}
	for r.Rest != "" && r.Err() == nil {
		b.Saw(r.Uint64(), r.Varint())
	}
	return b, r.Err()
}
