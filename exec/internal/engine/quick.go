package engine

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/tuple"
)

// Quick is a bolt's short way for the commonest emit: a plain struct, for one subscriber that has a single task,
// shuffles, or groups by one string. It chooses the lane first, and encodes straight into it.
type Quick struct {
	stream  *Stream
	x       *executor
	plan    *tuple.Plain
	targets []*target
	spread  *spread
	keyed   bool
	keyAt   uintptr
}

// Quick returns nil if the stream needs more than that.
func (s *Stream) Quick(plan *tuple.Plain) *Quick {
	if plan == nil || len(s.outlets) != 1 || len(s.fused) > 0 || s.direct || s.task.observed {
		return nil
	}
	o := &s.outlets[0]
	q := &Quick{stream: s, x: s.x, plan: plan, targets: o.targets, spread: o.spread}
	if o.key != nil && o.partial == nil {
		q.keyAt, q.keyed = plan.TextKey(o.key)
	}
	if o.custom != nil || !q.keyed && q.spread == nil && len(q.targets) > 1 {
		return nil
	}
	return q
}

// Emit is Stream.Emit for the struct at v. It reports false, having sent nothing, if that is too large.
func (q *Quick) Emit(v unsafe.Pointer) bool {
	x := q.x
	if x.tight {
		x.relieve()
	}
	t := q.targets[0]
	if q.keyed {
		t = q.targets[route.Owner(tuple.HashText(*(*string)(unsafe.Add(v, q.keyAt))), len(q.targets))]
	} else if q.spread != nil {
		t = q.spread.choose()
	}
	l := t.lane
	start := len(l.data)
	data := q.plan.Append(append(l.data, 0), v)
	size := len(data) - start - 1
	if data[start] = byte(size); size >= 0x80 {
		if size > tuple.MaxSize {
			return false
		}
		var prefix [binary.MaxVarintLen32]byte
		data = slices.Replace(data, start, start+1, binary.AppendUvarint(prefix[:0], uint64(size))...)
	}
	l.data = data
	x.xor ^= x.added(t)
	q.stream.chosen = append(q.stream.chosen[:0], t)
	q.stream.Skip()
	return true
}
