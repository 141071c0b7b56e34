package task

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/tuple"
)

// In each emit, direct is the task that a direct emit names, and otherwise 0. An emit that cannot be sent never
// vanishes: what it was anchored to is set aside with the cause or, with no anchor, the emit itself.

// Stream is one output of one task.
type Stream struct {
	*dataflow.Stream
	// Sample, unless nil, may give a spout's tuple one more tag.
	Sample func(encoded string) (Tag, bool)
	// Offer, unless nil, is shown what would have been emitted on one of gale's own streams, had anything subscribed.
	Offer func(encoded string)
	// Restage, unless nil, stages a row in the form that the task emits, and reports whether it could.
	Restage func(encoded string) bool
	// Capture, unless nil, is shown what a bolt emits with no held anchor, and may take it in place of the stream.
	Capture func(encoded []byte, direct int) (taken bool)
	task    *Task
	skipped uint64
	encoded dataflow.Encoded
	buffer  dataflow.Buffer
}

// Emit is one that has been diverted. Owner and Serial are those of the held input that it came of.
type Emit struct {
	Owner   any
	Serial  uint64
	Encoded string
	Tags    []Tag
	stream  *Stream
	direct  int
}

type origin struct {
	owner  any
	serial uint64
}

func newStream(t *Task, declared conf.Stream, fused func(task int) func(*dataflow.Batch)) *Stream {
	s := &Stream{Stream: t.Exec.NewStream(t.ID, declared, fused), task: t}
	s.buffer = dataflow.Buffer{Rows: &s.encoded, Stream: s.Stream}
	for _, o := range s.Outlets {
		if newGrouper := t.Shared().Program.Components[o.Consumer].Groupers[o.Input]; newGrouper != nil {
			o.Custom = func(chosen []int, row tuple.Tuple) []int { // made at its first use, when the task has a context
				o.Custom = newGrouper(t, slices.Clone(t.TasksOf(o.Consumer)))
				return o.Custom(chosen, row)
			}
		}
	}
	return s
}

// Typed reports whether a row may be staged as it is, without its encoding.
func (s *Stream) Typed() bool {
	t := s.task
	return t.Divert == nil && t.spill == nil && s.Sample == nil && s.Capture == nil && !s.Chooses() && (t.Processing || t.holds.count() == 0)
}

// Unheard reports whether nothing would see a bolt's tuple, so that Skip can stand for its emit.
func (s *Stream) Unheard() bool { return len(s.Outlets) == 0 && s.Watch == nil && !s.Direct }

// Skip counts an emit.
func (s *Stream) Skip() {
	s.skipped++
	s.task.unsentAt = s.task.Out.Emitted() + 1
}

// Total counts the stream's emits.
func (s *Stream) Total() uint64 { return s.Emitted.Load() + s.skipped }

// check finds what is wrong with an emit before any of it is staged.
func (s *Stream) check(encoded string, direct int) error {
	if len(encoded) > tuple.MaxSize {
		return tuple.ErrTooLarge
	}
	return s.Choose(encoded, direct)
}

func (s *Stream) stage(encoded string) {
	s.encoded.Items = append(s.encoded.Items, encoded)
	s.task.Out.Add(&s.buffer, len(encoded))
}

func (s *Stream) send(encoded string, direct int, from origin) error {
	t := s.task
	if t.Divert != nil && len(encoded) <= tuple.MaxSize {
		t.diverted, t.unsentAt = t.diverted+1, t.Out.Emitted()+1
		t.diverting = append(t.diverting, Emit{Owner: from.owner, Serial: from.serial, Encoded: encoded, stream: s, direct: direct, Tags: slices.Clone(t.Out.Tags())})
		if !t.Processing {
			t.passKept()
		}
		return nil
	}
	if t.spill != nil && len(encoded) <= tuple.MaxSize && len(s.Outlets) > 0 {
		t.addSpilled(s, encoded, direct)
		return nil
	} else if t.spill != nil && len(encoded) <= tuple.MaxSize {
		s.Skip()
		return nil
	}
	err := s.check(encoded, direct)
	if err == nil {
		s.stage(encoded)
	}
	return err
}

func (s *Stream) sendUnder(tags []Tag, encoded string, direct int, from origin) error {
	out := s.task.Out
	defer out.SetTags(out.Tags())
	out.SetTags(tags)
	return s.send(encoded, direct, from)
}

// passKept lets go of the emits that the call under way has not staged.
func (t *Task) passKept() {
	t.passSpilled()
	for _, e := range t.diverting {
		t.Divert(e)
	}
	t.diverting = t.diverting[:0]
}

// hasEmitted reports whether the call of Process under way has.
func (t *Task) hasEmitted() bool { return t.Out.Stepped() || len(t.diverting) > 0 }

