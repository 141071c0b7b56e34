package feed

import (
	"sync"

	"github.com/gale/gale/exec/topology"
)

// Form lets a reader keep its records as Vs, such as its client's own, so that no O is built for each. Its methods run on the spout's goroutine.
type Form[V, O any] interface {
	// Emit emits a record or, if it has a Flaw, rejects it.
	Emit(out *topology.SpoutOut[O], id uint64, r *Record[V])
	// Release lets go of what a record that has been acked needed for Emit.
	Release(value *V)
	// Position returns where a record's partition resumes after it. It is asked of few records.
	Position(r *Record[V]) string
}

// asEmitted is the form of records whose values are what the spout emits.
type asEmitted[O any] struct{}

func (asEmitted[O]) Emit(out *topology.SpoutOut[O], id uint64, r *Record[O]) {
	if r.Flaw != nil {
		out.Reject(id, r.Value, r.Flaw)
	} else {
		out.Emit(id, r.Value)
	}
}

func (asEmitted[O]) Release(value *O)             { *value = *new(O) }
func (asEmitted[O]) Position(r *Record[O]) string { return r.After }

// Spare saves a fast reader the making of each batch's slice.
type Spare[V any] struct{ pool sync.Pool }

// Get returns an empty slice with room for that many records.
func (s *Spare[V]) Get(room int) []Record[V] {
	if records, ok := s.pool.Get().(*[]Record[V]); ok && cap(*records) >= room {
		return *records
	}
	return make([]Record[V], 0, room)
}

func (s *Spare[V]) put(records []Record[V]) {
	if s != nil {
		clear(records)
		s.pool.Put(new(records[:0]))
	}
}
