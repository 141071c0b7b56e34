package window

import (
	"iter"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/topology"
)

// tuplesAtOnce is about how many tuples one call of a timer deals with. It then sets itself again, so that a transaction can end first.
const tuplesAtOnce = 16 << 10

// afterInput is the time of a timer by the wall clock that is long past, and so fires at the end of the transaction.
var afterInput = time.Unix(0, 0)

// maxTime is beyond any event's, and leaves room for the windows around it.
const maxTime = 8e18

type tupleOut = topology.Out[topology.Tuple]

// timedTuple is an input that waits for the watermark.
type timedTuple struct {
	At    int64          `gale:"at"`
	Tuple topology.Tuple `gale:"tuple"`
}

var (
	firstSerial = rand.Int64() >> 1
	serials     atomic.Int64
)

// serial tells apart entries that are otherwise the same, so it does not matter which of them comes first.
func serial() int64 { return firstSerial + serials.Add(1) }

// withHash extends a sort key so that tuples of one time are in an order which depends on their values, and not on their arrival.
func withHash(k topology.SortKey, in topology.Tuple) topology.SortKey {
	const spelledOut = 64
	encoded := in.Encoded()
	return k.WithText(encoded[:min(len(encoded), spelledOut)]).WithInts(int64(xxh3.HashString(encoded)))
}

func intsKey(numbers ...int64) topology.SortKey { return topology.SortKey("").WithInts(numbers...) }

// emitFields emits some of a tuple's fields, after what the row has.
func emitFields(row *topology.Row, in topology.Tuple, fields []string, out *topology.Out[topology.Tuple]) {
	for _, field := range fields {
		row.Value(in.Field(field))
	}
	out.EmitRow(row)
}

// hasAny reads no more than a range's first entry.
func hasAny[V any](entries iter.Seq2[topology.SortKey, V]) bool {
	for range entries {
		return true
	}
	return false
}
