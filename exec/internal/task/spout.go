package task

import (
	"context"
	"errors"
	"io"
	"maps"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/tuple"
)

// Spout is the state of one instance of a spout.
type Spout struct {
	*Task
	// Tracker is the delivery's own.
	Tracker any
	// Pending counts emits for which the spout has had neither Ack nor Fail. Instant has the ids of those that have no tree.
	Pending int
	Instant []uint64
	// Active is what it was last told, and Sought that it has been given its saved positions.
	Active, Sought bool
	// Exhausted means that Next has returned io.EOF, and no tuple has failed since. Drained means that its last call had nothing.
	Exhausted, Drained bool
	// Throttled keeps it from being asked for more.
	Throttled bool
	// Remembers has emits kept by id, for SpoutInfo.
	Remembers bool

	kept     map[uint64][]keptEmit
	errorRun int
	retryAt  time.Duration
	// pollAt is a pulse after Next last had nothing. Unasked means that it has missed a turn for that.
	unasked  bool
	pollAt   time.Duration
	operator *spouts
}

type keptEmit struct {
	tuple tuple.Tuple
	at    time.Duration
}

// SpoutInfo describes the end of a tuple tree.
type SpoutInfo struct {
	Task  int
	ID    uint64
	Tuple tuple.Tuple
	// Latency is the time since the emit.
	Latency time.Duration
	// Failure is zero for an ack.
	Failure TreeFailure
}

// TreeFailure says why a tree failed.
type TreeFailure struct {
	// Reason is "error", "timeout" or "worker-lost".
	Reason string
	// Component is where it failed, if that is known, and Cause is the error's text.
	Component string
	Cause     string
	// Attempt counts the failures of this id since it was first emitted, from 1.
	Attempt int
}

// Failing reports whether the last call of Next returned an error.
func (s *Spout) Failing() bool { return s.errorRun > 0 }

// MayEmit reports whether the spout is to be asked for more.
func (s *Spout) MayEmit() bool {
	most := s.Settings.MaxPending
	return s.Active && !s.Exhausted && !s.Throttled && s.Pending < acker.MaxOpen && (most == 0 || s.Pending < most)
}

// gathers reports whether a spout that has just had nothing is left alone for a pulse, unless it calls Wake.
// Asked again at each ack, it would send its tuples one by one, which costs several times the CPU.
func (s *Spout) gathers() bool { return s.Exec.Now < s.pollAt && !s.woken.Load() }

// AckLater has the spout's Ack called once Next has returned, and its delivery allows.
func (s *Spout) AckLater(id uint64) {
	s.Instant = append(s.Instant, id)
	s.Pending++
}

// Acked calls the spout's Ack.
func (s *Spout) Acked(id uint64) {
	s.Pending--
	s.Counts.Acked++
	if s.Instance.Ack(id); len(s.kept) > 0 {
		s.tellSettled(s.Recall(id), true)
	}
}

// Failed calls the spout's Fail.
func (s *Spout) Failed(info SpoutInfo) {
	s.Pending--
	s.Exhausted, s.pollAt = false, 0
	s.Counts.Failed++
	s.Instance.Fail(info.ID)
	s.tellSettled(info, false)
}

func (s *Spout) tellSettled(info SpoutInfo, acked bool) {
	for _, part := range s.parts.spoutObservers {
		part.SpoutSettled(info, acked)
	}
}

// Recall describes the oldest emit with an id, and forgets it.
func (s *Spout) Recall(id uint64) SpoutInfo {
	info := SpoutInfo{Task: s.ID, ID: id}
	if emits := s.kept[id]; len(emits) > 0 {
		info.Tuple, info.Latency = emits[0].tuple, s.Now()-emits[0].at
		if s.kept[id] = emits[1:]; len(emits) == 1 {
			delete(s.kept, id)
		}
	}
	return info
}

// ReportFailure puts a failure on the failed stream. That is untracked, so that it cannot come round again.
func (s *Spout) ReportFailure(info SpoutInfo) {
	row := func() ([]byte, error) {
		f := info.Failure
		return new(tuple.Row).Any(info.ID).Text(info.Tuple.Source().Stream).Any(info.Tuple).Text(f.Reason).Text(f.Component).Text(f.Cause).Int(int64(f.Attempt)).Encoded()
	}
	if s.offer(conf.FailedStream, row); !s.Heard(conf.FailedStream) {
		return
	}
	stream, _ := s.Stream(conf.FailedStream)
	if encoded, err := row(); err != nil {
		stream.Refuse(err, info.Tuple.String(), nil)
	} else {
		stream.EmitUntracked(encoded, 0)
	}
}

// Begin locks the output, and gives it the tags of the next emit.
func (s *Spout) Begin(id uint64, tracked bool) {
	x := s.operator
	x.sending.Lock()
	x.setTags(x.delivery.Tag(s, x.tags[:0], id, tracked))
}

// setTags leaves rows without tags in one run.
func (x *spouts) setTags(tags []Tag) {
	if out := x.runners[0].Out; len(tags)+len(out.Tags()) > 0 {
		out.SetTags(tags)
	}
	x.tags = tags
}

// End unlocks the output, and sees that the emit will be sent even if Next blocks, as sources' clients often do.
func (s *Spout) End() {
	x := s.operator
	if x.tight, x.emits = x.Tight(), x.emits+1; !x.rescuing {
		x.rescuing = true
		time.AfterFunc(pulsePeriod, x.rescue)
	}
	x.sending.Unlock()
}

