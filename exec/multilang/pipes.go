package multilang

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/exec/multilang/child"
	"github.com/gale/gale/exec/multilang/wire"
)

const (
	// maxMessage leaves room for the largest tuple with every byte escaped.
	maxMessage = 100 << 20
	// maxUnwritten is reached only by a child that asks for task ids and does not read them.
	maxUnwritten = 2 * maxMessage
	readSize     = 64 << 10
	// readAhead is how many reads may wait for the task. Beyond it, the child waits.
	readAhead = 8
	// gatherTime lets the output of a child that writes each message by itself gather in the pipe.
	gatherTime = time.Millisecond
)

// pipes is a child's process and standard streams. A goroutine serves each, so the task never blocks on one.
type pipes struct {
	process *child.Process
	files   []*os.File
	printed *child.Printed
	// frames carries whole frames. It is closed at the end of the output, after readErr is set.
	frames  chan string
	readErr error
	// unhurried means that the child has work in hand, and needs no answer to go on.
	unhurried atomic.Bool

	mu        sync.Mutex
	unwritten []byte
	toWrite   chan struct{}

	closing chan struct{}
	readers sync.WaitGroup
	stop    func() error
}

// startPipes starts a child. Wake is called whenever frames has news.
func startPipes(command child.Command, printed *child.Printed, wake func()) (_ *pipes, err error) {
	p := &pipes{printed: printed, frames: make(chan string, readAhead), toWrite: make(chan struct{}, 1), closing: make(chan struct{})}
	stdin, in, errIn := os.Pipe()
	out, stdout, errOut := unpolledPipe()
	errs, stderr, errErrs := os.Pipe()
	defer closeAll(stdin, stdout, stderr)
	p.files, command.Stdin, command.Stdout, command.Stderr = []*os.File{in, out, errs}, stdin, stdout, stderr
	if err = errors.Join(errIn, errOut, errErrs); err == nil {
		p.process, err = child.Start(command)
	}
	if err != nil {
		closeAll(p.files...)
		return nil, err
	}
	p.stop = sync.OnceValue(p.shutDown)
	go p.keepWriting(in)
	p.readers.Go(func() { printed.CopyFrom(errs) })
	p.readers.Go(func() {
		p.readErr = p.keepReading(out, wake)
		close(p.frames)
		wake()
	})
	return p, nil
}

// unpolledPipe returns a pipe that is read by blocking calls. Go's poller would wake a thread at every write, even while the reader lets them gather.
func unpolledPipe() (r, w *os.File, err error) {
	polled, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer closeAll(polled)
	fd, err := unix.FcntlInt(polled.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	return os.NewFile(uintptr(fd), polled.Name()), w, err
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // a pipe has nothing to lose
	}
}

// shutDown ends the child, reads its last words, and returns how it ended.
func (p *pipes) shutDown() error {
	close(p.closing)
	err := p.process.Stop()
	// Only a descendant that escaped the guard can still hold a pipe open.
	giveUp, done := context.WithTimeout(context.Background(), time.Second)
	go func() {
		p.readers.Wait()
		done()
	}()
	<-giveUp.Done()
	closeAll(p.files...)
	return err
}

// write queues a copy of data for the child, and reports whether there was room.
func (p *pipes) write(data []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unwritten = append(p.unwritten, data...)
	select {
	case p.toWrite <- struct{}{}:
	default:
	}
	return len(p.unwritten) <= maxUnwritten
}

func (p *pipes) keepWriting(in *os.File) {
	var data []byte
	for {
		select {
		case <-p.toWrite:
		case <-p.closing:
			return
		}
		p.mu.Lock()
		data, p.unwritten = p.unwritten, data[:0]
		p.mu.Unlock()
		if _, err := in.Write(data); err != nil {
			return // the end of its output tells the task
		}
	}
}

func (p *pipes) keepReading(out *os.File, wake func()) error {
	var buf []byte
	for {
		buf = slices.Grow(buf, readSize)
		old := len(buf)
		n, err := out.Read(buf[old : old+readSize])
		buf = buf[:old+n]
		if whole := wire.Whole(buf, old); whole > 0 {
			select {
			case p.frames <- string(buf[:whole]):
				wake()
			case <-p.closing:
			}
			buf = buf[:copy(buf, buf[whole:])]
		}
		switch {
		case err != nil:
			p.printed.Text("stdout", string(buf))
			return nil
		case len(buf) > maxMessage:
			return fmt.Errorf("it wrote more than the limit of %d MiB without a line \"end\"", maxMessage>>20)
		case n < readSize/16 && p.unhurried.Load():
			time.Sleep(gatherTime)
		}
	}
}
