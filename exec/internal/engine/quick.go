package engine

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/tuple"
)

// Quick is the short way for the commonest emit: a plain struct, for one subscriber that has a single task,
// shuffles, or groups by one string. It chooses the lane first, and encodes straight into it.
type Quick struct {
	x       *executor
	task    *Task
	stream  *Stream
	plan    *tuple.Plain
	targets []*target
	spread  *spread
	// The struct has a string at textAt that is its key, or its only field, or both.
	keyed, onlyText bool
	textAt          uintptr
}

// Quick returns nil if the stream needs more than that.
func (s *Stream) Quick(plan *tuple.Plain) *Quick {
	if plan == nil || len(s.outlets) != 1 || len(s.fused) > 0 || s.direct || s.task.observed || len(s.taps) > 0 {
		return nil
	}
	if spout := s.task.spout; spout != nil && spout.failed != nil {
		return nil
	}
	o := &s.outlets[0]
	q := &Quick{x: s.x, task: s.task, stream: s, plan: plan, targets: o.targets, spread: o.spread}
	q.textAt, q.onlyText = plan.OnlyText()
	if o.key != nil && o.partial == nil {
		q.textAt, q.keyed = plan.TextKey(o.key)
	}
	if o.custom != nil || o.targets[0].clock != nil || !q.keyed && q.spread == nil && len(q.targets) > 1 {
		return nil
	}
	return q
}

// Emit is Stream.Emit for the struct at v. It reports false, having sent nothing, if that is too large.
// A word's way through it makes no call.
func (q *Quick) Emit(v unsafe.Pointer) bool {
	x := q.x
	if x.tight {
		x.relieve()
	}
	var text string
	if q.keyed || q.onlyText {
		text = *(*string)(unsafe.Add(v, q.textAt))
	}
	var t *target
	switch {
	case q.keyed && tuple.IsWord(text):
		t = q.targets[route.Owner(tuple.WordOf(text).Hash(len(text)), len(q.targets))]
	case q.keyed:
		t = q.targets[route.Owner(tuple.HashText(text), len(q.targets))]
	case q.spread != nil:
		t = q.spread.choose()
	default:
		t = q.targets[0]
	}
	l, start := t.lane, len(t.lane.data)
	if cap(l.data)-start < tuple.ShortRoom {
		l.data = slices.Grow(l.data, tuple.ShortRoom)
	}
	room, continues := (*[tuple.ShortRoom]byte)(l.data[start:start+tuple.ShortRoom]), x.continuesRun(t)
	if q.onlyText && tuple.IsWord(text) {
		l.data, room[0] = l.data[:start+len(text)+2], byte(len(text)+1)
		tuple.PutWord(unsafe.Pointer(&room[1]), text)
	} else if size := q.plan.PutShort(room, v); size > 0 {
		l.data = l.data[:start+size]
	} else if !q.putLong(l, v) {
		return false
	}
	if !continues {
		x.beginRun(t)
	}
	full := l.grow()
	x.xor ^= tuple.Edge(l.seed)
	q.task.counts.Emitted++
	q.stream.emitted++
	if q.task.quickTo = t.route.To; full {
		x.spend(l, !t.steered)
	}
	return true
}

func (q *Quick) putLong(l *lane, v unsafe.Pointer) bool {
	const usualPrefix = 2
	start := len(l.data)
	data := q.plan.Append(append(l.data, 0, 0), v)
	size := len(data) - start - usualPrefix
	if size > tuple.MaxSize {
		return false
	}
	var prefix [binary.MaxVarintLen32]byte
	l.data = slices.Replace(data, start, start+usualPrefix, binary.AppendUvarint(prefix[:0], uint64(size))...)
	return true
}

// EmitTracked is Emit for Stream.EmitTracked.
func (q *Quick) EmitTracked(id uint64, v unsafe.Pointer) bool {
	x, t := q.x, q.task
	x.outboxMu.Lock()
	acking := x.engine.settings.Acking
	if acking {
		t.anchorToRoot(id)
	} else if x.engine.traced {
		t.anchorToPartition()
	}
	sent := q.Emit(v)
	if sent && acking {
		t.openTree(id, x.xor)
	} else if sent {
		t.AckLater(id)
	}
	x.xor = 0
	x.leaveOutbox()
	return sent
}
