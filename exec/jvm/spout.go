package jvm

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/gale/gale/exec/jvm/java"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

const (
	// A spout may be ahead by as many emits as the topology has lately taken in grantPeriod, within these bounds.
	grantPeriod           = 50 * time.Millisecond
	leastGrant, mostGrant = 4, 8192
	// pauseLimit is how long a spout that blocks in nextTuple can keep Deactivate waiting.
	pauseLimit = 2 * time.Second
	// maxCalls bounds the calls of a function that one task has open.
	maxCalls = 4096
)

var errBehind = errors.New("the function is behind, so the call was not started; make it again shortly")

// spoutTask passes on what the Java spout emits. That runs ahead on its own thread, as far as it has been granted.
type spoutTask struct {
	session
	// taken counts the emits so far, and granted how many there may be. Lately is how many the last period had, and before the count at its end.
	taken, granted, lately, before uint64
	periodEnded                    time.Time
	// syncs counts the answers to Deactivate that are yet to come.
	syncs   int
	calls   atomic.Int32
	scratch []byte
}

func newSpout(c *java.Component) *spoutTask { return &spoutTask{session: session{Component: c}} }

func (s *spoutTask) Open(task *topology.Task) error {
	err := s.open(task)
	if err == nil && s.Function != "" {
		task.Serve(s.call)
	}
	return err
}

// call has the DRPC spout emit a request, and waits for whichever task gets its result.
func (s *spoutTask) call(ctx context.Context, args []byte) ([]byte, error) {
	defer s.calls.Add(-1)
	if s.calls.Add(1) > maxCalls {
		return nil, topology.Busy(errBehind)
	}
	return s.task.AwaitAnswer(ctx, func(ticket string) {
		s.process.control.write(tuple.AppendText(tuple.AppendText(tuple.AppendText([]byte{requestMessage}, s.Function), string(args)), ticket))
	})
}

func (s *spoutTask) send(kind byte, number uint64) {
	s.scratch = appendNumbers(s.scratch[:0], kind, number)
	s.link.write(s.scratch)
}

func (s *spoutTask) Activate() error {
	s.start()
	s.send(activateMessage, 0)
	return nil
}

// Deactivate passes on what the spout had emitted ahead, so that a drain finishes that too.
func (s *spoutTask) Deactivate() error {
	s.syncs++
	s.send(deactivateMessage, 0)
	late := make(chan struct{})
	defer time.AfterFunc(pauseLimit, func() { close(late) }).Stop()
	for s.syncs > 0 && s.over == nil && s.task.Context().Err() == nil && (len(s.unread) > 0 || s.await(late, s.task.Context().Done())) {
		s.take()
	}
	return nil
}

func (s *spoutTask) Next(context.Context, *topology.SpoutOut[topology.Tuple]) error {
	before := s.taken
	for s.taken == before && s.poll() {
		s.take()
	}
	if len(s.unread) == 0 || s.taken%64 == 0 {
		s.grant()
	}
	return topology.Restart(s.over)
}

func (s *spoutTask) take() {
	switch kind := s.unread.kind(); kind {
	case emitMessage:
		s.taken++
		if stream, values := s.readEmit(); len(s.ids) > 0 {
			stream.Emit(s.ids[0], values)
		} else {
			stream.EmitUntracked(values)
		}
	case syncMessage:
		s.unread.number()
		s.syncs--
	default:
		s.handle(kind)
	}
}

func (s *spoutTask) grant() {
	if now := time.Now(); now.Sub(s.periodEnded) >= grantPeriod {
		s.lately = uint64(float64(s.taken-s.before) * float64(grantPeriod) / float64(now.Sub(s.periodEnded)))
		s.before, s.periodEnded = s.taken, now
	}
	if ahead := min(max(s.lately, s.taken-s.before, leastGrant), mostGrant); s.granted <= s.taken+ahead/2 {
		s.granted = s.taken + ahead
		s.send(grantMessage, s.granted)
	}
}

func (s *spoutTask) Ack(id uint64)  { s.send(ackMessage, id) }
func (s *spoutTask) Fail(id uint64) { s.send(failMessage, id) }
