package jvm

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
)

const (
	frameHeader = 4
	// readAhead is how many frames may wait for the task. Beyond it, the JVM's thread waits.
	readAhead = 8
)

// link is a pair of named pipes that carry frames, each behind its length. A goroutine serves each, so a task never blocks on one.
type link struct {
	path     string
	down, up *os.File
	frames   chan frame
	closed   chan struct{}

	mu sync.Mutex
	// unwritten is a frame with room for its header. Last means that the pipe is to be closed after it.
	unwritten []byte
	last      bool
	toWrite   chan struct{}
}

// openLink calls wake after each frame. Both pipes are opened for both directions, which does not wait for the JVM.
func openLink(path string, wake func()) (_ *link, err error) {
	l := &link{path: path, frames: make(chan frame, readAhead), closed: make(chan struct{}), unwritten: make([]byte, frameHeader), toWrite: make(chan struct{}, 1)}
	if l.down, err = openPipe(path + ".down"); err != nil {
		return nil, err
	}
	if l.up, err = openPipe(path + ".up"); err != nil {
		return nil, errors.Join(err, l.down.Close())
	}
	go l.keepWriting()
	go l.keepReading(wake)
	return l, nil
}

func openPipe(path string) (*os.File, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, &os.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

// write queues whole messages. Any goroutine may call it.
func (l *link) write(messages []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unwritten = append(l.unwritten, messages...); len(l.unwritten) == frameHeader+len(messages) {
		l.nudge()
	}
}

// finish ends the JVM's input, behind all that is queued.
func (l *link) finish() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = true
	l.nudge()
}

func (l *link) nudge() {
	select {
	case l.toWrite <- struct{}{}:
	default:
	}
}

func (l *link) keepWriting() {
	defer l.down.Close()
	for data, last := make([]byte, frameHeader), false; !last; {
		select {
		case <-l.toWrite:
		case <-l.closed:
			return
		}
		l.mu.Lock()
		data, l.unwritten, last = l.unwritten, data[:frameHeader], l.last
		l.mu.Unlock()
		if len(data) > frameHeader {
			binary.BigEndian.PutUint32(data, uint32(len(data)-frameHeader))
			_, _ = l.down.Write(data) // it fails only once the link is closed
		}
	}
}

func (l *link) keepReading(wake func()) {
	in := bufio.NewReaderSize(l.up, 64<<10)
	for header := make([]byte, frameHeader); ; wake() {
		if _, err := io.ReadFull(in, header); err != nil {
			return
		}
		next := make(frame, binary.BigEndian.Uint32(header))
		if _, err := io.ReadFull(in, next); err != nil {
			return
		}
		select {
		case l.frames <- next:
		case <-l.closed:
			return
		}
	}
}

func (l *link) close() {
	close(l.closed)
	_ = errors.Join(l.down.Close(), l.up.Close(), os.Remove(l.path+".down"), os.Remove(l.path+".up")) // a pipe has nothing to lose
}
