// Package multiplex carries many calls at once on one upgraded HTTP connection.
// Those that are ready together share a system call, which costs far more than all else in a small call.
package multiplex

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"sync"
)

const (
	protocol = "gale-calls/1"
	// MaxName bounds the name of what is called, in bytes.
	MaxName = 1<<16 - 1
	// headerSize is that of an id, a kind, and the lengths of a name and a body.
	headerSize = 8 + 2 + 2 + 4
	bufferSize = 32 << 10
	// smallSize fits the buffer of any socket.
	smallSize = 2 << 10
	// fullAt is how much may wait to be written before senders wait too.
	fullAt = 256 << 10
)

// The kind of an answer is its HTTP status.
const (
	kindCall = iota
	kindCancel
)

type frame struct {
	id   uint64
	kind int
	name string
	body []byte
}

func (f frame) appendTo(buf []byte) []byte {
	order := binary.BigEndian
	buf = order.AppendUint16(order.AppendUint64(buf, f.id), uint16(f.kind))
	buf = order.AppendUint32(order.AppendUint16(buf, uint16(len(f.name))), uint32(len(f.body)))
	return append(append(buf, f.name...), f.body...)
}

func readFrame(r *bufio.Reader, maxBody int) (frame, error) {
	header, err := r.Peek(headerSize)
	if err != nil {
		return frame{}, err
	}
	order := binary.BigEndian
	f := frame{id: order.Uint64(header), kind: int(order.Uint16(header[8:]))}
	name, body := int(order.Uint16(header[10:])), order.Uint32(header[12:])
	if int64(body) > int64(maxBody) {
		return frame{}, fmt.Errorf("a body of %d bytes is over the limit of %d", body, maxBody)
	}
	_, _ = r.Discard(headerSize) // it is in the buffer
	rest := make([]byte, name+int(body))
	_, err = io.ReadFull(r, rest)
	f.name, f.body = string(rest[:name]), rest[name:]
	return f, err
}

// wire is one end of a connection.
type wire struct {
	conn io.ReadWriteCloser
	// life ends with the connection, and has the cause.
	life context.Context
	end  context.CancelCauseFunc
	// wake hands the turn to write to keepWriting. Spare belongs to whoever has it.
	wake  chan struct{}
	spare []byte

	mu     sync.Mutex
	queued []byte
	// room is closed when a full queue has been taken.
	room chan struct{}
	// writing means that someone has the turn.
	writing bool
}

func newWire(conn io.ReadWriteCloser) *wire {
	w := &wire{conn: conn, wake: make(chan struct{}, 1)}
	w.life, w.end = context.WithCancelCause(context.Background())
	context.AfterFunc(w.life, func() { _ = conn.Close() }) // nothing more is wanted of it
	go w.keepWriting()
	return w
}

func (w *wire) keepWriting() {
	for {
		select {
		case <-w.wake:
		case <-w.life.Done():
			return
		}
		for more := true; more; more = w.write() {
			runtime.Gosched() // so that those who are about to send can
		}
	}
}

// write is called by whoever has the turn. It reports whether more is queued, in which case the turn is still theirs.
func (w *wire) write() (more bool) {
	w.mu.Lock()
	taken := w.queued
	if w.queued = w.spare[:0]; w.room != nil {
		close(w.room)
		w.room = nil
	}
	w.mu.Unlock()
	if _, err := w.conn.Write(taken); err != nil {
		w.end(err)
		return false // and nobody gets the turn again
	}
	if w.spare = taken; cap(taken) > 2*fullAt {
		w.spare = nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writing = len(w.queued) > 0
	return w.writing
}

// awaitRoom keeps a peer that does not read from costing ever more memory.
func (w *wire) awaitRoom(ctx context.Context) error {
	for {
		w.mu.Lock()
		room := w.room
		w.mu.Unlock()
		if room == nil {
			return nil
		}
		select {
		case <-room:
		case <-ctx.Done():
			return ctx.Err()
		case <-w.life.Done():
			return context.Cause(w.life)
		}
	}
}

// send saves a wake-up by writing a small frame itself if it is alone, so nothing should be unread on the connection then.
func (w *wire) send(f frame, alone bool) {
	w.mu.Lock()
	hasTurn := !w.writing
	if w.queued, w.writing = f.appendTo(w.queued), true; len(w.queued) >= fullAt && w.room == nil {
		w.room = make(chan struct{})
	}
	w.mu.Unlock()
	if hasTurn && (!alone || len(f.name)+len(f.body) > smallSize || w.write()) {
		w.wake <- struct{}{}
	}
}

func (w *wire) flushed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.writing
}
