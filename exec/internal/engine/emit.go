package engine

import (
	"cmp"
	"slices"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/tuple"
)

// In each emit, task is the target of a direct emit and 0 otherwise. An emit that cannot be sent never
// vanishes: what it was anchored to is set aside with the cause or, with no anchor, the emit itself.

// Emit sends a bolt's tuple, anchored to the input under way if there is one.
func (s *Stream) Emit(encoded []byte, task int) {
	xor, err := s.send(encoded, task)
	if s.x.xor ^= xor; err != nil {
		s.Refuse(err, s.preview(encoded), nil)
	}
}

// Skip counts an emit on a stream that is Unheard.
func (s *Stream) Skip() {
	s.task.counts.Emitted++
	s.task.last = s
}

// EmitFrom sends a bolt's tuple, anchored to held inputs only.
func (s *Stream) EmitFrom(encoded []byte, task int, anchors []Held) {
	x := s.x
	roots := x.joined[:0]
	for _, h := range anchors {
		if held := s.task.holds.find(h); held != nil {
			roots = append(roots, held.roots...)
		}
	}
	// A root that stood twice would cancel its own edge ids.
	slices.SortFunc(roots, func(a, b tuple.Root) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Sequence, b.Sequence))
	})
	x.joined = slices.Compact(roots)
	if err := s.sendUnder(x.joined, encoded, task); err != nil {
		s.Refuse(err, s.preview(encoded), anchors)
	}
}

func (s *Stream) sendUnder(roots []tuple.Root, encoded []byte, task int) (err error) {
	defer s.x.anchor(s.x.anchors)
	s.x.anchor(roots)
	s.x.xor, err = s.send(encoded, task)
	return err
}

// Refuse deals with a bolt's emit that could not be encoded or sent. The text shows the tuple to people.
func (s *Stream) Refuse(err error, text string, anchors []Held) {
	t, cause := s.task, &RejectError{s.explain(err)}
	s.chosen, t.last = s.chosen[:0], s
	switch {
	case slices.ContainsFunc(anchors, func(h Held) bool { return t.holds.find(h) != nil }):
		t.Settle(cause, anchors)
	case t.x.processing == t && t.inputSettled():
		t.setAsideText(s, text, cause)
	case t.x.processing == t:
		t.unusual, t.refused = true, cmp.Or(t.refused, cause)
	default:
		t.setAsideText(s, text, cause)
	}
}

func (s *Stream) preview(encoded []byte) string {
	return tuple.New(s.schema, 0, string(encoded)).String()
}

// EmitTracked sends a spout's tuple as the root of a new tree.
func (s *Stream) EmitTracked(id uint64, encoded []byte, task int) {
	t := s.task
	if !s.x.engine.settings.Acking {
		s.EmitUntracked(encoded, task)
		t.AckLater(id)
		return
	}
	if err := s.sendRoot(encoded, task, id, true); err != nil {
		s.Refuse(err, s.preview(encoded), nil)
		t.AckLater(id)
	}
}

// EmitUntracked sends a spout's tuple that belongs to no tree.
func (s *Stream) EmitUntracked(encoded []byte, task int) {
	if err := s.sendRoot(encoded, task, 0, false); err != nil {
		s.Refuse(err, s.preview(encoded), nil)
	}
}

func (s *Stream) sendRoot(encoded []byte, task int, id uint64, tracked bool) error {
	x, trees := s.x, s.task.spout
	x.outboxMu.Lock()
	defer x.outboxMu.Unlock()
	if tracked {
		x.root[0] = tuple.Root{Source: trees.source, Sequence: trees.next}
		x.anchor(x.root[:])
	} else if len(x.anchors) > 0 {
		x.anchor(nil)
	}
	xor, err := s.send(encoded, task)
	if tracked && err == nil {
		if len(trees.opening) == 0 {
			x.opening = append(x.opening, s.task)
		}
		trees.opening = append(trees.opening, acker.Opening{ID: id, XOR: xor})
		trees.next++
		trees.pending++
	}
	x.attend = x.tight
	x.armRescue()
	return err
}

// openTrees tells the acker of new trees. It precedes the sending of their tuples, so no ack comes first.
func (x *executor) openTrees() {
	for _, t := range x.opening {
		x.engine.acker.open(t.spout.source, t.spout.opening)
		t.spout.opening = t.spout.opening[:0]
	}
	x.opening = x.opening[:0]
}