// EmitTracked sends a spout's tuple, for which it later gets Ack or Fail.
func (s *Stream) EmitTracked(id uint64, encoded []byte, direct int) {
	spout, row := s.task.Spout, s.task.Spout.operator.arena.Keep(encoded)
	if spout.Remembers {
		spout.kept[id] = append(spout.kept[id], keptEmit{tuple.New(s.Schema, s.task.ID, row), spout.Now()})
	}
	if err := s.emitRoot(row, direct, id, true, nil); err != nil {
		s.Refuse(err, s.preview(row), nil)
		spout.AckLater(id)
	}
}

// EmitUntracked sends a spout's tuple that belongs to no tree.
func (s *Stream) EmitUntracked(encoded []byte, direct int) {
	row := s.task.Spout.operator.arena.Keep(encoded)
	if err := s.emitRoot(row, direct, 0, false, nil); err != nil {
		s.Refuse(err, s.preview(row), nil)
	}
}

// EmitRequest sends a spout's tuple as the first of a request's tree, in which it takes the place of an id.
func (s *Stream) EmitRequest(encoded []byte, request Tag, id uint64) error {
	return s.emitRoot(s.task.Spout.operator.arena.Keep(encoded), 0, id, false, &request)
}

func (s *Stream) emitRoot(encoded string, direct int, id uint64, tracked bool, request *Tag) error {
	spout, x := s.task.Spout, s.task.Spout.operator
	x.sending.Lock()
	defer spout.End()
	if err := s.check(encoded, direct); err != nil {
		return err
	}
	if request != nil {
		x.tags = append(x.tags[:0], *request)
	} else {
		x.tags = x.delivery.Tag(spout, x.tags[:0], id, tracked)
	}
	if s.Sample != nil {
		if tag, sampled := s.Sample(encoded); sampled {
			x.tags = append(x.tags, tag)
		}
	}
	x.setTags(x.tags)
	if s.stage(encoded); request != nil && spout.Out.Flush() {
		x.Acks.Ack(*request, id)
	}
	return nil
}

func (s *Spout) callNext() (err error) {
	defer Catch(&err)
	x := s.operator
	s.woken.Store(false)
	for first := true; ; first = false {
		before := x.emits
		if err := s.Instance.Next(); err != nil || x.emits == before {
			if s.Drained = err == nil; s.Drained && first {
				s.pollAt = x.Now + pulsePeriod
			}
			return err
		}
		if first {
			s.Drained, x.beat = false, x.Worker.Pulse.Watch()
		}
		if x.tight || x.Worker.Pulse.Beats() != x.beat || !s.MayEmit() {
			return nil
		}
	}
}

func (s *Spout) concludeNext(err error) {
	switch {
	case err == nil || errors.Is(err, io.EOF):
		s.Exhausted, s.errorRun = err != nil, 0
		s.SetState(stats.TaskRunning)
	case Is[*PanicError](err):
		s.recover(err)
	default:
		s.waitAfter(err)
	}
}

// waitAfter puts off the spout's next call after an error.
func (s *Spout) waitAfter(err error) {
	s.Exec.Look()
	s.errorRun++
	s.retryAt = s.Exec.Now + failure.Backoff(s.errorRun)
	s.NoteError(err)
	s.SetState(stats.TaskWaiting)
}

// followOrders activates or deactivates the spout. Positions are handed over at the first activation.
func (s *Spout) followOrders() error {
	x := s.operator
	wanted := x.Shared.Active.Load() && s.Opened()
	switch {
	case s.Active == wanted:
		return nil
	case !wanted:
		s.Active = false
		return Guarded(s.Instance.Deactivate)
	}
	x.publishActive()
	if !x.Shared.Active.Load() { // a report may have confirmed a deactivation just before that
		return nil
	}
	if s.Instance.Seek != nil && !s.Sought {
		saved, err := x.delivery.Positions(s)
		if err != nil {
			return nil // the executor is stopping
		}
		if ready, err := s.prepare(func() error { return s.Instance.Seek(saved) }); !ready {
			return err
		}
		s.Sought = true
	}
	var err error
	s.Active, err = s.prepare(s.Instance.Activate)
	return err
}

// SavedPositions returns those that the Host has for a spout's component.
func (t *Task) SavedPositions() (conf.Positions, error) {
	positions := conf.Positions{}
	err := t.CallHost("read positions", func(ctx context.Context) error {
		saved, err := t.Shared().Host.Positions(ctx, t.Component.ID)
		maps.Copy(positions, saved)
		return err
	})
	return positions, err
}

// prepare makes a call without which the spout cannot start. After an error it pauses, and is tried again.
func (s *Spout) prepare(call func() error) (ready bool, panicked error) {
	err := Guarded(call)
	switch {
	case err == nil:
		s.errorRun = 0
		s.SetState(stats.TaskRunning)
		return true, nil
	case Is[*PanicError](err):
		return false, err
	}
	s.waitAfter(err)
	s.Exec.Pause(s.retryAt - s.Exec.Now)
	return false, nil
}

// recover starts a spout afresh after a panic. Its open trees are dropped: it resumes from its positions.
func (s *Spout) recover(err error) {
	switch {
	case err == nil:
	case Is[*PanicError](err):
		s.operator.start(s.Task)
		s.restart(err)
	default:
		s.NoteError(err)
	}
}

// Collect has the delivery call Ack and Fail. It returns only a panic.
func (s *Spout) Collect() (err error) {
	defer Catch(&err)
	if s.Opened() {
		s.operator.delivery.Collect(s)
	}
	return nil
}
