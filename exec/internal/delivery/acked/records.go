package acked

import (
	"math"

	"github.com/gale/gale/exec/internal/failure"
)

// filterSize is several times the failures that a fast spout has open when 1% of its tuples are bad.
const filterSize = 1 << 19

// records has, by id, the history of the tuples that have failed since their last ack.
// Every emit and ack asks for one, so a filter answers for most. Ids mostly count up, and so go through it in order.
type records struct {
	byID map[uint64]failure.Record
	// counts is by the low bits of the ids. One that has reached its maximum stays there.
	counts *[filterSize]uint8
}

func (r *records) len() int { return len(r.byID) }

func (r *records) mayHave(id uint64) bool { return len(r.byID) > 0 && r.counts[id%filterSize] > 0 }

func (r *records) get(id uint64) (record failure.Record, found bool) {
	if r.mayHave(id) {
		record, found = r.byID[id]
	}
	return record, found
}

func (r *records) put(id uint64, record failure.Record) {
	if r.byID == nil {
		r.byID, r.counts = map[uint64]failure.Record{}, new([filterSize]uint8)
	}
	had := len(r.byID)
	r.byID[id] = record
	if count := &r.counts[id%filterSize]; len(r.byID) > had && *count < math.MaxUint8 {
		*count++
	}
}

func (r *records) remove(id uint64) {
	had := len(r.byID)
	delete(r.byID, id)
	if count := &r.counts[id%filterSize]; len(r.byID) < had && *count < math.MaxUint8 {
		*count--
	}
}
