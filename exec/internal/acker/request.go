package acker

import (
	"encoding/binary"
	"slices"

	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/tuple"
)

// IsRequest reports whether a tree is a request's.
func IsRequest(root tuple.Root) bool { return root.Mark()&failure.Request != 0 }

// NoteKind says what a task has done for a request.
type NoteKind uint8

// The kinds of note.
const (
	// Replied carries an answer.
	Replied NoteKind = iota
	// Keeps means that the task has memory for the request, and must be told of its end.
	Keeps
	// Emitted means that the task emitted when it was told that the request was complete.
	Emitted
)

// Note is a task's word to the spout of a request.
type Note struct {
	tuple.Root
	Kind  NoteKind
	Task  int
	Reply string
}

// Note adds a note.
func (m *Message) Note(n Note) { m.Notes = append(m.Notes, n) }

// KeepRequests drops all that is about other trees.
func (m *Message) KeepRequests() {
	m.Acks = slices.DeleteFunc(m.Acks, func(a Ack) bool { return !IsRequest(a.Root) })
	m.Failures = slices.DeleteFunc(m.Failures, func(f Failure) bool { return !IsRequest(f.Root) })
}

// AppendHeader encodes all of the note but Reply, which follows it.
func (n Note) AppendHeader(buf []byte) []byte {
	return binary.AppendUvarint(append(appendRoot(buf, n.Root, tuple.Root{}), byte(n.Kind)), uint64(n.Task))
}

// ReadNote takes all that is left of a frame.
func ReadNote(r *tuple.Reader) Note {
	n := Note{Root: readRoot(r, tuple.Root{}), Kind: NoteKind(r.Uvarint()), Task: int(r.Uvarint())}
	n.Reply, r.Rest = r.Rest, ""
	return n
}

// Progress is how far one request has come. Each time that its XOR is zero, the next stage of bolts is told so,
// which opens the tree again. A stage in a cycle is told again for as long as that makes it emit, until there is an answer.
type Progress struct {
	XOR uint64
	// Reply is the first answer, if Replied.
	Reply   string
	Replied bool
	// Keepers are the tasks that have memory for the request.
	Keepers []int
	// told counts the stages that have been told.
	told, round int
	emitted     bool
}

// Take takes a note into account.
func (p *Progress) Take(n Note) {
	switch {
	case n.Kind == Keeps:
		p.Keepers = append(p.Keepers, n.Task)
	case n.Kind == Emitted:
		p.emitted = true
	case !p.Replied:
		p.Reply, p.Replied = n.Reply, true
	}
}

// Advance returns the stage to tell next and its round, or len(cyclic) when there is none. Cyclic is by stage.
func (p *Progress) Advance(cyclic []bool) (stage, round int) {
	if p.told > 0 && cyclic[p.told-1] && p.emitted && !p.Replied {
		p.round++
	} else {
		p.told, p.round = p.told+1, 0
	}
	p.emitted = false
	return p.told - 1, p.round
}