// Aside makes a call whose emits have nothing to do with the input under way.
func (t *Task) Aside(call func()) {
	processing := t.Processing
	defer t.keepEmit(t.hasEmitted())
	defer func() { t.Processing = processing }()
	t.Processing = false
	call()
}

// Send stages an emit that was diverted.
func (e Emit) Send() {
	t := e.stream.task
	defer func(divert func(Emit)) { t.Divert = divert }(t.Divert)
	if t.Divert = nil; e.restage() {
		return
	}
	if err := Guarded(func() error { return e.stream.sendUnder(e.Tags, e.Encoded, e.direct, origin{}) }); err != nil {
		t.setAsideText(e.stream, e.stream.preview(e.Encoded), e.stream.explain(err))
	}
}

// Emit sends a bolt's tuple, anchored to the input under way if there is one.
func (s *Stream) Emit(encoded []byte, direct int) {
	if s.Capture == nil || !s.Capture(encoded, direct) {
		s.EmitText(s.task.Out.Keep(encoded), direct)
	}
}

// EmitText is Emit with no copy, and past any Capture.
func (s *Stream) EmitText(row string, direct int) {
	if !s.task.Processing {
		s.task.unanchored++
	}
	if err := s.send(row, direct, origin{owner: s.task.owner}); err != nil {
		s.Refuse(err, s.preview(row), nil)
	}
}

// EmitFrom sends a bolt's tuple, anchored to held inputs only.
func (s *Stream) EmitFrom(encoded []byte, direct int, anchors []Held) {
	if len(anchors) == 0 && s.Capture != nil && s.Capture(encoded, direct) {
		return
	}
	t := s.task
	tags, anchored := t.joined[:0], false
	var from origin
	for _, h := range anchors {
		if in := t.holds.find(h); in != nil {
			tags, in.anchored, anchored = append(tags, in.Tags...), true, true
			if in.Serial > from.serial {
				from = origin{in.Owner, in.Serial}
			}
			if in.Emitted != nil {
				in.Emitted()
			}
		}
	}
	if !anchored {
		t.unanchored++
	}
	for _, tag := range t.Out.Tags() { // an unanchored loop must end too
		if len(tags) == 0 && tag.Source == LapsSource {
			tags = append(tags, tag)
		}
	}
	// A tree that stood twice would cancel its own ids.
	slices.SortFunc(tags, func(a, b Tag) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Sequence, b.Sequence))
	})
	t.joined = slices.Compact(tags)
	if !t.Processing || len(anchors) > 1 || anchored && anchors[0] != t.current {
		defer t.keepEmit(t.hasEmitted())
	}
	row := t.Out.Keep(encoded)
	if err := s.sendUnder(t.joined, row, direct, from); err != nil {
		s.Refuse(err, s.preview(row), anchors)
	}
}

// keepEmit follows an emit that is not the input's own, and that its failure must therefore leave. So it can then be undone only if it had emitted nothing before.
func (t *Task) keepEmit(stepped bool) {
	if t.Processing {
		t.Out.Pin(stepped || t.spill != nil)
		t.passKept()
	}
}

// Refuse deals with an emit that could not be encoded or sent. The text shows the tuple to people.
func (s *Stream) Refuse(err error, text string, anchors []Held) {
	t, cause := s.task, &RejectError{s.explain(err)}
	t.Exec.WithOutput(func() { t.unsentAt = t.Out.Emitted() + 1 })
	switch {
	case slices.ContainsFunc(anchors, func(h Held) bool { return t.holds.find(h) != nil }):
		t.Settle(cause, anchors...)
	case t.Processing && !t.inputSettled():
		t.RefuseInput(cause)
	case !t.Processing && OnlyRequests(t.Out.Tags()):
		t.FailRequests(t.Out.Tags(), cause)
	default:
		t.setAsideText(s, text, cause)
	}
}

// RefuseInput has the input under way set aside, whatever Process returns but an error.
func (t *Task) RefuseInput(cause *RejectError) {
	t.unusual, t.Out.Attention, t.refused = true, true, cmp.Or(t.refused, cause)
}

func (s *Stream) preview(encoded string) string { return tuple.New(s.Schema, 0, encoded).String() }

// explain says which stream an emit's error is about.
func (s *Stream) explain(err error) error {
	return fmt.Errorf("emit on stream %q: %w", s.Schema.Stream, err)
}

func (t *Task) offer(stream string, row func() ([]byte, error)) {
	if s, _ := t.Stream(stream); s.Offer != nil && len(s.Outlets) == 0 {
		if encoded, err := row(); err == nil {
			s.Offer(string(encoded))
		}
	}
}
