package acker

import (
	"encoding/binary"

	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/tuple"
)

// Ack is the XOR of some edge ids of one tree.
type Ack struct {
	tuple.Root
	XOR uint64
}

// Failure fails one tree.
type Failure struct {
	tuple.Root
	Cause failure.Cause
}

// Message is what tasks have to tell an acker. Acks keep their order.
type Message struct {
	Acks     []Ack
	Failures []Failure
	// Notes must arrive no later than the acks that follow them. Append leaves them out: each is sent by itself.
	Notes []Note
}

// Ack adds edge ids to a tree's entry. Neighbouring acks of one tree are combined.
func (m *Message) Ack(root tuple.Root, xor uint64) {
	if last := len(m.Acks) - 1; last >= 0 && m.Acks[last].Root == root {
		m.Acks[last].XOR ^= xor
		return
	}
	m.Acks = append(m.Acks, Ack{root, xor})
}

// Fail adds a failure.
func (m *Message) Fail(root tuple.Root, cause failure.Cause) {
	m.Failures = append(m.Failures, Failure{root, cause})
}

// Empty reports whether the message says nothing.
func (m *Message) Empty() bool { return len(m.Acks)+len(m.Failures)+len(m.Notes) == 0 }

// Reset empties the message and keeps its memory.
func (m *Message) Reset() { m.Acks, m.Failures, m.Notes = m.Acks[:0], m.Failures[:0], nil }

// Append encodes the message. A source or a cause is written only where it differs from the one before.
func (m *Message) Append(buf []byte) []byte {
	var previous tuple.Root
	buf = binary.AppendUvarint(buf, uint64(len(m.Acks)))
	for _, ack := range m.Acks {
		buf = binary.LittleEndian.AppendUint64(appendRoot(buf, ack.Root, previous), ack.XOR)
		previous = ack.Root
	}
	buf = binary.AppendUvarint(buf, uint64(len(m.Failures)))
	for i, f := range m.Failures {
		buf, previous = appendRoot(buf, f.Root, previous), f.Root
		if i > 0 && f.Cause == m.Failures[i-1].Cause {
			buf = append(buf, 0)
			continue
		}
		buf = f.Cause.Append(append(buf, 1))
	}
	return buf
}

func appendRoot(buf []byte, root, previous tuple.Root) []byte {
	step := int64(root.Sequence-previous.Sequence) << 1
	if root.Source == previous.Source {
		return binary.AppendVarint(buf, step)
	}
	return binary.LittleEndian.AppendUint64(binary.AppendVarint(buf, step|1), root.Source)
}

func readRoot(r *tuple.Reader, root tuple.Root) tuple.Root {
	step := r.Varint()
	if root.Sequence += uint64(step >> 1); step&1 != 0 {
		root.Source = r.Uint64()
	}
	return root
}

// Parse replaces the message with an encoded one.
func (m *Message) Parse(encoded string) error {
	m.Reset()
	r := tuple.Reader{Rest: encoded}
	var root tuple.Root
	for left := r.Uvarint(); left > 0 && r.Err() == nil; left-- {
		root = readRoot(&r, root)
		m.Acks = append(m.Acks, Ack{root, r.Uint64()})
	}
	var cause failure.Cause
	for left := r.Uvarint(); left > 0 && r.Err() == nil; left-- {
		root = readRoot(&r, root)
		if r.Uvarint() != 0 {
			if err := cause.Read(&r); err != nil {
				return err
			}
		}
		m.Fail(root, cause)
	}
	return r.Err()
}
