package engine

import (
	"cmp"
	"slices"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/tuple"
)

// In each emit, task is the target of a direct emit and 0 otherwise. An emit that cannot be sent never
// vanishes: what it was anchored to is set aside with the cause or, with no anchor, the emit itself.

// Emit sends a bolt's tuple, anchored to the input under way if there is one.
func (s *Stream) Emit(encoded []byte, task int) {
	if err := s.sendAnchored(encoded, task); err != nil {
		s.Refuse(err, s.preview(encoded), nil)
	}
}

func (s *Stream) sendAnchored(encoded []byte, task int) error {
	xor, err := s.send(encoded, task)
	if s.x.xor ^= xor; err == nil && len(s.fused) > 0 {
		kept := s.x.arena.keep(encoded)
		for _, f := range s.fused {
			f.pass(kept)
		}
	}
	return err
}

// Skip counts an emit that is not sent: the stream is Unheard, or its subscribers are called directly.
func (s *Stream) Skip() {
	s.task.counts.Emitted++
	s.emitted++
	s.noteLatest()
}

func (s *Stream) noteLatest() { s.task.latest, s.task.quickTo = s.index, 0 }

// EmitFrom sends a bolt's tuple, anchored to held inputs only.
func (s *Stream) EmitFrom(encoded []byte, task int, anchors []Held) {
	t := s.task
	roots := t.joined[:0]
	for _, h := range anchors {
		if held := t.holds.find(h); held != nil {
			if roots = append(roots, held.roots...); held.isCompletion() {
				t.x.acks.Note(acker.Note{Root: held.roots[0], Kind: acker.Emitted})
			}
		}
	}
	if len(roots) == 0 && t.x.cycle != nil {
		roots = route.AppendLaps(roots, t.x.anchors) // an unanchored loop must end too
	}
	// A root that stood twice would cancel its own edge ids.
	slices.SortFunc(roots, func(a, b tuple.Root) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Sequence, b.Sequence))
	})
	t.joined = slices.Compact(roots)
	if err := s.sendUnder(t.joined, encoded, task); err != nil {
		s.Refuse(err, s.preview(encoded), anchors)
	}
}

func (s *Stream) sendUnder(roots []tuple.Root, encoded []byte, task int) error {
	defer s.x.anchor(s.x.anchors)
	s.x.anchor(roots)
	return s.sendAnchored(encoded, task)
}

// Refuse deals with a bolt's emit that could not be encoded or sent. The text shows the tuple to people.
func (s *Stream) Refuse(err error, text string, anchors []Held) {
	t, cause := s.task, &RejectError{s.explain(err)}
	s.chosen = s.chosen[:0]
	s.noteLatest()
	switch {
	case slices.ContainsFunc(anchors, func(h Held) bool { return t.holds.find(h) != nil }):
		t.Settle(cause, anchors)
	case t.processing && t.inputSettled():
		t.setAsideText(s, text, cause)
	case t.processing:
		t.unusual, t.refused = true, cmp.Or(t.refused, cause)
	case onlyRequests(t.x.anchors):
		t.failRequests(t.x.anchors, cause)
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
	if t.observed || t.spout.failed != nil {
		t.spout.remember(id, tuple.New(s.schema, t.id, string(encoded)), t.x.engine.now())
	}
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
	x := s.x
	x.outboxMu.Lock()
	defer x.leaveOutbox()
	if tracked {
		s.task.anchorToRoot(id)
	} else if x.engine.traced {
		s.task.anchorToPartition()
	} else if len(x.anchors) > 0 {
		x.anchor(nil)
	}
	send := (*Stream).send
	if len(s.taps) > 0 {
		send = (*Stream).sendSampled
	}
	xor, err := send(s, encoded, task)
	if tracked && err == nil {
		s.task.openTree(id, xor)
	}
	return err
}

// anchorToRoot puts a spout's next emit in a tree of its own.
func (t *Task) anchorToRoot(id uint64) {
	x := t.x
	x.root[0] = tuple.Root{Source: t.spout.source | uint64(t.markOf(id)), Sequence: t.spout.next}
	if x.epoch++; len(x.anchors) == 0 {
		x.anchors = x.root[:]
	}
}

func (t *Task) openTree(id, xor uint64) {
	trees := t.spout
	if len(trees.opening) == 0 {
		t.x.opening = append(t.x.opening, t)
	}
	trees.opening = append(trees.opening, acker.Opening{ID: id, XOR: xor})
	trees.next++
	trees.pending++
}

// openTrees tells the acker of new trees. It precedes the sending of their tuples, so no ack comes first.
func (x *executor) openTrees() {
	for _, t := range x.opening {
		x.engine.acker.open(t.spout.source, t.spout.opening, x.engine.now())
		t.spout.opening = t.spout.opening[:0]
	}
	x.opening = x.opening[:0]
}
