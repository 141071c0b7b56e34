package jvm

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/exec/jvm/java"
	"github.com/gale/gale/exec/topology"
)

// session is what spouts and bolts have in common: one instance of a task in a JVM.
type session struct {
	*java.Component
	task     *topology.Task
	relay    *topology.Relay
	process  *process
	instance uint64
	link     *link
	streams  []topology.RawStream
	choice   *choice
	ids      []uint64
	// unread is the rest of the frame under way, and over is why the instance cannot go on.
	unread frame
	over   error
	// culprit is the input that a crash is blamed on, or 0. Closed means that the JVM's thread has ended.
	culprit       uint64
	ready, closed bool

	// wantsStorage is closed at the first call of storage, and started once Open has returned and that may be served.
	wantsStorage, started chan struct{}
	noteWant, start       func()
	// storing counts the calls of storage under way.
	storing atomic.Int32
}

// open waits for the component's prepare or open. One that uses storage must wait until its version is in service, and so counts as open.
func (s *session) open(task *topology.Task) error {
	h, err := topology.Resource[*host](task, hostResource)
	if err != nil {
		return err
	}
	if s.process, err = h.running(task); err != nil {
		return err
	}
	s.task, s.relay, s.choice, s.wantsStorage, s.started = task, task.Relay(), choiceOf(task), make(chan struct{}), make(chan struct{})
	s.noteWant, s.start = sync.OnceFunc(func() { close(s.wantsStorage) }), sync.OnceFunc(func() { close(s.started) })
	for _, stream := range s.Streams {
		s.streams = append(s.streams, s.relay.Raw(streamName(s.Component, stream.Name)))
	}
	s.process.add(s)
	if s.link, err = openLink(filepath.Join(s.process.scratch, strconv.FormatUint(s.instance, 10)), task.Wake); err != nil {
		s.process.remove(s)
		return err
	}
	s.process.tellLocal(task)
	s.process.control.write(appendNumbers(nil, startMessage, s.instance, uint64(task.ID())))
	// An emit from prepare or open stays unread, with all that follows it.
	for !s.ready && s.over == nil && (len(s.unread) > 0 || s.await(s.wantsStorage, task.Context().Done())) && s.unread[0] != emitMessage {
		s.handle(s.unread.kind())
	}
	if err := errors.Join(s.over, task.Context().Err()); err != nil {
		return errors.Join(err, s.Close())
	}
	return nil
}

// await waits for a frame, unless either channel is closed first.
func (s *session) await(either, or <-chan struct{}) (came bool) {
	select {
	case s.unread = <-s.link.frames:
		return true
	case <-s.process.ended:
		s.over = s.process.failure
	case <-either:
	case <-or:
	}
	return false
}

// poll reports whether a message waits.
func (s *session) poll() bool {
	if len(s.unread) == 0 && s.over == nil {
		select {
		case s.unread = <-s.link.frames:
		default:
			if s.process.hasEnded() {
				s.over = s.process.failure
			}
		}
	}
	return len(s.unread) > 0 && s.over == nil
}

// handle takes a message that spouts and bolts share.
func (s *session) handle(kind byte) {
	switch f := &s.unread; kind {
	case errorMessage, crashMessage:
		input, err := f.number(), topology.WithStack(errors.New(f.text()), f.text())
		if kind == crashMessage {
			s.over, s.culprit = err, input
		} else {
			s.relay.NoteError(err)
		}
	case gaugeMessage:
		s.task.Gauge(f.text()).Set(f.float())
	case countMessage:
		s.task.Counter(f.text()).Add(uint64(max(f.float(), 0)))
	case emitMessage: // only while it closes
		s.readEmit()
	case keepMessage:
		f.number()
		f.bytes()
	default:
		f.number()
		s.ready, s.closed = s.ready || kind == readyMessage, kind == stopMessage
	}
}

// readEmit leaves the emit's tasks in choice, and its ids in ids.
func (s *session) readEmit() (_ topology.RawStream, values []byte) {
	f := s.unread
	s.choice.tasks, s.ids = s.choice.tasks[:0], s.ids[:0]
	stream, at := f.numberAt(0)
	var count, n uint64
	for count, at = f.numberAt(at); count > 0; count-- {
		n, at = f.numberAt(at)
		s.choice.tasks = append(s.choice.tasks, int(n))
	}
	for count, at = f.numberAt(at); count > 0; count-- {
		n, at = f.numberAt(at)
		s.ids = append(s.ids, n)
	}
	n, at = f.numberAt(at)
	s.unread = f[at+int(n):]
	return s.streams[stream], f[at:][:n]
}

// Close lets the component take what is on its way to it, and close. After that its thread is interrupted.
func (s *session) Close() error {
	s.link.finish()
	late := make(chan struct{})
	defer time.AfterFunc(stopLimit, func() { close(late) }).Stop()
	for !s.closed && (len(s.unread) > 0 || s.await(late, nil)) {
		s.handle(s.unread.kind())
	}
	s.process.control.write(appendNumbers(nil, abandonMessage, s.instance))
	s.process.remove(s)
	s.process.tellLocal(s.task)
	if s.link.close(); !s.closed && !s.process.hasEnded() {
		return fmt.Errorf("its thread did not end within %s, and was interrupted", stopLimit)
	}
	return nil
}
